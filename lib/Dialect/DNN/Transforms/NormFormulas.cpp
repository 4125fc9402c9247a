// Norms, softmax and their gradients as statistics and elementwise ops in f32.

#include "Fusion.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace dnn;

namespace {

using Axes = SmallVector<int64_t>;
using Values = SmallVector<Value>;

Axes without(ArrayRef<int64_t> axes, ArrayRef<int64_t> others) {
  return llvm::filter_to_vector(
      axes, [&](int64_t axis) { return !llvm::is_contained(others, axis); });
}

/// All values have the input's rank. One that is reduced has extent 1 on those
/// axes, or one element for each group, and spreads where it meets a larger
/// one.
class Formula {
public:
  explicit Formula(Operation *op)
      : b(op->getLoc(), op), whole(getExtents(op->getOperand(0))),
        all(llvm::to_vector(llvm::seq<int64_t>(whole.size()))) {}

  Values build(NormOp op) {
    defers = !op.getInference();
    Moments moments =
        getMoments(op, op.getInference() ? op.getRunning() : ValueRange());
    Value factor = spread(moments.rstd, whole);
    if (op.getScale())
      factor = multiply(factor, getParameter(op, op.getScale(), whole));
    Value centred = centre(op.getX(), moments.mean);
    Value y = op.getBias()
                  ? make<math::FmaOp>(centred, factor,
                                      getParameter(op, op.getBias(), whole))
                  : multiply(centred, factor);

    Values results = {y};
    if (!op.getSaved().empty() && moments.mean)
      results.push_back(moments.mean);
    if (!op.getSaved().empty())
      results.push_back(moments.rstd);
    if (op.getUpdated().empty())
      return results;
    Value one = constant(1, moments.count);
    Value freedom =
        make<arith::MaximumFOp>(make<arith::SubFOp>(moments.count, one), one);
    Value unbiased =
        multiply(moments.variance, make<arith::DivFOp>(moments.count, freedom));
    double momentum = op.getMomentum().convertToDouble();
    for (auto [old, next] :
         llvm::zip(op.getRunning(), std::array{moments.mean, unbiased})) {
      Value kept = times(getStatistic(op, old), 1 - momentum);
      results.push_back(make<arith::AddFOp>(kept, times(next, momentum)));
    }
    return results;
  }

  /// With g = dy * scale and d = x - mean,
  /// dx = rstd * (g - mean(g) - d * rstd^2 * mean(g * d)).
  Values build(NormBackwardOp op) {
    Moments moments = getMoments(op, {});
    Value dy = widen(conform(b, op.getDy(), whole));
    Value centred = centre(op.getX(), moments.mean);
    Value rstd = spread(moments.rstd, whole);
    auto scaled = [&](Value value) {
      return op.getScale() ? multiply(value, getParameter(op, op.getScale(),
                                                          getExtents(value)))
                           : value;
    };
    bool wantsMore = !op.getMore().empty();

    // The sums over the axes that the scale lacks serve all three gradients.
    Axes inner =
        wantsMore ? without(op.getAxes(), op.getParameterAxes()) : Axes();
    Values sums = {dy, multiply(dy, centred)};
    if (!inner.empty())
      sums = sum(sums, inner);

    Value dx;
    if (op.getInference()) {
      dx = multiply(scaled(rstd), dy);
    } else {
      Values means = {scaled(sums[0]), scaled(sums[1])};
      if (!inner.empty())
        means = {divide(means[0], sums[2]), divide(means[1], sums[2])};
      if (op.getRms())
        means.erase(means.begin());
      if (Axes outer = without(op.getAxes(), inner);
          !outer.empty() || op.getGroups())
        means = average(means, outer, op.getGroups());
      Value negated = make<arith::NegFOp>(moments.rstd);
      Value slope =
          multiply(multiply(multiply(means.back(), moments.rstd), moments.rstd),
                   negated);
      slope = spread(slope, whole);
      if (op.getRms()) {
        dx = make<math::FmaOp>(scaled(rstd), dy, multiply(centred, slope));
      } else if (without(op.getAxes(), op.getParameterAxes()).empty()) {
        // A layer norm's row may be a single element. Its g must cancel
        // exactly, since rstd is then huge.
        dx = make<math::FmaOp>(centred, slope,
                               multiply(centre(scaled(dy), means[0]), rstd));
      } else {
        dx = make<math::FmaOp>(
            scaled(rstd), dy,
            make<math::FmaOp>(centred, slope,
                              spread(multiply(means[0], negated), whole)));
      }
    }
    if (!wantsMore)
      return {dx};

    Values more = {multiply(sums[1], spread(moments.rstd, getExtents(sums[1]))),
                   sums[0]};
    more.resize(op.getMore().size());
    Axes others = without(without(all, op.getParameterAxes()), inner);
    if (llvm::any_of(others, [&](int64_t axis) { return whole[axis] != 1; }))
      more = sum(more, others);
    more.insert(more.begin(), dx);
    return more;
  }

