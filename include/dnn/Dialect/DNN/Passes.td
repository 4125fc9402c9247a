// The passes that work within the dnn dialect.

#ifndef DNN_DIALECT_DNN_PASSES_TD
#define DNN_DIALECT_DNN_PASSES_TD

include "mlir/Pass/PassBase.td"

def Outline : Pass<"dnn-outline", "::mlir::ModuleOp"> {
  let summary = "Fuse each entry's ops into units, and make those functions";
  let description = [{
    A unit is a private function that holds at most one anchor (a dnn op that is
    not a view), the elementwise ops fused with it, splat constants, and
    broadcasts of its arguments. All its arguments and results have
    `dnn.strides`. The entry is left with calls and view ops, and each of its
    results is written in place by a unit. docs/mlir.md says what fuses.
  }];
  let dependentDialects = ["::dnn::DNNDialect"];
}

#endif // DNN_DIALECT_DNN_PASSES_TD
