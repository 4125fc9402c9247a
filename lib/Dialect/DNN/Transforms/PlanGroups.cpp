// dnn-plan-groups: decides what fuses, and the layout of what passes between
// groups.
//
// One walk over the entry gives each root op a group. An elementwise op joins
// the latest group that it depends on, if it uses that group's values element
// for element. Otherwise it stays pending, and is computed by each group that
// uses it; only where memory must hold it does it start a group of its own.
// Groups are ranked so that each depends only on lower ranks, which rules out
// cycles.
//
// An op that could join a group but might be better computed by its users, as a
// norm's last steps are, stays pending too. It joins once memory must hold it.

#include "Fusion.h"

#include "llvm/ADT/SetVector.h"

#include <deque>

namespace dnn {
#define GEN_PASS_DEF_PLANGROUPS
#include "dnn/Dialect/DNN/Transforms/Passes.h.inc"
} // namespace dnn

using namespace dnn;

namespace {

/// Bounds a kernel's code, its arguments, and the work that is repeated.
constexpr unsigned kMaxFusedOps = 64;
constexpr int64_t kShortVector = 1 << 14;

struct Group {
  /// Root ops count up the first number. Other groups take that of the latest
  /// group they need, so that they are ready for any later root op's epilogue.
  std::pair<unsigned, unsigned> rank;
  Operation *root = nullptr;
  /// Whether it also takes the statistics of a convolution's output.
  bool hasTail = false;
  /// The order in memory of the axes of its intermediates; empty for row-major.
  SmallVector<int64_t> order;
  unsigned fusedOps = 0;
  llvm::SmallSetVector<Value, 2> outputs;
  /// What it computes, and the constants and tensors in memory that it reads.
  llvm::SetVector<Operation *> ops;
  llvm::SetVector<Value> inputs;
};

Group *later(Group *a, Group *b) {
  return !a || (b && b->rank > a->rank) ? b : a;
}

bool isMask(Value value) { return elementTypeOf(value).isInteger(1); }

bool isWeights(Value value) { return bool(getWeights(getViewSource(value))); }

class FusionPlanner {
public:
  FusionPlanner(Block &body, const Boundary &boundary)
      : body(body), boundary(boundary) {}

  void run() {
    for (auto [argument, tensor] :
         llvm::zip_equal(body.getArguments(), boundary.arguments))
      setStrides(argument, tensor.strides);
    Operation *terminator = body.getTerminator();
    for (OpOperand &result : terminator->getOpOperands())
      placeResult(result);
    for (Operation &op : llvm::reverse(body))
      if (isa<ConcatOp>(op))
        for (OpOperand &part : op.getOpOperands())
          placePart(part);
    for (Operation &op : body.without_terminator())
      visit(&op);

    for (Value result : terminator->getOperands())
      demand(result);
    SmallVector<Group *> ranked(llvm::make_pointer_range(groups));
    llvm::sort(ranked, [](Group *a, Group *b) { return a->rank < b->rank; });
    for (Group *group : llvm::reverse(ranked))
      collect(*group);
    for (OpOperand &result : terminator->getOpOperands())
      if (overwritesTooEarly(result))
        ranked.push_back(&copyLast(result));

    llvm::erase_if(ranked, [](Group *group) { return group->outputs.empty(); });
    annotate(ranked);
  }

private:
  void annotate(ArrayRef<Group *> ranked) {
    DenseMap<Operation *, SmallVector<int64_t, 1>> numbers;
    for (auto [number, group] : llvm::enumerate(ranked))
      for (Operation *op : group->ops)
        numbers[op].push_back(number);
    Builder b(body.getParentOp());
    for (auto &[op, list] : numbers) {
      op->setAttr(kGroupsAttr, b.getDenseI64ArrayAttr(list));
      SmallVector<Attribute> stored(op->getNumResults(), b.getUnitAttr());
      for (auto [result, layout] : llvm::zip(op->getResults(), stored))
        if (ranked[list.back()]->outputs.contains(result))
          layout = getStridesAttr(b.getContext(), strides.at(result));
      if (!llvm::all_of(stored, llvm::IsaPred<UnitAttr>))
        op->setAttr(kStoredAttr, b.getArrayAttr(stored));
    }
    for (ConcatOp op : body.getOps<ConcatOp>())
      op->setAttr(kStoredAttr, b.getArrayAttr(getStridesAttr(b.getContext(),
                                                             strides.at(op))));
  }

  bool isPending(Value value) const {
    return isElementwise(value) && !home.contains(value);
  }

