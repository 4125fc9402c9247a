// The IR of a job.

#ifndef DNN_DRIVER_MODULE_H
#define DNN_DRIVER_MODULE_H

#include "dnn/Driver/Inputs.h"
#include "dnn/Target/Target.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace dnn::driver {

/// A single-threaded context with all that compiling needs. Threads use one
/// each.
std::unique_ptr<MLIRContext> createContext();

/// A verified module whose only op is the job's function, without calls. The
/// target decides the flavour of a driver line's fp8.
llvm::Expected<OwningOpRef<ModuleOp>>
buildModule(const Job &job, const Target &target, MLIRContext &context);

inline Operation *getFunction(ModuleOp module) {
  return &module.getBody()->front();
}

} // namespace dnn::driver

#endif // DNN_DRIVER_MODULE_H
