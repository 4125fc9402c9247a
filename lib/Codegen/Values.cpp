// Types, constants and vectors inside a kernel.

#include "BuilderState.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace dnn;

Type dnn::storageType(Type element) {
  if (isFp8(element) || element.isInteger())
    return IntegerType::get(element.getContext(),
                            element.getIntOrFloatBitWidth());
  return element;
}

int dnn::widthOf(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.getNumElements() : 1;
}

int dnn::bytesOf(Type type) {
  return widthOf(type) *
         llvm::divideCeil(getElementTypeOrSelf(type).getIntOrFloatBitWidth(),
                          8);
}

Type dnn::vectorOf(Type element, int width) {
  return width == 1 ? element : VectorType::get({width}, element);
}

static TypedAttr splat(Type type, TypedAttr scalar) {
  if (auto vector = dyn_cast<VectorType>(type))
    return DenseElementsAttr::get(vector, scalar);
  return scalar;
}

Value KernelBuilder::integer(Type type, int64_t value) {
  Type element = getElementTypeOrSelf(type);
  TypedAttr attribute = splat(
      type, IntegerAttr::get(element, APInt(64, value).sextOrTrunc(
                                          element.getIntOrFloatBitWidth())));
  Value &known = state->constants[attribute];
  if (!known)
    known = atEntry([&] { return make<arith::ConstantOp>(attribute); });
  return known;
}

Value KernelBuilder::constant(Type type, double value) {
  Type element = getElementTypeOrSelf(type);
  if (element.isInteger())
    return integer(type, int64_t(value));
  return make<arith::ConstantOp>(splat(type, FloatAttr::get(element, value)));
}

Value KernelBuilder::select(Value condition, Value ifTrue, Value ifFalse) {
  return make<arith::SelectOp>(condition, ifTrue, ifFalse);
}

Value KernelBuilder::bitcast(Value value, Type type) {
  Operation *source = value.getDefiningOp();
  if (source && source->getName().getStringRef() == "llvm.bitcast")
    value = source->getOperand(0);
  return value.getType() == type ? value : make("llvm.bitcast", type, value);
}

Value KernelBuilder::slice(Value vector, int first, int width) {
  if (width == widthOf(vector.getType()))
    return vector;
  Type type = vectorOf(getElementTypeOrSelf(vector), width);
  Operation *source = vector.getDefiningOp();
  if (source && source->getName().getStringRef() == "vector.from_elements")
    return concat(source->getOperands().slice(first, width));
  if (width == 1)
    return make("vector.extract", type, vector,
                {{"static_position", ops.getDenseI64ArrayAttr(first)}});
  auto mask = llvm::to_vector(llvm::seq<int64_t>(first, first + width));
  return make("vector.shuffle", type, {vector, vector},
              {{"mask", ops.getDenseI64ArrayAttr(mask)}});
}

Value KernelBuilder::concat(ValueRange parts) {
  if (parts.size() == 1)
    return parts.front();
  Values elements;
  for (Value part : parts)
    for (int i = 0; i < widthOf(part.getType()); ++i)
      elements.push_back(slice(part, i));
  return make("vector.from_elements",
              vectorOf(elements.front().getType(), elements.size()), elements);
}
