// A launch that copies an operand to the workspace, in another order.

#ifndef DNN_LIB_SCHEDULE_CONTRACT_OPERANDCOPY_H
#define DNN_LIB_SCHEDULE_CONTRACT_OPERANDCOPY_H

#include "dnn/Schedule/Contract/Contraction.h"

namespace dnn::contract {

struct OperandCopy {
  /// Adds the kernel op that copies, whose name ends in `suffix`, and makes
  /// `op` read its result.
  void apply(kernel::ContractOp op, StringRef suffix) const;
  /// The microseconds of a launch that moves so many of the operand's elements
  /// at the memory's full rate.
  double estimateTime(const Contraction &c, double elements) const;

  /// Its place among the op's operands.
  unsigned operand = 0;
  /// How the contraction reads the copy.
  kernel::ViewAttr view;
  /// How the copying kernel op reads the operand. It has a loop for each
  /// coordinate of `view`.
  kernel::ViewAttr source;
};

/// `c` as it is with these copies. It is for analyses only.
Contraction withCopies(const Contraction &c, ArrayRef<OperandCopy> copies);

/// What a further launch adds to an entry, in microseconds.
double estimateLaunchTime(const Target &target);

} // namespace dnn::contract

#endif // DNN_LIB_SCHEDULE_CONTRACT_OPERANDCOPY_H
