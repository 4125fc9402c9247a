// Decides which ops share a unit, and the layout of what passes between units.
//
// One walk over the entry gives each anchor a group. An elementwise op joins
// the latest group that it depends on, if it uses that group's values element
// for element. Otherwise it stays pending, and is computed by each group that
// uses it; only where memory must hold it does it start a group of its own.
// Groups are ranked so that each depends only on lower ranks, which rules out
// cycles.

#include "Fusion.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/SetVector.h"

#include <deque>

using namespace dnn;

namespace {

/// Bounds a kernel's code, its arguments, and the work that is repeated.
constexpr unsigned kMaxFusedOps = 64;

struct Group {
  /// Anchors count up the first number. Other groups take that of the latest
  /// group they need, so that they are ready for any later anchor's epilogue.
  std::pair<unsigned, unsigned> rank;
  Operation *anchor = nullptr;
  /// The order in memory of the axes of its intermediates; empty for row-major.
  SmallVector<int64_t> order;
  unsigned fusedOps = 0;
  llvm::SmallSetVector<Value, 2> outputs;
  UnitPlan unit;
};

Group *later(Group *a, Group *b) {
  return !a || (b && b->rank > a->rank) ? b : a;
}

bool isMask(Value value) { return elementTypeOf(value).isInteger(1); }

class Planner {
public:
  Planner(Block &body, const Boundary &boundary)
      : body(body), boundary(boundary) {}

  FusionPlan run() {
    for (auto [argument, tensor] :
         llvm::zip_equal(body.getArguments(), boundary.arguments))
      setStrides(argument, tensor.strides);
    Operation *terminator = body.getTerminator();
    for (OpOperand &result : terminator->getOpOperands())
      placeResult(result);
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

    FusionPlan plan;
    for (Group *group : ranked)
      if (!group->outputs.empty())
        plan.units.push_back(std::move(group->unit));
    plan.strides = std::move(strides);
    return plan;
  }

private:
  SmallVector<int64_t> extentsOf(Value value) const {
    return withBatch(shapeOf(value), boundary.maxBatch);
  }

  bool isPending(Value value) const {
    return isElementwise(value) && !home.contains(value);
  }

  void setStrides(Value value, SmallVector<int64_t> list) {
    SmallVector<int64_t> shape = extentsOf(value);
    bool isBroadcast = llvm::any_of(llvm::zip(shape, list), [](auto axis) {
      return std::get<0>(axis) != 1 && std::get<1>(axis) == 0;
    });
    if (!isBroadcast)
      order[value] = axisOrder(shape, list);
    strides[value] = std::move(list);
  }

  /// Puts a copy, which is an elementwise op like any other, before `use`.
  static Value insertCopy(OpOperand &use) {
    OpBuilder builder(use.getOwner());
    use.set(UnrealizedConversionCastOp::create(builder, use.get().getLoc(),
                                               use.get().getType(), use.get())
                .getResult(0));
    return use.get();
  }

  /// Has the op behind a result write straight into it, or else adds a copy.
  void placeResult(OpOperand &result) {
    const BoundaryTensor &tensor = boundary.results[result.getOperandNumber()];
    Value source = result.get();
    std::optional<SmallVector<int64_t>> wanted = tensor.strides;
    while (wanted && isInvertibleView(source.getDefiningOp())) {
      wanted =
          stridesBefore(source.getDefiningOp(), *wanted, boundary.maxBatch);
      source = source.getDefiningOp()->getOperand(0);
    }
    bool isComputed =
        isElementwise(source) ||
        (source.getDefiningOp() && isAnchor(source.getDefiningOp()));
    if (!wanted || !isComputed ||
        !fixedStrides.try_emplace(source, *wanted).second)
      fixedStrides[insertCopy(result)] = tensor.strides;
  }

  void join(Value value, Group &group) {
    home[value] = needs[value] = &group;
    SmallVector<int64_t> shape = extentsOf(value);
    auto fixed = fixedStrides.find(value);
    setStrides(value, fixed != fixedStrides.end()
                          ? fixed->second
                          : packedStrides(shape, group.order));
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
    if (!isPending(value))
      return;
    Group *latest = needs.lookup(value);
    Group &group = groups.emplace_back();
    group.rank = {latest ? latest->rank.first : 0, groups.size()};
    group.order = order.lookup(value);
    group.fusedOps = countPending(value.getDefiningOp());
    join(value, group);
  }

  void visit(Operation *op) {
    if (isAnchor(op))
      visitAnchor(op);
    else if (isElementwise(op->getResult(0)))
      visitElementwise(op);
    else if (!isConstant(op->getResult(0)))
      visitView(op);
  }

