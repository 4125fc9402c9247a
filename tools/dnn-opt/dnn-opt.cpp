// Runs any of the compiler's passes on an .mlir file.

#include "dnn/Conversion/LinalgToDNN/Passes.h"
#include "dnn/Conversion/TosaToDNN/Passes.h"
#include "dnn/Pipeline/Pipeline.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  dnn::registerCompilerDialects(registry);
  dnn::registerLinalgDialects(registry);
  dnn::registerTosaDialects(registry);
  dnn::registerCompilerPasses();
  dnn::registerLinalgToDNNPasses();
  dnn::registerTosaToDNNPasses();
  mlir::registerCanonicalizerPass();
  mlir::registerCSEPass();
  mlir::registerSymbolDCEPass();
  return mlir::asMainReturnCode(mlir::MlirOptMain(
      argc, argv,
      "Runs the passes of dnn-gen one at a time\n\n"
      "  Example: dnn-opt model.mlir --canonicalize --dnn-outline\n",
      registry));
}
