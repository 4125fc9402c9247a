// Lists the project's dialects and passes. Each part registers its own behind a
// light header, so that this file stays quick to compile.

#include "dnn/Registration.h"

#include "dnn/Conversion/DNNToKernel/Passes.h"
#include "dnn/Dialect/DNN/InputDialects.h"
#include "dnn/Dialect/DNN/Passes.h"
#include "dnn/Dialect/Kernel/KernelOps.h"

void dnn::registerDialects(mlir::DialectRegistry &registry) {
  registerInputDialects(registry);
  registry.insert<kernel::KernelDialect>();
}

void dnn::registerPasses() {
  registerDNNPasses();
  registerDNNToKernelPasses();
}
