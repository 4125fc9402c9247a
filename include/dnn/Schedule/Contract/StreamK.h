// Shares the last round of tiles evenly among all workgroups.

#ifndef DNN_SCHEDULE_CONTRACT_STREAMK_H
#define DNN_SCHEDULE_CONTRACT_STREAMK_H

#include "dnn/Schedule/Contract/Tiling.h"

namespace dnn::contract {

/// Each *worker*, a workgroup or a cluster, sums one whole tile in each round.
/// The steps of the tiles that are left over are laid end to end, and cut into
/// equal shares. For 4 workers and 7 tiles of 8 steps:
///
///     tile       0 1 2 3   4444 44 44 5555 5555 66 66 6666
///     worker     0 1 2 3   0000 00 11 1111 2222 22 33 3333
///     slot                 0       1  2    3    4  5
///
/// A *segment* is the part of a share that lies in one tile. Its sums go to the
/// slot that is numbered by its worker plus its tile among those left over. A
/// second launch adds each tile's slots in order, so no workgroup waits for
/// another, and the bits are the same on every run.
struct StreamK {
  StreamK(const Tiling &tiling, ArrayRef<Index> extents);

  /// Why a tiling cannot be shared among its `streamWorkgroups`.
  static llvm::Error check(const Tiling &tiling);

  /// The first and the last worker of a tile that is left over.
  std::pair<Index, Index> workersOf(const Index &leftover) const {
    return {leftover * steps / share, (leftover * steps + steps - 1) / share};
  }
  Index countSlots() const;
  /// Those of the buffer of slots, at any size.
  static Size countElements(const Tiling &tiling);
  /// In the buffer of slots. A slot has the tiles of a cluster, by rank and
  /// then by column tap, each row-major.
  Index offsetOf(const Index &slot, const Index &rank, const Index &tap,
                 const Index &row, const Index &column) const;

  const Tiling &tiling;
  int64_t workers;
  Index rounds, leftovers;
  /// The steps of a tile, and of a share. The last shares may be shorter.
  Index steps, share;
};

} // namespace dnn::contract

#endif // DNN_SCHEDULE_CONTRACT_STREAMK_H