  void setStrides(Value value, Sizes list) {
    Sizes shape = getExtents(value);
    bool isBroadcast = llvm::any_of(llvm::zip(shape, list), [](auto axis) {
      return std::get<0>(axis) != 1 && std::get<1>(axis) == 0;
    });
    // The layout of weights is no reason for that of an activation.
    if (!isBroadcast && !isWeights(value))
      order[value] = axisOrder(shape, list);
    strides[value] = std::move(list);
  }

  /// Puts a copy, which is an elementwise op like any other, before `use`.
  static Value insertCopy(OpOperand &use) {
    OpBuilder builder(use.getOwner());
    use.set(CopyOp::create(builder, use.get().getLoc(), use.get()));
    return use.get();
  }

  /// The value behind invertible views, with the strides that give `value`
  /// the `wanted` ones. Null unless it is computed and has no place yet.
  std::pair<Value, Sizes> findWriter(Value value, const Sizes &wanted) const {
    std::optional<Sizes> list = wanted;
    while (list && isInvertibleView(value.getDefiningOp())) {
      list = value.getDefiningOp<ViewOp>().getOperandStrides(*list);
      value = value.getDefiningOp()->getOperand(0);
    }
    if (!list || hasPlace(value) ||
        !(isElementwise(value) ||
          isa_and_nonnull<FusionRootOp, ConcatOp>(value.getDefiningOp())))
      return {};
    return {value, *list};
  }

  bool hasPlace(Value value) const {
    return fixedStrides.contains(value) || parts.contains(value);
  }

  /// Has the op behind a result write straight into it, or else adds a copy.
  void placeResult(OpOperand &result) {
    const BoundaryTensor &tensor = boundary.results[result.getOperandNumber()];
    auto [source, list] = findWriter(result.get(), tensor.strides);
    if (source && !(tensor.inPlace && source.getDefiningOp<ConcatOp>()))
      fixedStrides[source] = list;
    else
      fixedStrides[insertCopy(result)] = tensor.strides;
  }

  /// The same for an operand of a concat, whose layout is still open. Views
  /// that can be undone with a gap after each axis can be in any layout.
  void placePart(OpOperand &part) {
    Sizes wider = getExtents(part.get());
    for (Size &extent : wider)
      extent += 1;
    Value source = findWriter(part.get(), packedStrides(wider)).first;
    parts[source ? source : insertCopy(part)] = &part;
  }

  /// The first part of a concat to be computed decides the layout of all.
  Sizes chooseStrides(Value value, SmallVector<int64_t> axes) {
    SmallVector<Value> nested = {value};
    for (; !fixedStrides.contains(value) && parts.contains(value);
         nested.push_back(value)) {
      OpOperand *part = parts.at(value);
      if (part->get() != value)
        axes = orderAfterViews(part->get(), value, axes);
      value = part->getOwner()->getResult(0);
    }
    Sizes list =
        fixedStrides.lookup_or(value, packedStrides(getExtents(value), axes));
    for (; nested.size() > 1; nested.pop_back()) {
      fixedStrides[nested.back()] = list;
      Value inner = nested.end()[-2];
      for (Value v = parts.at(inner)->get(); v != inner;
           v = v.getDefiningOp()->getOperand(0))
        list = *v.getDefiningOp<ViewOp>().getOperandStrides(list);
    }
    return list;
  }

  /// The order in memory of a view of `source`, if that is packed in `axes`.
  static SmallVector<int64_t> orderAfterViews(Value view, Value source,
                                              ArrayRef<int64_t> axes) {
    SmallVector<ViewOp> views;
    for (Value v = view; v != source; v = views.back()->getOperand(0))
      views.push_back(v.getDefiningOp<ViewOp>());
    std::optional<Sizes> list = packedStrides(getExtents(source), axes);
    while (list && !views.empty())
      list = views.pop_back_val().getResultStrides(*list);
    return list ? axisOrder(getExtents(view), *list) : SmallVector<int64_t>();
  }

  void join(Value value, Group &group) {
    home[value] = needs[value] = &group;
    setStrides(value, chooseStrides(value, group.order));
  }

  /// Has `group` compute `value`, unless that would make it too large.
  bool tryToJoin(Value value, Group &group) {
    unsigned count = countPending(value.getDefiningOp());
    if (group.fusedOps + count > kMaxFusedOps)
      return false;
    group.fusedOps += count;
    join(value, group);
    return true;
  }

  bool isChannelsLast(Value value) const {
    auto found = strides.find(value);
    return found != strides.end() && found->second.size() > 2 &&
           found->second[1] == 1;
  }

