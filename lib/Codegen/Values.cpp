// Constants, vectors and numeric conversions inside a kernel.

#include "BuilderState.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/SetVector.h"

#include <cmath>

using namespace dnn;

static bool isFp8(Type type) {
  return isa<FloatType>(type) && type.getIntOrFloatBitWidth() == 8;
}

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

namespace {

/// Converts between f32 and any 8-bit float with integer arithmetic, so that
/// every flavour works on every target.
class Fp8Converter {
public:
  Fp8Converter(KernelBuilder &b, Type type, int width)
      : b(b), semantics(cast<FloatType>(type).getFloatSemantics()),
        fraction(APFloat::semanticsPrecision(semantics) - 1),
        bias(1 - APFloat::semanticsMinExponent(semantics)),
        largest(code(APFloat::getLargest(semantics))),
        nan(code(APFloat::getNaN(semantics))),
        overflow(APFloat::semanticsHasInf(semantics) ? largest + 1 : nan),
        words(vectorOf(b.ops.getI32Type(), width)),
        floats(vectorOf(b.ops.getF32Type(), width)) {}

  Value widen(Value bytes) {
    Value bits = b.make<arith::ExtUIOp>(words, bytes);
    Value magnitude = apply<arith::AndIOp>(bits, 0x7f);
    Value value = b.make<arith::MulFOp>(
        b.bitcast(apply<arith::ShLIOp>(magnitude, 23 - fraction), floats),
        b.constant(floats, std::ldexp(1.0, 127 - bias)));
    Value isNan = unsignedZero() ? compare(eq, bits, nan)
                                 : compare(ugt, magnitude, largest);
    value = b.select(isNan, b.constant(floats, NAN), value);
    if (overflow != nan)
      value = b.select(compare(eq, magnitude, overflow),
                       b.constant(floats, INFINITY), value);
    Value sign = apply<arith::ShLIOp>(apply<arith::AndIOp>(bits, 0x80), 24);
    return b.bitcast(b.make<arith::OrIOp>(b.bitcast(value, words), sign),
                     floats);
  }

  Value narrow(Value value) {
    Value bits = b.bitcast(value, words);
    Value magnitude = apply<arith::AndIOp>(bits, 0x7fffffff);
    int dropped = 23 - fraction;

    Value odd =
        apply<arith::AndIOp>(apply<arith::ShRUIOp>(magnitude, dropped), 1);
    Value normal = apply<arith::ShRUIOp>(
        apply<arith::AddIOp>(b.make<arith::AddIOp>(magnitude, odd),
                             (1 << (dropped - 1)) - 1 - ((127 - bias) << 23)),
        dropped);
    // Adding a number whose last place is the smallest subnormal rounds to it.
    int shifter = (127 + 1 - bias + dropped) << 23;
    Value sum =
        b.make<arith::AddFOp>(b.bitcast(magnitude, floats),
                              b.bitcast(b.integer(words, shifter), floats));
    Value subnormal = apply<arith::SubIOp>(b.bitcast(sum, words), shifter);

    Value result = b.select(compare(ugt, magnitude, (128 - bias) << 23), normal,
                            subnormal);
    result = b.select(compare(ugt, result, largest), b.integer(words, overflow),
                      result);
    result = b.select(compare(ugt, magnitude, 0x7f800000),
                      b.integer(words, nan), result);
    Value withSign = b.make<arith::OrIOp>(
        result, apply<arith::AndIOp>(apply<arith::ShRUIOp>(bits, 24), 0x80));
    if (unsignedZero())
      withSign = b.select(compare(eq, result, 0), result, withSign);
    return b.make<arith::TruncIOp>(vectorOf(b.ops.getI8Type(), widthOf(words)),
                                   withSign);
  }

private:
  static constexpr auto eq = arith::CmpIPredicate::eq,
                        ugt = arith::CmpIPredicate::ugt;
  static int code(const APFloat &value) {
    return value.bitcastToAPInt().getZExtValue();
  }
  /// FNUZ: the pattern of -0 is the only NaN.
  bool unsignedZero() const { return nan == 0x80; }
  template <typename Op>
  Value apply(Value value, int64_t operand) {
    return b.make<Op>(value, b.integer(words, operand));
  }
  Value compare(arith::CmpIPredicate predicate, Value value, int64_t operand) {
    return b.make<arith::CmpIOp>(predicate, value, b.integer(words, operand));
  }

