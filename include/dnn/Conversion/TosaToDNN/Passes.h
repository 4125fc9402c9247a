// The pass that reads TOSA.

#ifndef DNN_CONVERSION_TOSATODNN_PASSES_H
#define DNN_CONVERSION_TOSATODNN_PASSES_H

#include "mlir/Pass/Pass.h"

namespace dnn {

/// The dialects of the pass's input.
void registerTosaDialects(mlir::DialectRegistry &registry);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dnn/Conversion/TosaToDNN/Passes.h.inc"

} // namespace dnn

#endif // DNN_CONVERSION_TOSATODNN_PASSES_H