  /// Counts `op` and the pending ops behind it, up to just over the limit.
  unsigned countPending(Operation *op) const {
    llvm::SmallSetVector<Operation *, 16> found;
    found.insert(op);
    for (unsigned i = 0; i < found.size() && found.size() <= kMaxFusedOps; ++i)
      for (Value operand : found[i]->getOperands())
        if (isPending(operand))
          found.insert(operand.getDefiningOp());
    return found.size();
  }

  /// Makes sure that some group can write `value` to memory.
  void materialize(Value value) {
    Group *offer = offers.lookup(value);
    if (!isPending(value) || (offer && tryToJoin(value, *offer)))
      return;
    Group *latest = needs.lookup(value);
    // A launch costs more than a short vector of a norm's parameters does.
    Sizes shape = getExtents(value);
    bool isShort = !latest && shape.size() == 1 && shape.front().isStatic() &&
                   shape.front().constant() <= kShortVector;
    if (Group *twin = isShort ? ofVectors.lookup(shape[0].constant()) : nullptr;
        twin && tryToJoin(value, *twin))
      return;
    Group &group = groups.emplace_back();
    if (isShort)
      ofVectors[shape.front().constant()] = &group;
    group.rank = {latest ? latest->rank.first : 0, groups.size()};
    group.order = order.lookup(value);
    group.fusedOps = countPending(value.getDefiningOp());
    join(value, group);
  }

  void visit(Operation *op) {
    if (auto root = dyn_cast<FusionRootOp>(op))
      visitRoot(root);
    else if (auto concat = dyn_cast<ConcatOp>(op))
      visitConcat(concat);
    else if (isElementwise(op->getResult(0)))
      visitElementwise(op);
    else if (getWeights(op->getResult(0)))
      strides[op->getResult(0)] = packedStrides(getExtents(op->getResult(0)));
    else if (!isConstant(op->getResult(0)))
      visitView(cast<ViewOp>(op));
  }

  /// Makes `operand` a tensor in memory, with strides.
  void expectStrides(OpOperand &operand) {
    materialize(operand.get());
    if (strides.contains(operand.get()) || gathered.contains(operand.get()))
      return;
    visit(insertCopy(operand).getDefiningOp());
    materialize(operand.get());
  }

  bool takesAsPrologue(OpOperand &operand) const {
    auto conv = dyn_cast<ConvOp>(operand.getOwner());
    Value x = operand.get();
    // A norm's own kernel writes a small tensor to the cache at little cost.
    constexpr int64_t kLeastElements = 1 << 22;
    return conv && operand.getOperandNumber() == 0 && isPending(x) &&
           (!offers.contains(x) ||
            productOf(getExtents(x)).typical() >= kLeastElements) &&
           paysAsPrologue(conv, [&](Value v) { return isPending(v); });
  }

  /// Whether `op` goes into a convolution's group.
  bool joinsConvolution(Operation *op) {
    Value x = op->getOperand(0);
    if (paysToGather(op, isChannelsLast(x))) {
      gathered.insert(op->getResult(0));
      SmallVector<int64_t> axes = order.lookup(x);
      order[op->getResult(0)] = axes;
      return true;
    }
    auto statistics = dyn_cast<StatisticsOp>(op);
    Group *producer = home.lookup(x);
    if (!statistics || !producer || !producer->root || producer->hasTail ||
        !paysAsTail(producer->root, statistics, isChannelsLast(x)))
      return false;
    producer->hasTail = true;
    producer->outputs.insert(x);
    for (Value result : op->getResults())
      join(result, *producer);
    return true;
  }

  void visitRoot(FusionRootOp op) {
    if (!op.takesPrologue())
      for (OpOperand &operand : op->getOpOperands())
        if (!takesAsPrologue(operand))
          expectStrides(operand);
    if (joinsConvolution(op))
      return;
    Group &group = groups.emplace_back();
    group.rank = {++roots, 0};
    group.root = op;
    Value input = op->getOperand(0);
    // Matrix instructions read channels-last best, and a constant filter can be
    // packed to suit.
    if (isa<ConvOp, ConvBackwardDataOp>(op) && isWeights(op->getOperand(1)))
      group.order = getChannelsLast(shapeOf(input).size());
    else if (!isa<GemmOp>(op) &&
             shapeOf(input).size() == shapeOf(op->getResult(0)).size())
      group.order = order.lookup(input);
    for (Value result : op->getResults())
      join(result, group);
  }

  void visitConcat(ConcatOp op) {
    Group *latest = nullptr;
    for (Value part : op.getParts())
      latest = later(latest, needs.lookup(part));
    needs[op] = latest;
    setStrides(op, chooseStrides(op, {}));
  }

