// The pass that reads linalg.

#ifndef DNN_CONVERSION_LINALGTODNN_PASSES_H
#define DNN_CONVERSION_LINALGTODNN_PASSES_H

#include "mlir/Pass/Pass.h"

namespace dnn {

/// The dialects of the pass's input.
void registerLinalgDialects(mlir::DialectRegistry &registry);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dnn/Conversion/LinalgToDNN/Passes.h.inc"

} // namespace dnn

#endif // DNN_CONVERSION_LINALGTODNN_PASSES_H
