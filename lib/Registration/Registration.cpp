// Lists the project's dialects and passes. Each part registers its own behind a
// light header, so that this file stays quick to compile.

#include "dnn/Registration.h"

#include "dnn/Dialect/DNN/InputDialects.h"

void dnn::registerDialects(mlir::DialectRegistry &registry) {
  registerInputDialects(registry);
}

void dnn::registerPasses() {}