  /// If `op` spreads what a reduction gave over that reduction's input, the
  /// ops that use it can be the group's map.
  void offerMap(BroadcastOp op) {
    Value source = op.getX();
    if (auto reshape = source.getDefiningOp<ReshapeOp>())
      source = reshape.getX();
    Group *group = home.lookup(source);
    if (!group || !isa_and_nonnull<ReduceOp, StatisticsOp>(group->root))
      return;
    Sizes reduced = getExtents(group->root->getResult(0));
    Sizes placed(shapeOf(op).size(), 1);
    for (auto [extent, dim] : llvm::zip(getExtents(op.getX()), op.getDims()))
      placed[dim] = extent;
    if (placed != reduced || getExtents(source) != reduced ||
        getExtents(op.getY()) == reduced ||
        getExtents(op.getY()) != getExtents(group->root->getOperand(0)))
      return;
    op.getXMutable().assign(source);
    op.setDims(llvm::to_vector(llvm::seq<int64_t>(placed.size())));
    offers[op] = group;
    mapped.insert(op);
  }

  /// Has the op behind `value`, a transposed view, write in the order that
  /// makes `value` row-major, if its rows stay whole and no other view relies
  /// on it.
  bool reorderWriter(Value value) {
    Sizes list = packedStrides(getExtents(value));
    auto [writer, wanted] = findWriter(value, list);
    if (!writer || writer == value || !home.contains(writer))
      return false;
    for (auto [extent, old, next] :
         llvm::zip(getExtents(writer), strides.at(writer), wanted))
      if (extent != 1 && (old == 1) != (next == 1))
        return false;
    SmallVector<Value> chain = {value};
    while (chain.back() != writer)
      chain.push_back(chain.back().getDefiningOp()->getOperand(0));
    for (Value link : chain)
      for (Operation *user : link.getUsers())
        if (isa<ViewOp>(user) && strides.contains(user->getResult(0)) &&
            !llvm::is_contained(chain, user->getResult(0)))
          return false;
    fixedStrides[writer] = wanted;
    for (Value link : chain) {
      setStrides(link, list);
      if (link != writer)
        list = *link.getDefiningOp<ViewOp>().getOperandStrides(list);
    }
    return true;
  }

  void visitView(ViewOp op) {
    auto broadcast = dyn_cast<BroadcastOp>(*op);
    expectStrides(op->getOpOperand(0));
    if (broadcast)
      offerMap(broadcast);
    Value x = op->getOperand(0);
    auto after = op.getResultStrides(strides[x]);
    if (!after && !broadcast && reorderWriter(x))
      after = op.getResultStrides(strides[x]);
    if (!after && !broadcast) {
      x = insertCopy(op->getOpOperand(0));
      fixedStrides[x] = packedStrides(getExtents(x));
      visit(x.getDefiningOp());
      after = op.getResultStrides(strides[x]);
    }
    Group *source = needs.lookup(x);
    needs[op->getResult(0)] = source;
    if (after)
      setStrides(op->getResult(0), *after);
  }

  void visitElementwise(Operation *op) {
    if (countPending(op) > kMaxFusedOps)
      for (Value operand : op->getOperands())
        if (isPending(operand) && !isMask(operand))
          materialize(operand);

    Value result = op->getResult(0);
    Group *latest = nullptr;
    for (Value operand : op->getOperands())
      latest = later(latest, needs.lookup(operand));
    bool isAligned = latest && llvm::all_of(op->getOperands(), [&](Value v) {
                       return needs.lookup(v) != latest ||
                              home.lookup(v) == latest ||
                              offers.lookup(v) == latest;
                     });
    auto ofLatest = llvm::make_filter_range(
        op->getOperands(), [&](Value v) { return needs.lookup(v) == latest; });
    if (isAligned &&
        llvm::any_of(ofLatest, [&](Value v) { return mapped.contains(v); }))
      mapped.insert(result);
    bool waits = mapped.contains(result) || op->hasAttr(kDeferredAttr) ||
                 llvm::any_of(ofLatest, [&](Value v) { return isPending(v); });
    if (isAligned && waits)
      offers[result] = latest;
    else if (isAligned && tryToJoin(result, *latest))
      return;

    needs[result] = latest;
    for (Value operand : op->getOperands())
      if (order.contains(operand))
        order.try_emplace(result, order.lookup(operand));
    if (hasPlace(result))
      materialize(result);
  }

  /// Notes that `value` is read from memory.
  void demand(Value value) {
    for (SmallVector<Value> rest = {value}; !rest.empty();) {
      Value source = getViewSource(rest.pop_back_val());
      if (Group *group = home.lookup(source))
        group->outputs.insert(source);
      else if (auto concat = source.getDefiningOp<ConcatOp>();
               concat && demanded.insert(concat).second)
        llvm::append_range(rest, concat.getParts());
    }
  }

