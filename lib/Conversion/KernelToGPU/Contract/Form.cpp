// Registers the contract form.

#include "Lower.h"
#include "dnn/Conversion/KernelToGPU/Forms.h"

using namespace dnn;
using namespace dnn::contract;

static llvm::Expected<Contraction> analyze(Operation *op,
                                           const Target &target) {
  return Contraction::analyze(cast<kernel::ContractOp>(op), target);
}

const Form &dnn::contractForm() {
  static const Form form{
      kernel::ContractOp::getOperationName(), Fields::names(),
      [](Operation *op,
         const Target &target) -> llvm::Expected<std::unique_ptr<Space>> {
        llvm::Expected<Contraction> c = analyze(op, target);
        if (!c)
          return c.takeError();
        return createSpace(std::move(*c));
      },
      [](Operation *op, const Config &config, const Target &target) {
        Contraction c = llvm::cantFail(analyze(op, target));
        if (int parts = Fields::from(config).split_k; parts > 1 && !c.partLoop)
          splitSum(c, parts);
      },
      [](const KernelSite &site, const Config &config) {
        Contraction c = llvm::cantFail(analyze(site.form, site.target));
        Plan plan = llvm::cantFail(Planner(c).plan(Fields::from(config)));
        // Without kernel-split there is nowhere to put partial sums.
        if (!c.partLoop)
          plan.tiling.splits = 1;
        auto b = KernelBuilder::create(site, plan.threads);
        (c.usesWarpgroups() ? buildWarpgroupKernel : buildWaveKernel)(*b, plan);
        b->finish();
      }};
  return form;
}
