// convert-kernel-to-gpu: replaces each kernel op by a gpu.func and its launch.

#include "Contract/Lower.h"
#include "Contract/Segments.h"
#include "Reduce/Lower.h"
#include "dnn/Conversion/Passes.h"
#include "dnn/Dialect/Kernel/IR/Module.h"
#include "dnn/Schedule/Space.h"

#include "dnn/Conversion/KernelToGPU/Interfaces.h.inc"

#include "dnn/Conversion/KernelToGPU/Interfaces.cpp.inc"

namespace dnn {
#define GEN_PASS_DEF_CONVERTKERNELTOGPU
#include "dnn/Conversion/Passes.h.inc"
} // namespace dnn

using namespace dnn;

namespace {

struct ContractLowering
    : LowerableOp::ExternalModel<ContractLowering, kernel::ContractOp> {
  void lower(Operation *op, const KernelSite &site,
             const Config &config) const {
    using namespace contract;
    ContractConfig fields = ContractConfig::from(config);
    Contraction c =
        analyzeUnder(cast<kernel::ContractOp>(op), fields, site.target);
    Schedule schedule = makeFinalSchedule(c, fields);
    std::unique_ptr<KernelBuilder> b =
        KernelBuilder::create(site, schedule.threads);
    b->setResidentWorkgroups(schedule.cappedFor);
    (c.usesWarpgroups() ? buildWarpgroupKernel : buildWaveKernel)(*b, schedule);
    b->finish();
    if (!fields.stream_k)
      return;
    KernelSite join = site;
    join.suffix = "_join";
    b = KernelBuilder::create(join, Segments::kJoinThreads);
    Segments(*b, schedule.tiling).buildJoinKernel();
    b->finish();
  }
};

struct ReduceLowering
    : LowerableOp::ExternalModel<ReduceLowering, kernel::ReduceOp> {
  void lower(Operation *, const KernelSite &site, const Config &config) const {
    lowerReduce(site, config);
  }
};

struct ConvertKernelToGPU
    : dnn::impl::ConvertKernelToGPUBase<ConvertKernelToGPU> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    registerLoweringModels(registry);
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<Target> chip = kernel::resolveTarget(module, target, cuCount);
    int count = 0;
    auto lower = [&](kernel::KernelOp op, const Config &config,
                     StringRef fallback) -> LogicalResult {
      if (cast<SchedulableOp>(*op).needsSplit(config))
        return op.emitOpError() << "needs another launch for the config "
                                << config.str() << "; run kernel-split first";
      if (!fallback.empty())
        emitWarning(op.getLoc(), fallback);
      if (!hasGuessedConfig(op))
        op->setAttr(kernel::kMaySpillAttrName, UnitAttr::get(&getContext()));
      cast<LowerableOp>(*op).lower(
          {op, "dnn.kernel" + std::to_string(count++), *chip}, config);
      op.erase();
      return success();
    };
    if (failed(chip) || failed(kernel::expectKernelOps(module)) ||
        failed(forEachConfigured(module, *chip, lower)))
      signalPassFailure();
  }
};

} // namespace

void dnn::registerLoweringModels(DialectRegistry &registry) {
  registerScheduleModels(registry);
  KernelBuilder::registerDialects(registry);
  registry.addExtension(+[](MLIRContext *context, kernel::KernelDialect *) {
    kernel::ContractOp::attachInterface<ContractLowering>(*context);
    kernel::ReduceOp::attachInterface<ReduceLowering>(*context);
  });
}
