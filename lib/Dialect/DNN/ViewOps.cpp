// The ops that only change how a tensor is indexed: verifiers, folders, and
// what they do to strides.

#include "OpSupport.h"

#include "dnn/Dialect/DNN/Views.h"
#include "dnn/Support/CheckedMath.h"

using namespace dnn;

bool dnn::isViewOp(Operation *op) {
  return isa<BroadcastOp, TransposeOp, ReshapeOp, SliceOp>(op);
}

static LogicalResult verifyView(Operation *op) {
  Type input = elementTypeOf(op->getOperand(0));
  Type result = elementTypeOf(op->getResult(0));
  if (input != result)
    return op->emitOpError()
           << "expected a result of " << input << " but got " << result;
  return verifyLimits(op);
}

LogicalResult BroadcastOp::verify() {
  if (failed(verifyView(*this)))
    return failure();
  ArrayRef<int64_t> x = shapeOf(getX()), y = shapeOf(getY()), dims = getDims();
  if (dims.size() != x.size())
    return emitOpError() << "expected " << x.size() << " dims but got "
                         << dims.size();
  int64_t previous = -1;
  for (auto [extent, dim] : llvm::zip(x, dims)) {
    if (dim <= previous || dim >= std::ssize(y))
      return emitOpError() << "expected ascending dims below " << y.size()
                           << " but got [" << dims << "]";
    if (extent != 1 && extent != y[dim])
      return emitOpError() << "expected extent 1 or " << formatShape(y[dim])
                           << " for result axis " << dim << " but got "
                           << formatShape(extent);
    previous = dim;
  }
  return success();
}

OpFoldResult BroadcastOp::fold(FoldAdaptor) {
  if (getX().getType() == getType())
    return getX();
  auto inner = getX().getDefiningOp<BroadcastOp>();
  if (!inner)
    return {};
  SmallVector<int64_t> dims;
  for (int64_t dim : inner.getDims())
    dims.push_back(getDims()[dim]);
  setDims(dims);
  getXMutable().assign(inner.getX());
  return getY();
}

static SmallVector<int64_t> permute(ArrayRef<int64_t> values,
                                    ArrayRef<int64_t> permutation) {
  SmallVector<int64_t> result;
  for (int64_t axis : permutation)
    result.push_back(values[axis]);
  return result;
}

void TransposeOp::build(OpBuilder &builder, OperationState &state, Value x,
                        ArrayRef<int64_t> permutation) {
  build(
      builder, state,
      RankedTensorType::get(permute(shapeOf(x), permutation), elementTypeOf(x)),
      x, permutation);
}

LogicalResult TransposeOp::verify() {
  if (failed(verifyView(*this)))
    return failure();
  ArrayRef<int64_t> x = shapeOf(getX());
  SmallVector<int64_t> sorted(getPermutation());
  llvm::sort(sorted);
  if (!llvm::equal(sorted, llvm::seq<int64_t>(x.size())))
    return emitOpError() << "expected a permutation of " << x.size()
                         << " axes but got [" << getPermutation() << "]";
  return verifyShape(*this, "y", getY(), permute(x, getPermutation()));
}

OpFoldResult TransposeOp::fold(FoldAdaptor) {
  if (llvm::is_sorted(getPermutation()))
    return getX();
  auto inner = getX().getDefiningOp<TransposeOp>();
  if (!inner)
    return {};
  setPermutation(permute(inner.getPermutation(), getPermutation()));
  getXMutable().assign(inner.getX());
  return getY();
}

/// The numbers of elements before and after the open batch, if there is one.
static SmallVector<int64_t, 2> countAroundBatch(ArrayRef<int64_t> shape) {
  ArrayRef<int64_t> before = shape.take_until(ShapedType::isDynamic);
  if (before.size() == shape.size())
    return {*checkedProduct(shape)};
  return {*checkedProduct(before),
          *checkedProduct(shape.drop_front(before.size() + 1))};
}

LogicalResult ReshapeOp::verify() {
  if (failed(verifyView(*this)))
    return failure();
  ArrayRef<int64_t> x = shapeOf(getX()), y = shapeOf(getY());
  if (countAroundBatch(x) != countAroundBatch(y))
    return emitOpError() << "expected the elements of " << formatShape(x)
                         << ", with any open batch kept apart, but got "
                         << formatShape(y);
  return success();
}

OpFoldResult ReshapeOp::fold(FoldAdaptor) {
  if (getX().getType() == getType())
    return getX();
  auto inner = getX().getDefiningOp<ReshapeOp>();
  if (!inner)
    return {};
  getXMutable().assign(inner.getX());
  return getY();
}