  void visitAnchor(Operation *op) {
    if (!isa<ReduceOp, LossOp>(op))
      for (OpOperand &operand : op->getOpOperands()) {
        if (isConstant(operand.get()))
          visit(insertCopy(operand).getDefiningOp());
        materialize(operand.get());
      }
    Group &group = groups.emplace_back();
    group.rank = {++anchors, 0};
    group.anchor = op;
    Value input = op->getOperand(0);
    if (!isa<GemmOp>(op) &&
        shapeOf(input).size() == shapeOf(op->getResult(0)).size())
      group.order = order.lookup(input);
    for (Value result : op->getResults())
      join(result, group);
  }

  void visitView(Operation *op) {
    Value x = op->getOperand(0);
    materialize(x);
    auto after = stridesAfter(op, strides[x], boundary.maxBatch);
    if (!after) {
      x = insertCopy(op->getOpOperand(0));
      fixedStrides[x] = packedStrides(extentsOf(x));
      visit(x.getDefiningOp());
      after = stridesAfter(op, strides[x], boundary.maxBatch);
    }
    Group *source = needs.lookup(x);
    needs[op->getResult(0)] = source;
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
    bool isAligned =
        latest && llvm::all_of(op->getOperands(), [&](Value v) {
          return needs.lookup(v) != latest || home.lookup(v) == latest;
        });
    unsigned count = countPending(op);
    if (isAligned && latest->fusedOps + count <= kMaxFusedOps) {
      latest->fusedOps += count;
      return join(result, *latest);
    }

    needs[result] = latest;
    for (Value operand : op->getOperands())
      if (order.contains(operand))
        order.try_emplace(result, order.lookup(operand));
    if (fixedStrides.contains(result))
      materialize(result);
  }

  /// Notes that `value` is read from memory.
  void demand(Value value) {
    Value source = getViewSource(value);
    if (Group *group = home.lookup(source))
      group->outputs.insert(source);
  }

  bool isInput(Value value, const Group &group) const {
    if (Group *owner = home.lookup(value))
      return owner->rank < group.rank && !isMask(value);
    return !isElementwise(value);
  }

  /// Finds the ops and inputs of `group`, once all its outputs are known.
  void collect(Group &group) {
    llvm::SetVector<Operation *> ops;
    llvm::SetVector<Value> inputs;
    for (Value output : group.outputs)
      ops.insert(output.getDefiningOp());
    for (unsigned i = 0; i < ops.size(); ++i)
      for (Value operand : ops[i]->getOperands())
        if (!isInput(operand, group))
          ops.insert(operand.getDefiningOp());

    UnitPlan &unit = group.unit;
    unit.ops = ops.takeVector();
    llvm::sort(unit.ops, [](Operation *a, Operation *b) {
      return a->isBeforeInBlock(b);
    });
    for (Operation *op : unit.ops) {
      for (Value operand : op->getOperands())
        if (isInput(operand, group) && inputs.insert(operand))
          demand(operand);
      for (Value result : op->getResults())
        if (group.outputs.contains(result))
          unit.outputs.push_back(result);
    }
    unit.inputs = inputs.takeVector();
  }

  /// Whether `op`, or a pending op behind it in `unit`, reads `input`.
  static bool feeds(Value input, Operation *op, const UnitPlan &unit) {
    llvm::SmallSetVector<Operation *, 16> found;
    found.insert(op);
    for (unsigned i = 0; i < found.size(); ++i)
      for (Value operand : found[i]->getOperands()) {
        if (operand == input)
          return true;
        if (!llvm::is_contained(unit.inputs, operand))
          found.insert(operand.getDefiningOp());
      }
    return false;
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
      for (Value input : reader.unit.inputs) {
        if (reader.rank < writer.rank ||
            getViewSource(input) != body.getArgument(*inPlace))
          continue;
        if (&reader != &writer || shapeOf(input) != shapeOf(output) ||
            !sameStrides(shapeOf(input), strides.at(input),
                         strides.at(output)) ||
            (writer.anchor && feeds(input, writer.anchor, writer.unit)))
          return true;
      }
    return false;
  }

  /// Leaves `result`'s value in the workspace until all else has run.
  Group &copyLast(OpOperand &result) {
    Value copy = insertCopy(result);
    fixedStrides[copy] = boundary.results[result.getOperandNumber()].strides;
    Group &group = groups.emplace_back();
    group.rank = {++anchors, 0};
    join(copy, group);
    group.outputs.insert(copy);
    collect(group);
    return group;
  }

  Block &body;
  const Boundary &boundary;
  std::deque<Group> groups;
  unsigned anchors = 0;
  /// The group that computes a value for all others.
  DenseMap<Value, Group *> home;
  /// The latest group that a value depends on.
  DenseMap<Value, Group *> needs;
  DenseMap<Value, SmallVector<int64_t>> strides, fixedStrides;
  /// The order of axes that what is computed from a value inherits.
  DenseMap<Value, SmallVector<int64_t>> order;
};

} // namespace

FusionPlan dnn::planFusion(Block &body, const Boundary &boundary) {
  return Planner(body, boundary).run();
}
