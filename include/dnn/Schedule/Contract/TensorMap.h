// Recognises the views that Hopper's tensor memory accelerator can copy.

#ifndef DNN_SCHEDULE_CONTRACT_TENSORMAP_H
#define DNN_SCHEDULE_CONTRACT_TENSORMAP_H

#include "dnn/Schedule/Contract/Tiling.h"

namespace dnn::contract {

/// One of the two axes of a box.
struct BoxAxis {
  const Axis &axis;
  /// The box's extent; boxes start at its multiples.
  int length;
  /// Whether positions beyond the axis must be out of the tensor's bounds: a
  /// summed axis must read zeros there, and a store must write nothing.
  bool strict;
  /// Whether the last tile reaches beyond the axis.
  bool overruns;
  /// For a patch: how far before its first pixel a box starts.
  std::optional<int> lead = std::nullopt;
};

struct TensorMap {
  /// The map that copies boxes of `lines` by `inner`, where `inner` is
  /// contiguous.
  static std::optional<TensorMap> find(const Contraction &c,
                                       kernel::ViewAttr view, int elementBytes,
                                       const BoxAxis &inner,
                                       const BoxAxis &lines, bool allowIm2col);

  /// Where the box that starts at `point` lies.
  struct Position {
    SmallVector<Index> coordinates, windowOffsets;
  };
  Position locate(const LoopPoint &point, IndexContext &context) const;

  struct Dimension {
    AffineExpr coordinate;
    Size size, stride;
    int box = 1;
    /// Im2col: the loop that walks it, by `step`, and the range of what the
    /// other loops add.
    std::optional<unsigned> loop;
    int64_t step = 1, lower = 0, highest = 0;
    Size upper;
  };
  /// Innermost first.
  SmallVector<Dimension> dimensions;
  /// Those of the coordinates.
  Sizes symbols;
  Size offset;
  int swizzleBytes = 0, lineCount = 0;
  bool im2col = false;
};

} // namespace dnn::contract

#endif // DNN_SCHEDULE_CONTRACT_TENSORMAP_H
