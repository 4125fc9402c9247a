// Makes the project's dialects and passes known to MLIR.

#ifndef DNN_REGISTRATION_H
#define DNN_REGISTRATION_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace dnn {

/// Every dialect that the pipeline reads or writes.
void registerDialects(mlir::DialectRegistry &registry);

/// Every pass of the pipeline, under its flag.
void registerPasses();

} // namespace dnn

#endif // DNN_REGISTRATION_H
