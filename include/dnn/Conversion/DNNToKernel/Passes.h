// The passes that take tensors to buffers and kernel forms.

#ifndef DNN_CONVERSION_DNNTOKERNEL_PASSES_H
#define DNN_CONVERSION_DNNTOKERNEL_PASSES_H

#include "mlir/Pass/Pass.h"

namespace dnn {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dnn/Conversion/DNNToKernel/Passes.h.inc"

} // namespace dnn

#endif // DNN_CONVERSION_DNNTOKERNEL_PASSES_H
