// Brings LLVM's and MLIR's vocabulary types into the dnn namespace.

#ifndef DNN_SUPPORT_LLVM_H
#define DNN_SUPPORT_LLVM_H

#include "mlir/Support/LLVM.h"

namespace dnn {
using namespace mlir;
} // namespace dnn

#endif // DNN_SUPPORT_LLVM_H
