// Gives a contraction the further launches and buffers that its config needs.

#include "../Models.h"
#include "Filter.h"
#include "Transposition.h"
#include "dnn/Schedule/Contract/Moments.h"
#include "dnn/Schedule/Contract/StreamK.h"

using namespace dnn;
using namespace dnn::contract;
using kernel::ViewAttr;

static ViewAttr withLoops(ViewAttr view, ArrayRef<AffineExpr> loops,
                          unsigned count) {
  return view.withMap(view.getMap().replaceDimsAndSymbols(loops, {}, count, 0));
}

/// At other sizes than the typical ones, as many parts as make about as many
/// workgroups, each with a step or two to do.
static Size countParts(const Contraction &c, const ContractConfig &fields) {
  if (areStatic(c.sizes))
    return fields.split_k;
  Tiling tiling = llvm::cantFail(Scheduler(c).schedule(fields)).tiling;
  tiling.splits = 1;
  IndexContext context;
  SmallVector<Index> extents = context.sizes(c.sizes);
  Size tiles = tiling.tileCount(extents).toSize();
  Size steps = ceilDiv(tiling.axisK.size(extents), tiling.tileK).toSize();
  if (steps.typical() >= 2 * fields.split_k)
    steps = floorDiv(steps, 2);
  Size filling = floorDiv(fields.split_k * tiles.typical(), tiles);
  return maxOf(minOf(filling, steps), neededSplit(c));
}

/// Split-K: partial sums in the workspace, added in a fixed order.
static void splitSum(const Contraction &c, const Size &parts) {
  kernel::ContractOp op = c.op;
  OpBuilder b(op);
  unsigned splitLoop = c.extents.size();
  Sizes extents(c.sizes);
  extents.push_back(parts);

  // The partial sums are dense, in the order in which tiles write them.
  Loops kept = {splitLoop};
  for (const Loops &loops :
       {c.batchLoops, c.operands[M].loops, c.operands[N].loops})
    llvm::append_range(kept, loops);
  SmallVector<AffineExpr> coordinates,
      renumbered(extents.size(), b.getAffineConstantExpr(0));
  Sizes sizes, strides(kept.size());
  for (auto [i, loop] : llvm::enumerate(kept)) {
    coordinates.push_back(b.getAffineDimExpr(loop));
    renumbered[loop] = b.getAffineDimExpr(i);
    sizes.push_back(extents[loop]);
  }
  Size elements = 1;
  for (size_t i = kept.size(); i-- > 0; elements *= sizes[i])
    strides[i] = elements;
  auto partialView = ViewAttr::get(
      AffineMap::get(extents.size(), 0, coordinates, b.getContext()), sizes,
      strides);
  Value partials =
      kernel::AllocOp::create(b, op.getLoc(), c.accumulator, elements);

  auto same =
      AffineMap::getMultiDimIdentityMap(splitLoop, b.getContext()).getResults();
  SmallVector<LoopRole> roles(op.getRoles());
  roles.push_back(LoopRole::Split);
  SmallVector<ViewAttr> views = {withLoops(op.getView(0), same, extents.size()),
                                 withLoops(op.getView(1), same, extents.size()),
                                 partialView};
  for (unsigned i = 0; i < op.getPrologueInputs().size(); ++i)
    views.push_back(withLoops(op.getViewOf(op.getPrologueInputs(), i), same,
                              extents.size()));
  auto first = kernel::ContractOp::create(
      b, op.getLoc(), op.getLhs(), op.getRhs(), ValueRange(), partials, roles,
      extents, views, c.accumulator, op.getPrologueInputs());
  first.getPrologue().takeBody(op.getPrologue());
  op.removeMomentsAttr();
  // All other attributes stay.
  for (NamedAttribute attribute : op->getAttrDictionary())
    if (!first->hasAttr(attribute.getName()))
      first->setAttr(attribute.getName(), attribute.getValue());
  if (ViewAttr domain = op.getDomainAttr())
    first.setDomainAttr(withLoops(domain, same, extents.size()));
  Block &identity = first.getEpilogue().front();
  auto inside = OpBuilder::atBlockEnd(&identity);
  kernel::YieldOp::create(inside, op.getLoc(), identity.getArgument(0));

  views = {withLoops(partialView, renumbered, kept.size())};
  for (unsigned i = 0; i < op.getInputs().size() + op.getOutputs().size(); ++i)
    views.push_back(withLoops(op.getView(2 + i), renumbered, kept.size()));
  roles.assign(kept.size(), LoopRole::Parallel);
  roles.front() = LoopRole::Reduced;
  auto second = kernel::ReduceOp::create(b, op.getLoc(), kernel::Combiner::Sum,
                                         partials, op.getInputs(),
                                         op.getOutputs(), roles, sizes, views);
  second.setKernelName(op.getSymbol() + "_split_sum");
  second.getEpilogue().takeBody(op.getEpilogue());
  op.erase();
}

static void addSegments(const Contraction &c, const ContractConfig &fields) {
  Size elements = StreamK::countElements(
      llvm::cantFail(Scheduler(c).schedule(fields)).tiling);
  OpBuilder b(c.op);
  c.op.getSegmentsMutable().assign(
      kernel::AllocOp::create(b, c.op.getLoc(), c.accumulator, elements));
  SmallVector<Attribute> views(c.op.getViews().getValue());
  views.push_back(ViewAttr::get(
      AffineMap::get(c.sizes.size(), 0, b.getAffineConstantExpr(0)), {elements},
      {1}));
  c.op.setViewsAttr(b.getArrayAttr(views));
}

bool ContractScheduling::needsSplit(Operation *op, const Config &config) const {
  ContractConfig fields = ContractConfig::from(config);
  auto contract = cast<kernel::ContractOp>(op);
  return fields.transpose || fields.reorder ||
         (fields.split_k > 1 && !contract.getSplitLoop()) ||
         (fields.stream_k && !contract.getSegments()) ||
         (fields.moments && contract.getPartials().empty());
}

void ContractScheduling::split(Operation *op, const Config &config,
                               const Target &target) const {
  auto contract = cast<kernel::ContractOp>(op);
  auto analyze = [&] {
    return llvm::cantFail(Contraction::analyze(contract, target));
  };
  ContractConfig fields = ContractConfig::from(config);
  if (std::exchange(fields.transpose, 0)) {
    Transposition(analyze()).apply();
    contract.setConfigValues(fields.toConfig());
  }
  if (int order = std::exchange(fields.reorder, 0)) {
    FilterCopy(analyze(), FilterCopy::Order(order)).apply();
    contract.setConfigValues(fields.toConfig());
  }
  if (fields.moments && contract.getPartials().empty()) {
    Contraction c = analyzeUnder(contract, fields, target);
    fields.moments =
        MomentSlots(llvm::cantFail(Scheduler(c).schedule(fields))).apply();
    contract.setConfigValues(fields.toConfig());
  }
  if (fields.stream_k && !contract.getSegments())
    addSegments(analyzeUnder(contract, fields, target), fields);
  if (fields.split_k > 1)
    splitSum(analyze(),
             countParts(analyzeUnder(contract, fields, target), fields));
}
