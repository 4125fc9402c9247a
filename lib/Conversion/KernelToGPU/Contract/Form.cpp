// Registers the contract form.

#include "Filter.h"
#include "Lower.h"
#include "Pieces.h"
#include "dnn/Conversion/KernelToGPU/Forms.h"

using namespace dnn;
using namespace dnn::contract;

static llvm::Expected<Contraction> analyze(Operation *op,
                                           const Target &target) {
  return Contraction::analyze(cast<kernel::ContractOp>(op), target);
}

static llvm::Expected<std::unique_ptr<Space>> spaceOf(Operation *op,
                                                      const Target &target) {
  llvm::Expected<Contraction> c = analyze(op, target);
  if (!c)
    return c.takeError();
  return createSpace(std::move(*c));
}

static void split(Operation *op, const Config &config, const Target &target) {
  Fields fields = Fields::from(config);
  Contraction c = llvm::cantFail(analyze(op, target));
  if (int order = std::exchange(fields.reorder, 0)) {
    FilterCopy(c, FilterCopy::Order(order)).apply();
    op->setAttr("config",
                StringAttr::get(op->getContext(), fields.toConfig().str()));
    c = llvm::cantFail(analyze(op, target));
  }
  if (fields.split_k > 1 && !c.partLoop)
    splitSum(c, fields.split_k);
}

static void lower(const KernelSite &site, const Config &config) {
  Contraction c = llvm::cantFail(analyze(site.form, site.target));
  Fields fields = Fields::from(config);
  // Without kernel-split there is nowhere to put a filter, or partial sums.
  if (fields.reorder) {
    Config inPlace;
    inPlace.set("reorder", 0);
    fields = Fields::from(llvm::cantFail(createSpace(c)->complete(inPlace)));
  }
  if (fields.pieces)
    c = *inPieces(c);
  Plan plan = llvm::cantFail(Planner(c).plan(fields));
  if (!c.partLoop)
    plan.tiling.splits = 1;
  auto b = KernelBuilder::create(site, plan.threads);
  (c.usesWarpgroups() ? buildWarpgroupKernel : buildWaveKernel)(*b, plan);
  b->finish();
}

const Form &dnn::contractForm() {
  static const Form form{kernel::ContractOp::getOperationName(),
                         Fields::names(), spaceOf, split, lower};
  return form;
}
