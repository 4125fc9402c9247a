// One wave's share of a tile's product, with inputs read from LDS into
// registers.

#ifndef DNN_LIB_CONTRACT_WAVEPRODUCT_H
#define DNN_LIB_CONTRACT_WAVEPRODUCT_H

#include "Epilogue.h"
#include "Plan.h"

namespace dnn::contract {

/// MFMA, WMMA and plain FMA differ only in which lane holds what.
///
/// An instruction gives each lane neighbouring rows of its result, so the
/// tile's columns are passed as its first input: a lane then holds neighbouring
/// columns, which is the way the output is contiguous. The order of a sum's
/// terms is free, so a lane reads 16 bytes of depth at once and feeds several
/// instructions.
class WaveProduct {
public:
  WaveProduct(KernelBuilder &b, const Plan &plan);

  Values zeros() const;
  /// Adds the product of the tiles in the stage at `stageOffset`.
  Values accumulate(ValueRange sums, const Index &stageOffset) const;
  /// The sums of the `row`-th of rowRepeats().
  SmallVector<Fragment> fragments(ValueRange sums, int row) const;

  int rowRepeats() const { return repeats[Rows]; }
  /// In each step.
  int readCount() const;
  int instructionCount() const;

private:
  /// The row of a side's tile that this lane reads for one repeat.
  Index lineOf(Side side, int repeat) const;
  Value read(Side side, int repeat, int round, const Index &stageOffset) const;
  Value multiply(Value columns, Value rows, Value sum) const;

  KernelBuilder &b;
  const Plan &plan;
  const Multiplier &multiplier;
  Index lane, origin[2];
  int repeats[2], groups, rounds;
  /// Neighbouring columns that one lane holds.
  int run;
};

} // namespace dnn::contract

#endif // DNN_LIB_CONTRACT_WAVEPRODUCT_H
