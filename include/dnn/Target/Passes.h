// Declares `dnn-emit-code`.

#ifndef DNN_TARGET_PASSES_H
#define DNN_TARGET_PASSES_H

#include "mlir/Pass/Pass.h"

namespace dnn {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dnn/Target/Passes.h.inc"

} // namespace dnn

#endif // DNN_TARGET_PASSES_H