  Values build(SoftmaxOp op) {
    Values statistics =
        reduce(StatisticsKind::Softmax, op.getX(), op.getAxes());
    Value shifted = centre(op.getX(), statistics[0]);
    if (op.getLog())
      return {make<arith::SubFOp>(
          shifted, spread(make<math::LogOp>(statistics[1]), whole))};
    Value share = divide(constant(1, statistics[1]), statistics[1]);
    return {multiply(exponential(shifted), spread(share, whole))};
  }

  Values build(SoftmaxBackwardOp op) {
    Value y = widen(op.getY()), dy = widen(conform(b, op.getDy(), whole));
    Value total = spread(
        sum(op.getLog() ? dy : multiply(dy, y), op.getAxes()).front(), whole);
    if (op.getLog())
      return {make<arith::SubFOp>(dy, multiply(exponential(y), total))};
    return {multiply(y, make<arith::SubFOp>(dy, total))};
  }

  /// `value` in the shape and type of `result`, which may lack axes of
  /// extent 1.
  Value finish(Value value, Value result) {
    Type element = elementTypeOf(result);
    if (!element.isF32())
      value = make<arith::TruncFOp>(getTensorType(getExtents(value), element),
                                    value);
    if (shapeOf(value).size() == shapeOf(result).size())
      return conform(b, value, getExtents(result));
    return ReshapeOp::create(b, result.getType(), value);
  }

private:
  /// The mean is null for an RMS norm, and the last two unless computed here.
  struct Moments {
    Value mean, rstd, variance, count;
  };

  template <typename Op>
  Moments getMoments(Op op, ValueRange running) {
    Moments moments;
    if (ValueRange given = op.getStatistics(); !given.empty())
      return {op.getRms() ? Value() : getStatistic(op, given.front()),
              getStatistic(op, given.back())};
    if (!running.empty()) {
      moments.mean = getStatistic(op, running[0]);
      moments.variance = getStatistic(op, running[1]);
    } else if (op.getRms()) {
      Value x = widen(op.getX());
      moments.variance =
          average(multiply(x, x), op.getAxes(), op.getGroups()).front();
    } else {
      Values results = reduce(StatisticsKind::Moments, op.getX(), op.getAxes(),
                              op.getGroups());
      moments = {results[0], {}, results[1], results[2]};
    }
    moments.rstd = make<math::RsqrtOp>(make<arith::AddFOp>(
        moments.variance,
        constant(op.getEpsilon().convertToDouble(), moments.variance)));
    return moments;
  }

  /// `tensor` has these `axes` of `shape`.
  Value conformAlong(Value tensor, ArrayRef<int64_t> axes,
                     ArrayRef<Size> shape) {
    return conform(b, tensor, llvm::map_to_vector(axes, [&](int64_t axis) {
                     return shape[axis];
                   }));
  }

