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
  /// `buffers` is this warp's part of shared memory and `turn` counts its
  /// chunks. `sums` are those of the wgmmas whose first row and column in the
  /// tile are given. Gives the next turn.
  Index write(const Tile &tile, ValueRange sums, const Index &row,
              const Index &column, const Index &buffers, Index turn);
  /// Shared memory must outlive the copy engine's reads.
  void finish();

private:
  void stage(ArrayRef<Fragment> fragments, const Index &buffer);
  void storeByLanes(Epilogue &epilogue, const Index &row, const Index &column,
                    const Index &buffer);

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
};

} // namespace dnn::contract

#endif // DNN_LIB_CONTRACT_STAGEDOUTPUT_H
