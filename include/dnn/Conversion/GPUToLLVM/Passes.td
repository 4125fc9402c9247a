// The pass that takes tiled kernels to the LLVM dialect.

#ifndef DNN_GPUTOLLVM_PASSES_TD
#define DNN_GPUTOLLVM_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertGPUToTargetLLVM : Pass<"convert-gpu-to-target-llvm", "::mlir::ModuleOp"> {
  let summary = "Lower each gpu.module to the LLVM dialect for a target";
  let description = [{
    On gfx, math functions that LLVM cannot expand call the ROCm device library,
    if the tools were built with it. Elsewhere they are expanded in place.
  }];
  let options = [Option<"target", "target", "std::string", [{"gfx942"}], "The target">];
}

#endif // DNN_GPUTOLLVM_PASSES_TD
