// The reduce form of the kernel dialect.

#ifndef DNN_DIALECT_KERNEL_REDUCEOP_H
#define DNN_DIALECT_KERNEL_REDUCEOP_H

#include "dnn/Dialect/Kernel/KernelOps.h"

#include "dnn/Dialect/Kernel/ReduceEnums.h.inc"
#define GET_OP_CLASSES
#include "dnn/Dialect/Kernel/ReduceOp.h.inc"

#endif // DNN_DIALECT_KERNEL_REDUCEOP_H
