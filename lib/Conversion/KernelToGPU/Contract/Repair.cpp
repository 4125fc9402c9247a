// Sums one element of a tile from global memory, over the op's domain alone.

#include "Repair.h"
#include "../Builder/NonFinite.h"

#include <set>

using namespace dnn;
using namespace dnn::contract;

/// `point` has all loops but the summed ones.
static Value exactSum(KernelBuilder &b, const Tile &tile, LoopPoint point) {
  const Contraction &c = *tile.tiling.contraction;
  Type f32 = c.accumulator;
  int k = tile.tiling.tileK, taps = tile.tiling.taps();
  return sumTerms(b, tile.steps * k * taps, [&](const Index &term) {
    if (tile.tiling.patch && !tile.tiling.patch->isSummed)
      tile.tiling.patch->locateTap(term % taps, point);
    Index number = term / taps;
    Predicate counts =
        tile.locateK(tile.firstStep + number / k, number % k, point);
    if (kernel::ViewAttr domain = c.op.getDomainAttr())
      counts &= tile.accessAt(domain, point).valid;
    Values operands;
    for (const Operand &operand : c.operands) {
      Access at = tile.accessAt(operand.view, point);
      Value element =
          b.load(b.bind(operand.buffer), at.offset, 1, at.valid & counts);
      operands.push_back(b.convert(element, operand.type, f32));
    }
    return b.make<arith::MulFOp>(operands[0], operands[1]);
  });
}

Values contract::chooseProbes(ValueRange sums, SumPosition position) {
  std::set<Index> rows, columns;
  Values probes;
  for (auto [number, sum] : llvm::enumerate(sums)) {
    auto [row, column] = position(number);
    bool newRow = rows.insert(row).second;
    if (columns.insert(column).second || newRow)
      probes.push_back(sum);
  }
  return probes;
}

Values contract::repairSums(KernelBuilder &b, const Tile &tile, ValueRange sums,
                            SumPosition position) {
  if (!tile.tiling.leavesDomain())
    return sums;
  return repairNans(
      b, sums, chooseProbes(sums, position), [&](const Index &number) {
        auto [row, column] = position(number);
        LoopPoint point = tile.base;
        Predicate stored = tile.locate(M, row, point);
        stored &= tile.locate(N, column, point);
        return b
            .ifElse(
                b.condition(stored),
                [&] { return Values{exactSum(b, tile, point)}; },
                [&] { return Values{b.zero(b.ops.getF32Type())}; })
            .front();
      });
}
