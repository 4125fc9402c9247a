// Cuts a contraction into tiles, and maps a tile's positions back to its loops.

#ifndef DNN_LIB_CONTRACT_TILING_H
#define DNN_LIB_CONTRACT_TILING_H

#include "Contraction.h"

namespace dnn::contract {

using Point = SmallVector<Index, 12>;

/// Loops laid end to end, row-major, as one axis of the matrix product. The
/// last `paddedLoops` together are rounded up to a multiple of `padding`, so
/// that vectors or tiles do not straddle them.
struct Axis {
  Loops loops;
  int padding = 1, paddedLoops = 0;

  Index size(ArrayRef<Index> extents) const;
  /// Sets the loops of `point`; the predicate is false in padding and overrun.
  Predicate locate(const Index &position, ArrayRef<Index> extents,
                   Point &point) const;
};

struct Tiling {
  const Contraction *contraction = nullptr;
  Axis axes[2], depthAxis;
  int tile[2] = {}, depth = 0;
  /// Workgroups that share the loading of neighbouring tiles, along each side.
  int cluster[2] = {1, 1};
  int splits = 1;
  /// Tiles are walked down bands of this many rows; 0 chooses.
  int band = 0;
  /// Whether each die gets a contiguous range of tiles.
  bool byDie = false;

  int clusterSize() const { return cluster[Rows] * cluster[Columns]; }
  /// Whether steps never span a loop that some batch point shortens.
  bool canTrim() const;
  /// Tiles along one side, counted in clusters.
  Index tilesAlong(Side side, ArrayRef<Index> extents) const;
  /// Clusters of tiles in all.
  Index tileCount(ArrayRef<Index> extents) const;
  /// The extents with the largest batch.
  Point maxExtents() const;
};

/// One tile, symbolically.
class Tile {
public:
  /// Tile `rank` of cluster `number`. `period` is how far apart the clusters of
  /// one persistent workgroup are.
  Tile(const Tiling &tiling, ArrayRef<Index> extents, Index number,
       const Index &rank = 0, int64_t period = 0);
  /// Any tile, for analyses.
  Tile(const Tiling &tiling, IndexContext &context);

  /// Computes what the steps share, outside their loop.
  void prepare(KernelBuilder &b);

  Predicate locate(Side side, const Index &position, Point &point) const;
  Predicate locateDepth(const Index &step, const Index &position,
                        Point &point) const;
  /// What a view addresses; its bounds alone know only the largest batch.
  Access accessAt(kernel::ViewAttr view, const Point &point) const;
  /// One past the last element that a view may touch with this launch's batch.
  Index limitOf(kernel::ViewAttr view) const;

  const Tiling &tiling;
  Point extents;
  /// The batch and part loops, with zeros for the others.
  Point base;
  Index origin[2];
  /// This tile sums `steps` steps from `firstStep` on; none is beyond
  /// `lastStep`.
  Index firstStep, steps;
  int64_t lastStep = 0;

private:
  void countSteps();

  /// With trimming: steps for each point of the outer summed loops, and for
  /// each of those loops the points within it and 2^16 over that.
  int64_t innerSteps = 0;
  SmallVector<Index> outerStrides, outerReciprocals;
};

} // namespace dnn::contract

#endif // DNN_LIB_CONTRACT_TILING_H
