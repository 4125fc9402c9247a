// The shares of stream-K, and where their sums lie.

#include "dnn/Schedule/Contract/StreamK.h"
#include "dnn/Support/Error.h"

using namespace dnn;
using namespace dnn::contract;

/// Writing a segment's sums takes about as long as so many steps.
constexpr int kShortestShare = 4;

StreamK::StreamK(const Tiling &tiling, ArrayRef<Index> extents)
    : tiling(tiling), workers(tiling.streamWorkgroups / tiling.clusterSize()),
      rounds(tiling.tileCount(extents) / workers),
      leftovers(tiling.tileCount(extents) % workers),
      steps(ceilDiv(tiling.axisK.size(extents), tiling.tileK)),
      share(maxOf(ceilDiv(leftovers * steps, workers), kShortestShare)) {}

llvm::Error StreamK::check(const Tiling &tiling) {
  const Contraction &c = *tiling.contraction;
  if (!c.trims.empty())
    return makeError("stream_k needs tiles of one length, which stride phases "
                     "are not");
  if (tiling.streamWorkgroups % tiling.clusterSize())
    return makeError("expected stream_k to be whole clusters of {0}, got {1}",
                     tiling.clusterSize(), tiling.streamWorkgroups);
  if (c.op.getSegments() &&
      c.op.getView(c.op->getNumOperands() - 1).getSizes() !=
          ArrayRef<Size>(countElements(tiling)))
    return makeError("the op's segments were sized for another config");
  return llvm::Error::success();
}

Size StreamK::countElements(const Tiling &tiling) {
  IndexContext context(tiling.contraction->facts);
  StreamK streamK(tiling, context.sizes(tiling.contraction->sizes));
  return streamK.offsetOf(streamK.countSlots(), 0, 0, 0, 0).toSize();
}

Index StreamK::countSlots() const {
  return maxOf(ceilDiv(leftovers * steps, share) + leftovers - 1, 1);
}

Index StreamK::offsetOf(const Index &slot, const Index &rank, const Index &tap,
                        const Index &row, const Index &column) const {
  Index part = (slot * tiling.clusterSize() + rank) * tiling.columnTaps() + tap;
  return (part * tiling.tile[M] + row) * tiling.tile[N] + column;
}
