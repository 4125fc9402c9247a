// Declares `convert-gpu-to-target-llvm`.

#ifndef DNN_CONVERSION_GPUTOLLVM_PASSES_H
#define DNN_CONVERSION_GPUTOLLVM_PASSES_H

#include "mlir/Pass/Pass.h"

namespace dnn {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dnn/Conversion/GPUToLLVM/Passes.h.inc"

} // namespace dnn

#endif // DNN_CONVERSION_GPUTOLLVM_PASSES_H
