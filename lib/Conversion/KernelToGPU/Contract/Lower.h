// The two kernels of a kernel.contract, and what they share.

#ifndef DNN_LIB_CONTRACT_LOWER_H
#define DNN_LIB_CONTRACT_LOWER_H

#include "../Builder/KernelBuilder.h"
#include "dnn/Schedule/Contract/Schedule.h"

namespace dnn::contract {

/// Workgroups in which all waves both fetch and multiply: one for each tile,
/// unless they share the tiles by stream-K.
void buildWaveKernel(KernelBuilder &b, const Schedule &schedule);
/// Persistent workgroups, with warpgroups that either fetch or multiply.
void buildWarpgroupKernel(KernelBuilder &b, const Schedule &schedule);

/// The loops' extents in this launch.
inline LoopPoint extentsOf(KernelBuilder &b, const Contraction &c) {
  return b.context().sizes(c.sizes);
}

inline void hoistInvariants(KernelBuilder &b, const Tile &tile) {
  for (const Index &invariant : tile.getInvariants())
    b.i32(invariant);
}

/// A step as one variable: its range is tighter than that of its parts.
inline Index stepOf(KernelBuilder &b, const Tile &tile, const Index &count,
                    int beyond = 0) {
  Index step = tile.firstStep + count;
  if (!beyond && !step.isConstant() && !tile.endStep.isConstant())
    return b.indexBelow(step, tile.endStep, true);
  if (step.isConstant() ||
      (tile.firstStep == 0 && step.max() <= tile.lastStep + beyond))
    return step;
  return b.index(b.i32(step), 0, tile.lastStep + beyond, true);
}

} // namespace dnn::contract

#endif // DNN_LIB_CONTRACT_LOWER_H
