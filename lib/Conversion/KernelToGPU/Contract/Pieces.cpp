// Cuts f32 values into bf16 pieces.

#include "Pieces.h"

#include <cfloat>

using namespace dnn;
using namespace dnn::contract;

std::optional<Contraction> contract::inPieces(Contraction c) {
  // The error of a shorter sum could exceed what its length allows.
  constexpr int64_t kShortestSum = 64;
  if (c.multiplier.lhs != InputType::F32 || c.target.flushesSubnormals ||
      !c.factors[Rows].type.isF32() || !c.factors[Columns].type.isF32() ||
      c.volume(c.depthOrders.front()) < kShortestSum)
    return std::nullopt;
  const auto *multiplier =
      llvm::find_if(c.target.multipliers, [](const Multiplier &m) {
        return m.lhs == InputType::BF16;
      });
  if (multiplier == c.target.multipliers.end())
    return std::nullopt;
  c.multiplier = *multiplier;
  c.pieces = kPieces;
  c.products = std::size(kPieceProducts);
  for (Factor &factor : c.factors)
    factor.stagedType = BFloat16Type::get(c.op.getContext());
  return c;
}

Values contract::cutIntoPieces(KernelBuilder &b, Value whole) {
  Type floats = whole.getType();
  int width = widthOf(floats);
  Type words = vectorOf(b.ops.getI32Type(), width);
  auto truncated = [&](Value value) {
    return b.bitcast(
        b.make("arith.andi", words,
               {b.bitcast(value, words), b.integer(words, 0xffff0000)}),
        floats);
  };
  auto less = [&](Value x, Value y) {
    return b.make("arith.subf", floats, {x, y});
  };

  // An infinity or a NaN goes to the last piece alone, which meets only the
  // other factor's first. That is zero only if the factor is, and truncation
  // gives all pieces one sign, so the product is what IEEE 754 says.
  Value finite = b.make(
      "arith.minnumf", floats,
      {b.make("arith.maxnumf", floats, {whole, b.constant(floats, -FLT_MAX)}),
       b.constant(floats, FLT_MAX)});
  Value first = truncated(finite), rest = less(finite, first);
  Value last = less(less(whole, first), truncated(rest));

  Values pieces;
  for (Value piece : {finite, rest, last}) {
    Value halves = b.bitcast(piece, vectorOf(b.ops.getBF16Type(), 2 * width));
    Values upper;
    for (int i = 0; i < width; ++i)
      upper.push_back(b.slice(halves, 2 * i + 1));
    pieces.push_back(b.concat(upper));
  }
  return pieces;
}