LogicalResult SliceOp::verify() {
  if (failed(verifyView(*this)))
    return failure();
  ArrayRef<int64_t> x = shapeOf(getX()), y = shapeOf(getY());
  if (y.size() != x.size() || getOffsets().size() != x.size() ||
      getSteps().size() != x.size())
    return emitOpError() << "expected " << x.size()
                         << " offsets, steps and result axes but got "
                         << getOffsets().size() << ", " << getSteps().size()
                         << " and " << y.size();
  for (auto [axis, in, out, offset, step] :
       llvm::enumerate(x, y, getOffsets(), getSteps())) {
    if (ShapedType::isDynamic(in) || ShapedType::isDynamic(out)) {
      if (in != out || offset != 0 || step != 1)
        return emitOpError("expected the open batch to be taken whole");
    } else if (offset < 0 || offset >= in || step < 1 || step > kMaxExtent ||
               offset + (out - 1) * step >= in) {
      return emitOpError() << "expected a slice within the " << in
                           << " positions of axis " << axis << " but got "
                           << out << " from " << offset << " in steps of "
                           << step;
    }
  }
  return success();
}

OpFoldResult SliceOp::fold(FoldAdaptor) {
  return getX().getType() == getType() ? getX() : OpFoldResult();
}

//===----------------------------------------------------------------------===//
// Strides
//===----------------------------------------------------------------------===//

bool dnn::isInvertibleView(Operation *op) {
  return isa_and_present<TransposeOp, ReshapeOp>(op);
}

static std::optional<SmallVector<int64_t>>
reshapeStrides(Value from, ArrayRef<int64_t> strides, Value to,
               int64_t maxBatch) {
  // The source as runs of evenly spaced elements, outermost first.
  struct Run {
    int64_t extent, stride;
  };
  SmallVector<Run> runs;
  for (auto [extent, stride] :
       llvm::zip_equal(withBatch(shapeOf(from), maxBatch), strides)) {
    if (extent == 1)
      continue;
    if (!runs.empty() && runs.back().stride == stride * extent)
      runs.back() = {runs.back().extent * extent, stride};
    else
      runs.push_back({extent, stride});
  }

  SmallVector<int64_t> shape = withBatch(shapeOf(to), maxBatch);
  SmallVector<int64_t> result(shape.size());
  Run run = {1, 1};
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (run.extent == 1 && shape[axis] != 1)
      run = runs.pop_back_val();
    if (run.extent % shape[axis])
      return std::nullopt;
    result[axis] = std::min(run.stride, kMaxElements);
    run = {run.extent / shape[axis], run.stride * shape[axis]};
  }
  return result;
}

std::optional<SmallVector<int64_t>> dnn::stridesAfter(Operation *view,
                                                      ArrayRef<int64_t> strides,
                                                      int64_t maxBatch) {
  Value x = view->getOperand(0), y = view->getResult(0);
  if (isa<ReshapeOp>(view))
    return reshapeStrides(x, strides, y, maxBatch);
  if (auto transpose = dyn_cast<TransposeOp>(view))
    return permute(strides, transpose.getPermutation());
  SmallVector<int64_t> result(shapeOf(y).size(), 0);
  if (auto broadcast = dyn_cast<BroadcastOp>(view)) {
    for (auto [axis, dim] : llvm::enumerate(broadcast.getDims()))
      if (shapeOf(x)[axis] == shapeOf(y)[dim])
        result[dim] = strides[axis];
    return result;
  }
  for (auto [axis, step] : llvm::enumerate(cast<SliceOp>(view).getSteps()))
    result[axis] = strides[axis] * (shapeOf(y)[axis] == 1 ? 1 : step);
  return result;
}

std::optional<SmallVector<int64_t>>
dnn::stridesBefore(Operation *view, ArrayRef<int64_t> strides,
                   int64_t maxBatch) {
  if (auto reshape = dyn_cast<ReshapeOp>(view))
    return reshapeStrides(reshape.getY(), strides, reshape.getX(), maxBatch);
  SmallVector<int64_t> result(strides.size());
  for (auto [axis, stride] :
       llvm::zip_equal(cast<TransposeOp>(view).getPermutation(), strides))
    result[axis] = stride;
  return result;
}

int64_t dnn::offsetOf(Operation *view, ArrayRef<int64_t> strides) {
  int64_t offset = 0;
  if (auto slice = dyn_cast<SliceOp>(view))
    for (auto [start, stride] : llvm::zip_equal(slice.getOffsets(), strides))
      offset += start * stride;
  return offset;
}

bool dnn::sameStrides(ArrayRef<int64_t> shape, ArrayRef<int64_t> a,
                      ArrayRef<int64_t> b) {
  for (auto [axis, extent] : llvm::enumerate(shape))
    if (extent != 1 && a[axis] != b[axis])
      return false;
  return true;
}

Value dnn::getViewSource(Value value) {
  while (value.getDefiningOp() && isViewOp(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}