  template <typename Op>
  Value getStatistic(Op op, Value tensor) {
    Sizes shape = whole;
    for (int64_t axis : op.getAxes())
      shape[axis] = 1;
    if (op.getGroups())
      shape[1] = *op.getGroups();
    return widen(b.createOrFold<ReshapeOp>(
        getTensorType(shape, elementTypeOf(tensor)),
        conformAlong(tensor, op.getStatisticAxes(), shape)));
  }

  template <typename Op>
  Value getParameter(Op op, Value tensor, ArrayRef<Size> shape) {
    Axes along = op.getParameterAxes();
    return widen(
        b.createOrFold<BroadcastOp>(getTensorType(shape, elementTypeOf(tensor)),
                                    conformAlong(tensor, along, shape), along));
  }

  Values reduce(StatisticsKind kind, ValueRange inputs, ArrayRef<int64_t> axes,
                std::optional<int64_t> groups = {}) {
    return Values(
        StatisticsOp::create(b, kind, inputs, axes, groups)->getResults());
  }
  Values sum(ValueRange inputs, ArrayRef<int64_t> axes) {
    return reduce(StatisticsKind::Sums, inputs, axes);
  }
  Values average(ValueRange inputs, ArrayRef<int64_t> axes,
                 std::optional<int64_t> groups) {
    Values sums = reduce(StatisticsKind::Sums, inputs, axes, groups);
    Value count = sums.pop_back_val();
    Value share = divide(constant(1, count), count);
    for (Value &value : sums)
      value = multiply(value, share);
    return sums;
  }

  template <typename Op, typename... Args>
  Value make(Args... args) {
    Op op = Op::create(b, args...);
    if (defers && getExtents(op.getResult()) == whole)
      op->setAttr(kDeferredAttr, b.getUnitAttr());
    return op;
  }
  Value multiply(Value lhs, Value rhs) { return make<arith::MulFOp>(lhs, rhs); }
  Value divide(Value lhs, Value rhs) { return make<arith::DivFOp>(lhs, rhs); }
  Value times(Value value, double factor) {
    return multiply(value, constant(factor, value));
  }
  /// Cheaper than math.exp, and as exact wherever the result is not tiny.
  Value exponential(Value value) {
    return make<math::Exp2Op>(times(value, std::numbers::log2e),
                              arith::FastMathFlags::afn);
  }

  Value widen(Value value) {
    if (elementTypeOf(value).isF32())
      return value;
    return make<arith::ExtFOp>(getTensorType(getExtents(value), b.getF32Type()),
                               value);
  }
  Value centre(Value x, Value mean) {
    x = widen(x);
    return mean ? make<arith::SubFOp>(x, spread(mean, whole)) : x;
  }
  Value spread(Value value, ArrayRef<Size> shape) {
    return b.createOrFold<BroadcastOp>(getTensorType(shape, b.getF32Type()),
                                       value, all);
  }
  Value constant(double number, Value like) {
    Value scalar = arith::ConstantOp::create(
        b, DenseElementsAttr::get(getTensorType({}, b.getF32Type()),
                                  float(number)));
    return b.createOrFold<BroadcastOp>(like.getType(), scalar, Axes());
  }

  ImplicitLocOpBuilder b;
  Sizes whole;
  Axes all;
  /// False for inference, which is best as a convolution's epilogue.
  bool defers = true;
};

} // namespace

SmallVector<Value> dnn::buildFormula(Operation *op) {
  Formula formula(op);
  Values values =
      TypeSwitch<Operation *, Values>(op)
          .Case<NormOp, NormBackwardOp, SoftmaxOp, SoftmaxBackwardOp>(
              [&](auto each) { return formula.build(each); });
  values.resize(op->getNumResults());
  for (auto [value, result] : llvm::zip(values, op->getResults()))
    value = formula.finish(value, result);
  return values;
}
