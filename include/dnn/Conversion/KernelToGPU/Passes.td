// The passes that take kernel forms to compiled code.

#ifndef DNN_KERNELTOGPU_PASSES_TD
#define DNN_KERNELTOGPU_PASSES_TD

include "mlir/Pass/PassBase.td"

defvar TargetOptions = [
  Option<"target", "target", "std::string", [{"gfx942"}], "The target">,
  Option<"cuCount", "cu-count", "unsigned", "0",
         "Compute units; 0 means the target's usual board">,
];

def KernelSplit : Pass<"kernel-split", "::mlir::ModuleOp"> {
  let summary = "Spread long sums over workgroups, as the configs ask";
  let description = [{
    A form whose config splits its sum writes partial results to the workspace,
    and a new `kernel.reduce` combines them in a fixed order. A contraction with
    `reorder` gets a `kernel.reduce` before it that copies its filter. Forms
    without a config get the cost model's.
  }];
  let options = TargetOptions;
}

def ConvertKernelToGPU : Pass<"convert-kernel-to-gpu", "::mlir::ModuleOp"> {
  let summary = "Tile each form into a gpu.func and a launch";
  let description = [{
    Each kernel gets a `gpu.module` of its own. A form that has to take a slower
    path says so in a warning.
  }];
  let options = TargetOptions;
}

#endif // DNN_KERNELTOGPU_PASSES_TD
