// The pass that reads TOSA.

#ifndef DNN_CONVERSION_TOSATODNN_PASSES_TD
#define DNN_CONVERSION_TOSATODNN_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertTosaToDNN : Pass<"convert-tosa-to-dnn", "::mlir::ModuleOp"> {
  let summary = "Rewrite TOSA ops into the dnn dialect";
  let description = [{
    Each op that has no counterpart is named in an error, with the reason.
    docs/mlir.md lists what converts.
  }];
  let options = [
    Option<"maxBatch", "max-batch", "int64_t", "0",
           "The dnn.max_batch for functions that state none">];
  let dependentDialects = ["::dnn::DNNDialect"];
}

#endif // DNN_CONVERSION_TOSATODNN_PASSES_TD
