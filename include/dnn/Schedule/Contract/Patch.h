// An image's tile with a halo, which serves several taps from one copy in LDS.

#ifndef DNN_SCHEDULE_CONTRACT_PATCH_H
#define DNN_SCHEDULE_CONTRACT_PATCH_H

#include "dnn/Schedule/Contract/Contraction.h"

namespace dnn::contract {

struct Axis;
using LoopPoint = SmallVector<Index, 12>;

SmallVector<Slide, 3> findSlides(const Contraction &c);

/// A tile's pixels are consecutive in the flattened image, so a tap moves all
/// of them by one distance. For rows of 4 pixels, a filter of 3 taps along them
/// and a tile of the pixels 6 to 9, the patch is
///
///     row in LDS    0  1  2  3  4  5  6 ...
///     pixel         5  6  7  8  9 10  zeros
///
/// and the taps read it from the rows 0, 1 and 2 on. Pixel 8 begins a row of
/// the image, so its first tap is padding and not pixel 7: that lane reads
/// zeros. The patch itself holds no padding, so it is copied in the vectors of
/// a 1x1 convolution, and the width may be dynamic.
///
/// wgmma has no address for each lane. There, a `gap` after each row of the
/// image makes room for the padding, and its results are dropped:
///
///     row in LDS    0  1  2  3  4  5  6
///     pixel         5  6  7  -  8  9 10
///
/// A step sums `tile_k` channels for each of these taps. The filter has a tile
/// for each.
///
/// In a weight gradient the patch's rows are values of K, and a tile has
/// `tile_n` columns for each tap. Their panels overlap in LDS, so that one
/// wgmma takes them all.
struct Patch {
  /// So many that a lane can stay on its banks.
  static constexpr int kZeroRows = 8;

  /// Over the innermost `f.patch` slides. `pixels` is their axis.
  static llvm::Expected<Patch>
  create(const Contraction &c, const ContractConfig &f, const Axis &pixels);

  int taps() const { return starts.size(); }
  bool hasTap(unsigned loop) const;
  /// Sets the taps' loops.
  void locateTap(const Index &tap, LoopPoint &point) const;
  /// Makes a point read the pixel that its loops name.
  void centre(LoopPoint &point) const;
  /// Whether the tap of a point meets the image and not its padding.
  Predicate meetsImage(const LoopPoint &point, ArrayRef<Index> extents) const;

  Side side;
  /// Whether its pixels are summed, as in a weight gradient.
  bool isSummed;
  ArrayRef<Slide> slides;
  /// The number of taps of each slide.
  SmallVector<int64_t, 3> lengths;
  /// For each tap, the row that the tile's first pixel reads.
  SmallVector<int, 9> starts;
  /// The row of that pixel itself, the first row of zeros, and all rows.
  int lead = 0, zeroRow = 0, rows = 0;
  int gap = 0;
};

} // namespace dnn::contract

#endif // DNN_SCHEDULE_CONTRACT_PATCH_H
