// Recognises a transposing copy, and shapes its tile.

#include "dnn/Schedule/Reduce/Exchange.h"

#include <cmath>
#include <numeric>

using namespace dnn;
using namespace dnn::reduce;

std::optional<Exchange> Exchange::find(const Nest &nest) {
  if (nest.op.getCombiner() || nest.operands.size() != 2 ||
      nest.inputCount != 1 || nest.epilogueIndices.getNumResults())
    return std::nullopt;
  const Nest::Operand &input = nest.operands[0], &output = nest.operands[1];
  Exchange exchange{.rowLoops = nest.mainLoops,
                    .width = kVectorBytes / input.elementBytes};
  auto *column = llvm::find_if(exchange.rowLoops, [&](unsigned loop) {
    return output.stride(loop) == 1;
  });
  if (column == exchange.rowLoops.end() || exchange.rowLoops.size() < 2 ||
      nest.extents[*column] < 2 * exchange.width ||
      input.stride(*column) < exchange.width)
    return std::nullopt;
  exchange.columnLoop = *column;
  exchange.rowLoops.erase(column);
  llvm::stable_sort(exchange.rowLoops, [&](unsigned a, unsigned b) {
    return input.stride(a) > input.stride(b);
  });
  unsigned inner = exchange.rowLoops.back();
  if (input.stride(inner) < 1 || input.stride(inner) > 4)
    return std::nullopt;

  exchange.height =
      std::gcd(nest.sizes[inner].content(), std::min(exchange.width, 4));
  exchange.chunks =
      std::min<int>(llvm::PowerOf2Ceil(llvm::divideCeil(
                        nest.extents[exchange.columnLoop], exchange.width)),
                    8);
  return exchange;
}

ReduceConfig Exchange::getConfig() const {
  return {.threads = kThreads, .stage = 1, .tile0 = height, .tile1 = width};
}

double Exchange::estimateTime(const Nest &nest, const Target &target) const {
  constexpr double kLatency = 1.1;
  double bytes = nest.operands[0].bytes() + nest.operands[1].bytes();
  int64_t columns = nest.extents[columnLoop];
  // Lanes beyond the columns are idle, and odd columns are stored one by one.
  double waste =
      std::sqrt(double(llvm::alignTo(columns, chunks * width)) / columns) *
      (nest.sizes[columnLoop].isMultipleOf(width) ? 1 : 2);
  double moving = waste * bytes / (target.memoryTBps * 1e6);
  // std::hypot would need a newer glibc than the wheel may ask for.
  return 0.25 + std::sqrt(kLatency * kLatency + moving * moving);
}
