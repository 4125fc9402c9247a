// Writes an imported problem as a function of the dnn dialect.

#ifndef DNN_IMPORT_BUILDMODULE_H
#define DNN_IMPORT_BUILDMODULE_H

#include "dnn/Import/Problem.h"
#include "dnn/Target/Target.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace dnn::miopen {

/// A module with one function, named by getEntryName, whose arguments and
/// results are getOperands(problem). `problem` is valid. Without a flavour of
/// fp8, the OCP types are used.
mlir::OwningOpRef<mlir::ModuleOp>
buildModule(const Problem &problem, Fp8Flavour fp8, mlir::MLIRContext &context);

} // namespace dnn::miopen

#endif // DNN_IMPORT_BUILDMODULE_H
