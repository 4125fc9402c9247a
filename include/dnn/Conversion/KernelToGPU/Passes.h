// Declares `kernel-split` and `convert-kernel-to-gpu`.

#ifndef DNN_CONVERSION_KERNELTOGPU_PASSES_H
#define DNN_CONVERSION_KERNELTOGPU_PASSES_H

#include "mlir/Pass/Pass.h"

namespace dnn {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dnn/Conversion/KernelToGPU/Passes.h.inc"

} // namespace dnn

#endif // DNN_CONVERSION_KERNELTOGPU_PASSES_H