  KernelBuilder &b;
  const llvm::fltSemantics &semantics;
  int fraction, bias, largest, nan, overflow;
  Type words, floats;
};

} // namespace

Value KernelBuilder::convert(Value value, Type from, Type to) {
  if (from == to)
    return value;
  int width = widthOf(value.getType());
  Type f32 = ops.getF32Type(), result = vectorOf(storageType(to), width);
  if (isFp8(from))
    return convert(Fp8Converter(*this, from, width).widen(value), f32, to);
  if (isFp8(to))
    return Fp8Converter(*this, to, width).narrow(convert(value, from, f32));

  unsigned fromBits = from.getIntOrFloatBitWidth(),
           toBits = to.getIntOrFloatBitWidth();
  bool isUnsigned = from.isUnsignedInteger() || fromBits == 1;
  if (from.isInteger() && to.isInteger())
    return fromBits == toBits ? value
                              : make(fromBits > toBits ? "arith.trunci"
                                     : isUnsigned      ? "arith.extui"
                                                       : "arith.extsi",
                                     result, value);
  if (from.isInteger())
    return make(isUnsigned ? "arith.uitofp" : "arith.sitofp", result, value);
  if (to.isInteger())
    return make(to.isUnsignedInteger() ? "arith.fptoui" : "arith.fptosi",
                result, make("math.roundeven", value.getType(), value));
  if (fromBits == toBits)
    return convert(convert(value, from, f32), f32, to);
  return make(fromBits > toBits ? "arith.truncf" : "arith.extf", result, value);
}

Values KernelBuilder::inlineRegion(Region &region, ValueRange arguments) {
  IRMapping values;
  values.map(region.getArguments(), arguments);
  // Folding hoists constants out of a form; they are copied with it.
  llvm::SetVector<Operation *> body;
  for (Operation &op : region.front()) {
    for (Value operand : op.getOperands())
      if (operand.getParentRegion() != &region)
        body.insert(operand.getDefiningOp());
    body.insert(&op);
  }
  body.pop_back();
  for (Operation &op : llvm::make_pointee_range(body)) {
    bool touchesFp8 = llvm::any_of(op.getOperandTypes(), isFp8) ||
                      llvm::any_of(op.getResultTypes(), isFp8);
    if (touchesFp8 &&
        isa<arith::ExtFOp, arith::TruncFOp, arith::SIToFPOp>(op)) {
      values.map(op.getResult(0), convert(values.lookup(op.getOperand(0)),
                                          op.getOperand(0).getType(),
                                          op.getResult(0).getType()));
    } else if (auto constant = dyn_cast<arith::ConstantFloatOp>(op);
               constant && touchesFp8) {
      values.map(op.getResult(0),
                 integer(ops.getI8Type(),
                         constant.value().bitcastToAPInt().getZExtValue()));
    } else if (op.getName().getStringRef() ==
               "builtin.unrealized_conversion_cast") {
      // Only changes signedness, which storage types lack.
      values.map(op.getResult(0), values.lookup(op.getOperand(0)));
    } else {
      for (Value result : ops.clone(op, values)->getResults())
        result.setType(storageType(result.getType()));
    }
  }
  return llvm::map_to_vector(region.front().getTerminator()->getOperands(),
                             [&](Value v) { return values.lookup(v); });
}

Values KernelBuilder::mapRegion(Region &region, ValueRange arguments) {
  // A region that only rounds is kept in vectors, which have packed
  // conversions.
  Block &block = region.front();
  Operation *yield = block.getTerminator();
  if (arguments.size() == 1 && yield->getNumOperands() == 1 &&
      block.getOperations().size() <= 2 &&
      (yield->getOperand(0) == block.getArgument(0) ||
       (isa<arith::TruncFOp>(block.front()) &&
        block.front().getOperand(0) == block.getArgument(0))))
    return {convert(arguments.front(), block.getArgument(0).getType(),
                    yield->getOperand(0).getType())};

  SmallVector<Values> results(yield->getNumOperands());
  for (int i = 0; i < widthOf(arguments.front().getType()); ++i) {
    Values elements =
        llvm::map_to_vector(arguments, [&](Value v) { return slice(v, i); });
    for (auto [result, value] :
         llvm::zip(results, inlineRegion(region, elements)))
      result.push_back(value);
  }
  return llvm::map_to_vector(results,
                             [&](const Values &v) { return concat(v); });
}
