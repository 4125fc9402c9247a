// Moves a warp's wgmma results to global memory in whole rows.

#ifndef DNN_LIB_CONTRACT_STAGEDOUTPUT_H
#define DNN_LIB_CONTRACT_STAGEDOUTPUT_H

#include "Epilogue.h"
#include "Hopper.h"

namespace dnn::contract {

/// wgmma leaves a lane two columns of every eight, which would store poorly. So
/// each warp passes its 16 rows through shared memory of its own, a chunk of at
/// most 128 bytes of columns at a time, and needs no other warp for it. From
/// there the copy engine stores the chunk if it can, or else the lanes do.
class StagedOutput {
public:
  StagedOutput(KernelBuilder &b, const Plan &plan);

  /// The tensor map of the output, if the copy engine stores it.
  Value outputMap() const { return handle; }
  /// Before a tile's products, of which this warpgroup has those from `row` and
  /// `column` on: starts loading what the epilogue needs first.
  void begin(const Tile &tile, const Index &row, const Index &column);
  /// `buffers` is this warp's part of shared memory and `turn` counts its
  /// chunks. Gives the next turn.
  Index write(const Tile &tile, ValueRange sums, const Index &buffers,
              Index turn);
  /// Shared memory must outlive the copy engine's reads.
  void finish();

private:
  void stage(ArrayRef<Fragment> fragments, const Index &buffer);
  void storeByLanes(const Index &row, const Index &column, const Index &buffer);
  /// Where this lane's fragments of the `number`-th chunk lie, in wgmma's
  /// order.
  SmallVector<Fragment> fragmentsOf(int number) const;
  void prefetch(int number);

  KernelBuilder &b;
  Hopper hopper;
  const Plan &plan;
  /// Whether the epilogue runs before staging, which then moves the output's
  /// type.
  bool early;
  /// Whether rows continue a lane's two columns in memory, so staging cannot
  /// help.
  bool unstaged;
  Type type;
  int columns;
  TileLayout layout;
  std::optional<TensorMap> map;
  Value handle;

  /// For the current tile: this warp's first row and column.
  Index firstRow, firstColumn;
  std::optional<Epilogue> epilogue;
};

} // namespace dnn::contract

#endif // DNN_LIB_CONTRACT_STAGEDOUTPUT_H
