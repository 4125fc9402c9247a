// What a kernel op's scalar code costs, for the cost models.

#ifndef DNN_LIB_SCHEDULE_INSTRUCTIONS_H
#define DNN_LIB_SCHEDULE_INSTRUCTIONS_H

#include "dnn/Dialect/Kernel/IR/KernelOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace dnn {

/// Counts the ops that are more than a change of type.
inline double countInstructions(Region &region) {
  double count = 0;
  for (Operation &op : region.getOps()) {
    if (isa<arith::DivFOp>(op) || (isa<math::MathDialect>(op.getDialect()) &&
                                   !isa<math::AbsFOp, math::AbsIOp>(op)))
      count += 10;
    else if (op.getNumOperands() > 1 && op.getNumResults())
      count += 1;
  }
  return count;
}

} // namespace dnn

#endif // DNN_LIB_SCHEDULE_INSTRUCTIONS_H
