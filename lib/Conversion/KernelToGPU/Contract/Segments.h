// Stream-K in a kernel: a worker's tiles and segments, and the segments' sums.

#ifndef DNN_LIB_CONTRACT_SEGMENTS_H
#define DNN_LIB_CONTRACT_SEGMENTS_H

#include "Epilogue.h"
#include "dnn/Schedule/Contract/StreamK.h"

namespace dnn::contract {

class Segments {
public:
  static constexpr int kJoinThreads = 256;

  Segments(KernelBuilder &b, const Tiling &tiling);

  /// Runs `body` for each whole tile of this workgroup, and then for each of
  /// its segments, as a tile with fewer steps.
  void forEachTile(const Index &workgroup, ValueRange initial,
                   function_ref<Values(const Tile &, ValueRange)> body);
  /// Within that body: whether the tile is a whole one, and else where its sums
  /// go in place of the epilogue.
  Value isWhole() const { return whole; }
  void store(ArrayRef<Fragment> fragments, int tap = 0);

  /// The second launch, which adds up the segments and runs their epilogue.
  void buildJoinKernel();

private:
  Value addSlots(const Index &leftover, const Index &offset, int width);
  Buffer bind() { return b.bind(tiling.contraction->op.getSegments()); }

  KernelBuilder &b;
  const Tiling &tiling;
  LoopPoint extents;
  StreamK streamK;
  Value whole;
  Index slot, rank;
};

} // namespace dnn::contract

#endif // DNN_LIB_CONTRACT_SEGMENTS_H
