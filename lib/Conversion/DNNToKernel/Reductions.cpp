// Rewrites reductions, losses and elementwise units into the reduce form.

#include "ReduceBuilder.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace dnn;
using kernel::Combiner;
using Results = ReduceBuilder::Results;

/// The shape of `value`, as the unit's buffers give theirs; with no memory.
static TensorBuffer shapeOf(const Unit &unit, Value value) {
  ArrayRef<int64_t> shape = cast<RankedTensorType>(value.getType()).getShape();
  TensorBuffer tensor;
  tensor.shape = withBatch(shape, unit.maxBatch);
  if (const auto *open = llvm::find(shape, ShapedType::kDynamic);
      open != shape.end())
    tensor.batchAxis = open - shape.begin();
  return tensor;
}

static SmallVector<int64_t> allAxes(const TensorBuffer &tensor) {
  return llvm::to_vector(llvm::seq<int64_t>(tensor.shape.size()));
}

/// Divides by the number of elements of `x` along `axes`.
static Value divideByCount(Scalars &s, Value value, const TensorBuffer &x,
                           ArrayRef<int64_t> axes) {
  double fixed = 1;
  Value batch;
  for (int64_t axis : axes) {
    if (x.batchAxis == axis)
      batch = s.index(s.builder.getAffineSymbolExpr(0), s.builder.getI32Type());
    else
      fixed *= x.shape[axis];
  }
  Value count = s.real(fixed);
  if (batch)
    count = s.multiply(count, s.make<arith::SIToFPOp>(count.getType(), batch));
  return s.make<arith::DivFOp>(value, count);
}

static Value magnitude(Scalars &s, Value value) {
  return value.getType().isInteger() ? s.make<math::AbsIOp>(value)
                                     : s.make<math::AbsFOp>(value);
}

/// Adds the prologue's inputs as terms. A reduction of constants has none, and
/// gets one that it ignores, for a form reduces only over terms.
static void addPrologue(ReduceBuilder &form, const Unit &unit,
                        ArrayRef<AffineExpr> at) {
  for (const TensorBuffer &operand : unit.operands)
    form.addTerm(operand, at);
  if (!unit.operands.empty())
    return;
  TensorBuffer ignored = unit.outputs.front();
  ignored.shape.clear();
  ignored.strides.clear();
  form.addTerm(ignored, {});
}

static SmallVector<Value> prologue(Scalars &s, const Unit &unit,
                                   ValueRange elements) {
  return unit.emitPrologue(s.builder,
                           elements.take_front(unit.operands.size()));
}

static Combiner combinerOf(ReduceOp op) {
  switch (op.getKind()) {
  case ReduceKind::Prod:
    return Combiner::Prod;
  case ReduceKind::Min:
    return op.getPropagateNan() ? Combiner::Minimum : Combiner::MinNum;
  case ReduceKind::Max:
  case ReduceKind::AMax:
    return op.getPropagateNan() ? Combiner::Maximum : Combiner::MaxNum;
  default:
    return Combiner::Sum;
  }
}

static void rewrite(OpBuilder &builder, const Unit &unit, ReduceOp op) {
  TensorBuffer x = shapeOf(unit, op.getX());
  ReduceKind kind = op.getKind();
  ReduceBuilder form(builder, unit);
  Coordinates in = form.addLoops(x, op.getAxes()), out = in;
  AffineExpr position = form.constant(0);
  int64_t count = 1;
  for (int64_t axis : op.getAxes()) {
    position = position * x.shape[axis] + in[axis];
    count *= x.shape[axis];
    out[axis] = form.constant(0);
  }
  addPrologue(form, unit, in);

  // The positions that the axes after an open one span.
  int64_t inner = 0;
  if (x.batchAxis &&
      llvm::is_contained(op.getAxes().drop_front(), *x.batchAxis)) {
    inner = 1;
    for (int64_t axis : op.getAxes())
      inner *= axis > *x.batchAxis ? x.shape[axis] : 1;
  }
  auto body = [&](Scalars &s, ValueRange elements) -> Results {
    Value value = prologue(s, unit, elements).front();
    if (kind == ReduceKind::AMax || kind == ReduceKind::Norm1)
      value = magnitude(s, value);
    else if (kind == ReduceKind::Norm2)
      value = s.multiply(value, value);
    if (!op.getIndices())
      return {value};
    return {value, s.index(position, s.indexType(count))};
  };
  auto epilogue = [&](Scalars &s, ValueRange v) -> Results {
    if (kind == ReduceKind::Mean)
      return {divideByCount(s, v[0], x, op.getAxes())};
    if (kind == ReduceKind::Norm2)
      return {s.make<math::SqrtOp>(v[0])};
    if (!op.getIndices() || !inner)
      return Results(v.begin(), v.end());
    // Positions were counted for the largest batch; close the gaps.
    Type type = v[1].getType();
    Value outer =
        s.make<arith::DivUIOp>(v[1], s.integer(type, unit.maxBatch * inner));
    Value gap =
        s.index((unit.maxBatch - builder.getAffineSymbolExpr(0)) * inner, type);
    return {v[0], s.make<arith::SubIOp>(v[1], s.multiply(outer, gap))};
  };
  form.build(combinerOf(op), out, body, epilogue);
}

