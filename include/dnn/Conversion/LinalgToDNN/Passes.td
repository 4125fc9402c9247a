// The pass that reads linalg.

#ifndef DNN_CONVERSION_LINALGTODNN_PASSES_TD
#define DNN_CONVERSION_LINALGTODNN_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertLinalgToDNN : Pass<"convert-linalg-to-dnn", "::mlir::ModuleOp"> {
  let summary = "Rewrite linalg ops into the dnn dialect";
  let description = [{
    Each op that has no counterpart is named in an error, with the reason.
    docs/mlir.md lists what converts.
  }];
  let options = [
    Option<"maxBatch", "max-batch", "int64_t", "0",
           "The dnn.max_batch for functions that state none">];
  let dependentDialects = ["::dnn::DNNDialect"];
}

#endif // DNN_CONVERSION_LINALGTODNN_PASSES_TD
