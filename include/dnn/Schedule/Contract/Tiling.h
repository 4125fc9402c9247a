// Cuts a contraction into tiles, and maps a tile's positions back to its loops.

#ifndef DNN_SCHEDULE_CONTRACT_TILING_H
#define DNN_SCHEDULE_CONTRACT_TILING_H

#include "dnn/Schedule/Contract/Patch.h"

namespace dnn::contract {

/// Loops laid end to end, row-major, as one axis of the matrix product. The
/// last `paddedLoops` together are rounded up to a multiple of `padding`, so
/// that vectors or tiles do not straddle them. Or else the last loop is
/// followed by a `gap`, for the padding of a patch.
struct Axis {
  Loops loops;
  int padding = 1, paddedLoops = 0, gap = 0;

  Index size(ArrayRef<Index> extents) const;
  /// Sets the loops of `point`; the predicate is false in padding and overrun.
  Predicate locate(const Index &position, ArrayRef<Index> extents,
                   LoopPoint &point) const;
};

struct Tiling {
  const Contraction *contraction = nullptr;
  Axis axes[2], axisK;
  int tile[2] = {}, tileK = 0;
  /// Workgroups that share the loading of neighbouring tiles, along each side.
  int cluster[2] = {1, 1};
  int splits = 1;
  /// Tiles are walked down bands of this many rows; 0 chooses.
  int band = 0;
  /// Whether each die gets a contiguous range of tiles.
  bool byDie = false;
  /// All workgroups, if they share the tiles by stream-K; else 0.
  int streamWorkgroups = 0;
  /// Its taps are part of no axis.
  std::optional<Patch> patch;

  /// Those that one step sums.
  int taps() const { return patch && !patch->isSummed ? patch->taps() : 1; }
  /// Those for each of which a tile has its columns.
  int columnTaps() const {
    return patch && patch->isSummed ? patch->taps() : 1;
  }
  bool isPatch(Side side) const { return patch && patch->side == side; }
  /// A step copies so many tiles of an operand, with so many rows.
  int copiesOf(Side side) const { return isPatch(side) ? 1 : taps(); }
  int rowsOf(Side side) const {
    return isPatch(side) && !patch->isSummed ? patch->rows : tile[side];
  }
  int depthOf(Side side) const {
    return isPatch(side) && patch->isSummed ? patch->rows : tileK;
  }
  int clusterSize() const { return cluster[M] * cluster[N]; }
  /// Whether steps never span a loop that some batch point shortens.
  bool canTrim() const;
  /// Whether it multiplies points outside the op's domain, so that sums may
  /// need repair.
  bool leavesDomain() const;
  /// Tiles along one side, counted in clusters.
  Index tilesAlong(Side side, ArrayRef<Index> extents) const;
  /// Clusters of tiles in all.
  Index tileCount(ArrayRef<Index> extents) const;
  /// The parts that the sum is split into.
  Index splitCount(ArrayRef<Index> extents) const;
  /// The most steps of the whole sum, at any size.
  int64_t mostSteps() const;
  LoopPoint typicalExtents() const;
};

/// One tile, symbolically.
class Tile {
public:
  /// Tile `rank` of cluster `number`. `period` is how far apart the clusters of
  /// one persistent workgroup are.
  Tile(const Tiling &tiling, IndexContext &context, ArrayRef<Index> extents,
       Index number, const Index &rank = 0, int64_t period = 0);
  /// Any tile, for analyses.
  Tile(const Tiling &tiling, IndexContext &context);

  Predicate locate(Side side, const Index &position, LoopPoint &point) const;
  /// For a row of an operand's tile in LDS; false if it is to hold zeros.
  Predicate locateCopied(Side side, const Index &row, LoopPoint &point) const;
  Predicate locateK(const Index &step, const Index &position,
                    LoopPoint &point) const;
  Access accessAt(kernel::ViewAttr view, const LoopPoint &point) const {
    return access(view, point, context);
  }
  /// One past the last element that a view may touch.
  Index limitOf(kernel::ViewAttr view) const {
    return context.size(view.getSpan());
  }

  const Tiling &tiling;
  IndexContext &context;
  LoopPoint extents;
  /// The batch and part loops, with zeros for the others.
  LoopPoint base;
  Index origin[2];
  /// This tile sums `steps` steps from `firstStep` on; none is beyond
  /// `lastStep`, and all are below `endStep`.
  Index firstStep, steps, endStep;
  int64_t lastStep = 0;
  /// What the steps share, to be computed outside their loop.
  ArrayRef<Index> getInvariants() const { return outerReciprocals; }

private:
  void countSteps();

  /// With trimming: steps for each point of the outer summed loops, and for
  /// each of those loops the points within it and 2^16 over that.
  int64_t innerSteps = 0;
  SmallVector<Index> outerStrides, outerReciprocals;
};

} // namespace dnn::contract

#endif // DNN_SCHEDULE_CONTRACT_TILING_H
