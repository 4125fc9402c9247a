// kernel-avoid-spills: walks down the cost model's ranking until no kernel
// needs scratch.

#include "Stages.h"
#include "dnn/Compiler/Pipeline/Passes.h"
#include "dnn/Dialect/Kernel/IR/Module.h"
#include "dnn/Schedule/Space.h"

#include <deque>
#include <set>

namespace dnn {
#define GEN_PASS_DEF_AVOIDSPILLS
#include "dnn/Compiler/Pipeline/Passes.h.inc"
} // namespace dnn

using namespace dnn;
using kernel::KernelOp;

namespace {

/// During a trial, on a kernel op and all that is made from it: the op's
/// number.
constexpr StringLiteral kTrialAttrName = "trial";

/// The configs that are tried for one kernel op.
class Retries {
public:
  /// Gives the op another config, if there is one left.
  bool advance(KernelOp op, const Target &target) {
    if (!started && !start(op, target))
      return false;
    if (untried.empty()) {
      op->setAttr(kernel::kMaySpillAttrName, UnitAttr::get(op.getContext()));
      return false;
    }
    Config next = std::move(untried.front());
    untried.pop_front();
    op.setConfigValues(next);
    if (untried.empty() && isa<kernel::ReduceOp>(op))
      op->setAttr(kernel::kUncappedAttrName, UnitAttr::get(op.getContext()));
    op.setConfigSource(
        op.getConfigSource().value_or(kernel::ConfigSource::Model));
    if (next == first)
      op->removeAttr(kernel::kReplacedAttrName);
    else
      op->setAttr(kernel::kReplacedAttrName,
                  Builder(op).getStringAttr(first.str() + " " + next.str()));
    return true;
  }

private:
  bool start(KernelOp op, const Target &target) {
    if (!hasGuessedConfig(op))
      return false;
    std::vector<Config> ranked =
        llvm::cantFail(Space::create(op, target))->ranked();
    first = op.getConfigValues().value_or(ranked.front());
    // Neighbours in the ranking are often twins, so the strides grow.
    for (size_t rank = 0; rank < ranked.size();
         rank = std::max(rank + 1, 2 * rank))
      if (ranked[rank] != first)
        untried.push_back(ranked[rank]);
    // If all of them spill, the first is the best after all.
    untried.push_back(first);
    return started = true;
  }

  bool started = false;
  Config first;
  std::deque<Config> untried;
};

struct AvoidSpills : dnn::impl::AvoidSpillsBase<AvoidSpills> {
  using Base::Base;

  OpPassManager makeTrial() const {
    OpPassManager passes(ModuleOp::getOperationName());
    addCodePasses(
        passes, {.codeObjectVersion = codeObjectVersion, .usePtxas = usePtxas},
        /*allowSpills=*/true);
    return passes;
  }

  void getDependentDialects(DialectRegistry &registry) const override {
    makeTrial().getDependentDialects(registry);
  }

  /// Compiles the module, and holds its warnings back.
  LogicalResult compile(OpPassManager &trial,
                        SmallVectorImpl<Diagnostic> &warnings) {
    warnings.clear();
    ScopedDiagnosticHandler handler(&getContext(), [&](Diagnostic &diagnostic) {
      if (diagnostic.getSeverity() != DiagnosticSeverity::Warning)
        return failure();
      warnings.push_back(std::move(diagnostic));
      return success();
    });
    return runPipeline(trial, getOperation());
  }

  /// The numbers of the kernel ops whose code spills.
  std::set<int64_t> findSpills() {
    std::set<int64_t> numbers;
    SymbolTable symbols(getOperation());
    getOperation().walk([&](kernel::LaunchOp launch) {
      auto code =
          symbols.lookup<kernel::CodeOp>(launch.getKernel().getRootReference());
      if (auto number = launch->getAttrOfType<IntegerAttr>(kTrialAttrName);
          number && code.getScratchBytes())
        numbers.insert(number.getInt());
    });
    return numbers;
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<Target> chip = kernel::resolveTarget(module, target, cuCount);
    if (failed(chip) || failed(kernel::expectKernelOps(module)))
      return signalPassFailure();
    for (auto [number, op] : llvm::enumerate(kernel::getKernelOps(module)))
      op->setAttr(kTrialAttrName, Builder(module).getI64IntegerAttr(number));
    OwningOpRef<ModuleOp> source = module.clone();
    SmallVector<KernelOp> ops = kernel::getKernelOps(*source);
    std::vector<Retries> retries(ops.size());

    SmallVector<Diagnostic, 0> warnings;
    OpPassManager trial = makeTrial();
    for (bool changed = keepCode || !ops.empty(); changed;) {
      if (failed(compile(trial, warnings)))
        return signalPassFailure();
      changed = false;
      for (int64_t number : findSpills())
        changed |= retries[number].advance(ops[number], *chip);
      if (changed || !keepCode)
        module.getBodyRegion().takeBody(
            OwningOpRef(source->clone())->getBodyRegion());
    }

    module.walk([](Operation *op) { op->removeAttr(kTrialAttrName); });
    for (Diagnostic &warning : warnings)
      if (keepCode)
        getContext().getDiagEngine().emit(std::move(warning));
    for (KernelOp op : ops)
      if (auto replaced =
              op->getAttrOfType<StringAttr>(kernel::kReplacedAttrName)) {
        auto [old, next] = replaced.getValue().split(' ');
        emitWarning(op.getLoc())
            << "the config " << old << " spills registers on " << chip->name
            << "; using " << next;
      }
  }
};

} // namespace
