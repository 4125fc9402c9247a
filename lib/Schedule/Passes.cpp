// kernel-split and kernel-print-schedule.

#include "dnn/Schedule/Passes.h"
#include "Models.h"
#include "dnn/Dialect/Kernel/IR/Module.h"
#include "dnn/Support/FatalErrors.h"
#include "mlir/IR/Threading.h"

namespace dnn {
#define GEN_PASS_DEF_KERNELSPLIT
#define GEN_PASS_DEF_PRINTSCHEDULE
#include "dnn/Schedule/Passes.h.inc"
} // namespace dnn

using namespace dnn;
using kernel::ConfigSource;
using kernel::KernelOp;

void dnn::registerScheduleModels(DialectRegistry &registry) {
  registry.insert<kernel::KernelDialect>();
  registry.addExtension(+[](MLIRContext *context, kernel::KernelDialect *) {
    kernel::ContractOp::attachInterface<ContractScheduling>(*context);
    kernel::ReduceOp::attachInterface<ReduceScheduling>(*context);
  });
}

bool dnn::hasGuessedConfig(KernelOp op) {
  return !op.getConfigValues() || op.getConfigSource() > ConfigSource::Measured;
}

namespace {

struct Choice {
  /// Those of the op that it was made for.
  DictionaryAttr attributes;
  Config config;
  std::string fallback, error;
};

} // namespace

static Choice choose(KernelOp op, const Target &target) {
  Choice choice{op->getAttrDictionary()};
  auto complete = [&]() -> llvm::Error {
    auto space = Space::create(op, target);
    if (!space)
      return space.takeError();
    choice.fallback = (*space)->fallback().value_or("");
    std::optional<Config> given = op.getConfigValues();
    choice.config = given.value_or(Config());
    return given && !(*space)->whyIllegal(*given)
               ? llvm::Error::success()
               : (*space)->complete(choice.config).moveInto(choice.config);
  };
  choice.error = catchAllErrors(complete);
  return choice;
}

LogicalResult dnn::forEachConfigured(
    Operation *root, const Target &target,
    function_ref<LogicalResult(KernelOp, const Config &, StringRef)> action) {
  SmallVector<KernelOp> ops = kernel::getKernelOps(root);
  // Choosing is slow, so it is done ahead on the context's threads. An action
  // may rewrite a later op, which then needs another choice.
  std::vector<Choice> choices(ops.size());
  parallelFor(root->getContext(), 0, ops.size(),
              [&](size_t i) { choices[i] = choose(ops[i], target); });
  for (auto [op, choice] : llvm::zip_equal(ops, choices)) {
    if (op->getAttrDictionary() != choice.attributes)
      choice = choose(op, target);
    if (!choice.error.empty())
      return op.emitError(choice.error);
    if (!op.getConfigValues())
      op.setConfigSource(ConfigSource::Model);
    op.setConfigValues(choice.config);

    DictionaryAttr inherited = op->getDiscardableAttrDictionary();
    Operation *before = op->getPrevNode(), *after = op->getNextNode();
    if (failed(action(op, choice.config, choice.fallback)))
      return failure();
    for (Operation *made = after->getPrevNode(); made != before;
         made = made->getPrevNode())
      if (isa<KernelOp, kernel::LaunchOp>(made))
        made->setDiscardableAttrs(inherited);
  }
  return success();
}

namespace {

/// A pass that visits each kernel op with its config.
template <typename Base>
struct SchedulePass : Base {
  using Base::Base;
  virtual void visit(KernelOp op, const Config &config, const Target &chip) = 0;

  void getDependentDialects(DialectRegistry &registry) const override {
    registerScheduleModels(registry);
  }

  void runOnOperation() override {
    ModuleOp module = this->getOperation();
    FailureOr<Target> chip =
        kernel::resolveTarget(module, this->target, this->cuCount);
    if (failed(chip) || failed(kernel::expectKernelOps(module)) ||
        failed(forEachConfigured(
            module, *chip, [&](KernelOp op, const Config &config, StringRef) {
              visit(op, config, *chip);
              return success();
            })))
      this->signalPassFailure();
  }
};

struct KernelSplit : SchedulePass<dnn::impl::KernelSplitBase<KernelSplit>> {
  using SchedulePass::SchedulePass;
  void visit(KernelOp op, const Config &config, const Target &chip) override {
    if (auto schedulable = cast<SchedulableOp>(*op);
        schedulable.needsSplit(config)) {
      schedulable.split(config, chip);
      hasSplit = true;
    }
  }

  /// The op that combines very many partial results may want a split too.
  void runOnOperation() override {
    do
      SchedulePass::runOnOperation();
    while (std::exchange(hasSplit, false) &&
           !getPassState().irAndPassFailed.getInt());
  }

  bool hasSplit = false;
};

struct PrintSchedule
    : SchedulePass<dnn::impl::PrintScheduleBase<PrintSchedule>> {
  using SchedulePass::SchedulePass;
  void visit(KernelOp op, const Config &config, const Target &chip) override {
    llvm::outs() << "// " << op.getSymbol() << " on " << chip.name << ": "
                 << config.str() << '\n';
    cast<SchedulableOp>(*op).printSchedule(config, chip, llvm::outs());
  }
};

} // namespace
