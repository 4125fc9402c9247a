// The passes that split and lower kernel forms, whichever they are.

#include "dnn/Codegen/KernelBuilder.h"
#include "dnn/Conversion/KernelToGPU/Forms.h"
#include "dnn/Conversion/KernelToGPU/Passes.h"
#include "dnn/Support/Error.h"
#include "mlir/IR/BuiltinOps.h"

namespace dnn {
#define GEN_PASS_DEF_KERNELSPLIT
#define GEN_PASS_DEF_CONVERTKERNELTOGPU
#include "dnn/Conversion/KernelToGPU/Passes.h.inc"
} // namespace dnn

using namespace dnn;

/// The form's legal config. One that has none is given the model's.
static llvm::Expected<Config> configOf(Operation *op, const Space &space) {
  auto text = op->getAttrOfType<StringAttr>("config");
  llvm::Expected<Config> config = text ? Config::parse(text) : Config();
  if (config && (!text || space.whyIllegal(*config)))
    config = space.complete(*config);
  if (config)
    op->setAttr("config", StringAttr::get(op->getContext(), config->str()));
  return config;
}

using Action = function_ref<void(Operation *, const Config &, const Space &,
                                 const Target &)>;

static LogicalResult forEachForm(ModuleOp module, StringRef targetId,
                                 unsigned cuCount, Action action) {
  llvm::Expected<Target> target = Target::parse(targetId);
  if (!target)
    return module.emitError(llvm::toString(target.takeError()));
  if (cuCount)
    target->computeUnits = cuCount;

  SmallVector<Operation *> forms;
  module.walk([&](Operation *op) {
    if (formOf(op))
      forms.push_back(op);
  });
  for (Operation *op : forms) {
    auto space = Space::create(op, *target);
    llvm::Expected<Config> config =
        space ? configOf(op, **space) : space.takeError();
    if (!config)
      return op->emitError(llvm::toString(config.takeError()));
    action(op, *config, **space, *target);
  }
  return success();
}

namespace {

struct KernelSplit : dnn::impl::KernelSplitBase<KernelSplit> {
  using Base::Base;
  void runOnOperation() override {
    auto split = [](Operation *op, const Config &config, const Space &,
                    const Target &target) {
      formOf(op)->split(op, config, target);
    };
    if (failed(forEachForm(getOperation(), target, cuCount, split)))
      signalPassFailure();
  }
};

struct ConvertKernelToGPU
    : dnn::impl::ConvertKernelToGPUBase<ConvertKernelToGPU> {
  using Base::Base;

  /// Kernels make these dialects' ops by name, to spare their headers.
  LogicalResult initialize(MLIRContext *context) override {
    for (StringRef name :
         {"arith", "gpu", "llvm", "math", "nvvm", "rocdl", "scf", "vector"})
      if (!context->getOrLoadDialect(name))
        return failure();
    return success();
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    int count = 0;
    auto lower = [&](Operation *op, const Config &config, const Space &space,
                     const Target &target) {
      if (std::optional<std::string> fallback = space.fallback())
        emitWarning(op->getLoc(), *fallback);
      auto builder = OpBuilder::atBlockEnd(module.getBody());
      OperationState state(op->getLoc(), "gpu.module");
      state.addAttribute("sym_name",
                         builder.getStringAttr("dnn.kernel" + Twine(count++)));
      state.addRegion()->emplaceBlock();
      // The name leaves out the entry's, so equal kernels are equal bytes.
      std::string name = ("dnn_" + op->getName().stripDialect()).str();
      formOf(op)->lower({op, builder.create(state), name, target}, config);
      op->erase();
    };
    if (failed(forEachForm(module, target, cuCount, lower)))
      signalPassFailure();
  }
};

} // namespace
