// The kernel dialect: views, the two kernel ops and launch plans.

#ifndef DNN_DIALECT_KERNEL_IR_KERNELOPS_H
#define DNN_DIALECT_KERNEL_IR_KERNELOPS_H

#include "dnn/Dialect/Kernel/IR/Config.h"
#include "dnn/Dialect/Size/IR/SizeAttrs.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/AffineMap.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dnn/Dialect/Kernel/IR/KernelDialect.h.inc"
#include "dnn/Dialect/Kernel/IR/KernelEnums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dnn/Dialect/Kernel/IR/KernelAttrs.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dnn/Dialect/Kernel/IR/KernelTypes.h.inc"

namespace dnn::kernel {
MemRefType getBufferType(const Size &elements, Type element);
} // namespace dnn::kernel

#include "dnn/Dialect/Kernel/IR/KernelInterfaces.h.inc"
#define GET_OP_CLASSES
#include "dnn/Dialect/Kernel/IR/KernelOps.h.inc"

namespace dnn::kernel {

// docs/kernel-dialect.md says what these attributes mean.
inline constexpr StringLiteral kTargetAttrName = "kernel.target",
                               kOperandAttrName = "kernel.operand",
                               kWorkspaceAttrName = "kernel.workspace_bytes",
                               kGroupAttrName = "kernel.group",
                               kMaySpillAttrName = "kernel.may_spill",
                               kUncappedAttrName = "kernel.uncapped",
                               kReplacedAttrName = "kernel.replaced";

/// The runtime refuses operands that are aligned to fewer bytes.
inline constexpr int kBufferAlignment = 16;

/// In order.
SmallVector<KernelOp> getKernelOps(Operation *root);

/// Sizes that are not negative wherever `op` runs.
ArrayRef<Size> getFacts(Operation *op);
/// The most elements of one of its buffers that `op` may reach.
int64_t getMostElements(KernelOp op, Value buffer);

/// A constant, or else the symbol of `size`, which is added if it is new.
AffineExpr getSymbolFor(const Size &size, Sizes &symbols, MLIRContext *context);
/// `map` with constants for its symbols.
AffineMap bindSymbols(AffineMap map, ArrayRef<int64_t> values);

} // namespace dnn::kernel

#endif // DNN_DIALECT_KERNEL_IR_KERNELOPS_H