static void rewrite(OpBuilder &builder, const Unit &unit, LossOp op) {
  TensorBuffer x = shapeOf(unit, op.getX());
  bool reduces = op.getReduction() != LossReduction::None;
  ReduceBuilder form(builder, unit);
  Coordinates in =
      form.addLoops(x, reduces ? allAxes(x) : SmallVector<int64_t>());
  addPrologue(form, unit, in);
  form.build(
      Combiner::Sum,
      reduces ? Coordinates(unit.outputs.front().shape.size(), form.constant(0))
              : in,
      [&](Scalars &s, ValueRange elements) -> Results {
        SmallVector<Value> v = prologue(s, unit, elements);
        Value error = s.make<arith::SubFOp>(v[0], v[1]);
        return {op.getKind() == LossKind::L1 ? magnitude(s, error)
                                             : s.multiply(error, error)};
      },
      [&](Scalars &s, ValueRange v) -> Results {
        if (op.getReduction() != LossReduction::Mean)
          return {v[0]};
        return {divideByCount(s, v[0], x, allAxes(x))};
      });
}

static void rewrite(OpBuilder &builder, const Unit &unit, LossBackwardOp op) {
  const TensorBuffer &x = unit.operands[0], &dy = unit.operands[2];
  ReduceBuilder form(builder, unit);
  Coordinates at = form.addLoops(x);
  form.addInput(x, at);
  form.addInput(unit.operands[1], at);
  form.addInput(dy, op.getReduction() == LossReduction::None
                        ? at
                        : Coordinates(dy.shape.size(), form.constant(0)));
  form.buildElementwise(at, [&](Scalars &s, ValueRange v) -> Results {
    Value input = s.widen(v[0]), target = s.widen(v[1]), scale = s.widen(v[2]);
    if (op.getReduction() == LossReduction::Mean)
      scale = divideByCount(s, scale, x, allAxes(x));
    Value slope = s.make<arith::SubFOp>(input, target);
    if (op.getKind() == LossKind::MSE) {
      slope = s.make<arith::AddFOp>(slope, slope);
    } else {
      // Zero and NaN stay as they are.
      Value differs =
          s.make<arith::CmpFOp>(arith::CmpFPredicate::ONE, slope, s.real(0));
      slope = s.make<arith::SelectOp>(
          differs, s.make<math::CopySignOp>(s.real(1), slope), slope);
    }
    Value dx = s.multiply(slope, scale);
    if (!op.getDtarget())
      return {dx};
    return {dx, s.make<arith::NegFOp>(dx)};
  });
}

LogicalResult dnn::rewriteAsReduce(OpBuilder &builder, const Unit &unit) {
  if (!unit.anchor) {
    ReduceBuilder form(builder, unit);
    form.buildElementwise(form.addLoops(unit.outputs.front()),
                          [](Scalars &, ValueRange) { return Results(); });
    return success();
  }
  if (std::optional<ConvProblem> conv = ConvProblem::of(unit.anchor)) {
    rewriteSmallGroups(builder, unit, *conv);
    return success();
  }
  return llvm::TypeSwitch<Operation *, LogicalResult>(unit.anchor)
      .Case<PoolOp, PoolBackwardOp>([&](auto op) {
        rewritePool(builder, unit, op);
        return success();
      })
      .Case<LrnOp, LrnBackwardOp>([&](auto op) {
        rewriteLrn(builder, unit, op);
        return success();
      })
      .Case<ReduceOp, LossOp, LossBackwardOp>([&](auto op) {
        rewrite(builder, unit, op);
        return success();
      })
      .Default([](Operation *op) {
        return op->emitOpError("has no rewrite into the reduce form");
      });
}