  bool isInput(Value value, const Group &group) const {
    if (Group *owner = home.lookup(value))
      return owner->rank < group.rank && !isMask(value);
    return !isElementwise(value) && !gathered.contains(value) &&
           offers.lookup(value) != &group;
  }

  /// Finds the ops and inputs of `group`, once all its outputs are known.
  void collect(Group &group) {
    for (Value output : group.outputs)
      group.ops.insert(output.getDefiningOp());
    for (unsigned i = 0; i < group.ops.size(); ++i)
      for (Value operand : group.ops[i]->getOperands())
        if (!isInput(operand, group))
          group.ops.insert(operand.getDefiningOp());
        else if (group.inputs.insert(operand))
          demand(operand);
  }

  /// Whether `op`, or a pending op behind it in `group`, reads `input`.
  static bool feeds(Value input, Operation *op, const Group &group) {
    llvm::SmallSetVector<Operation *, 16> found;
    found.insert(op);
    for (unsigned i = 0; i < found.size(); ++i)
      for (Value operand : found[i]->getOperands()) {
        if (operand == input)
          return true;
        if (!group.inputs.contains(operand))
          found.insert(operand.getDefiningOp());
      }
    return false;
  }

  /// Whether threads of `group` read `input` that do not write `output` there.
  bool isReadByOthers(Value input, Value output, const Group &group) const {
    // A map runs once its whole row has been read.
    if (mapped.contains(output) && offers.lookup(output) == &group)
      return false;
    return llvm::any_of(group.ops, [&](Operation *op) {
      return (op == group.root || isa<BroadcastOp>(op)) &&
             feeds(input, op, group);
    });
  }

  /// Whether `result` is in place, and its argument is still needed when it is
  /// written. Only an epilogue may read the very element that it then writes.
  bool overwritesTooEarly(OpOperand &result) const {
    std::optional<unsigned> inPlace =
        boundary.results[result.getOperandNumber()].inPlace;
    if (!inPlace)
      return false;
    Value output = getViewSource(result.get());
    const Group &writer = *home.lookup(output);
    for (const Group &reader : groups)
      for (Value input : reader.inputs) {
        if (reader.rank < writer.rank ||
            getViewSource(input) != body.getArgument(*inPlace))
          continue;
        if (&reader != &writer || getExtents(input) != getExtents(output) ||
            !strides.contains(input) ||
            !sameStrides(getExtents(input), strides.at(input),
                         strides.at(output)) ||
            isReadByOthers(input, output, writer))
          return true;
      }
    return false;
  }

  /// Leaves `result`'s value in the workspace until all else has run.
  Group &copyLast(OpOperand &result) {
    Value copy = insertCopy(result);
    fixedStrides[copy] = boundary.results[result.getOperandNumber()].strides;
    Group &group = groups.emplace_back();
    group.rank = {++roots, 0};
    join(copy, group);
    group.outputs.insert(copy);
    collect(group);
    return group;
  }

  Block &body;
  const Boundary &boundary;
  std::deque<Group> groups;
  unsigned roots = 0;
  /// By their length, the group for short vectors that need no other group.
  DenseMap<int64_t, Group *> ofVectors;
  /// The group that computes a value for all others.
  DenseMap<Value, Group *> home;
  /// The latest group that a value depends on.
  DenseMap<Value, Group *> needs;
  /// The group that a pending value, or a broadcast, could join.
  DenseMap<Value, Group *> offers;
  /// Of those and of the values that joined: which are in a group's map.
  DenseSet<Value> mapped;
  /// The pads and resizes that a convolution reads through.
  DenseSet<Value> gathered;
  /// The operand of a concat that a value is written into.
  DenseMap<Value, OpOperand *> parts;
  DenseSet<Operation *> demanded;
  DenseMap<Value, Sizes> strides, fixedStrides;
  /// The order of axes that what is computed from a value inherits.
  DenseMap<Value, SmallVector<int64_t>> order;
};

struct PlanGroups : dnn::impl::PlanGroupsBase<PlanGroups> {
  void runOnOperation() override {
    FailureOr<Boundary> boundary = checkEntry(getOperation());
    if (failed(boundary))
      return signalPassFailure();
    for (ViewOp view : getOperation().getOps<ViewOp>())
      if (isMask(view->getResult(0)) && !isConstant(view->getResult(0))) {
        view.emitOpError("views a mask; run dnn-align-views first");
        return signalPassFailure();
      }
    FusionPlanner(getOperation().front(), *boundary).run();
  }
};

} // namespace
