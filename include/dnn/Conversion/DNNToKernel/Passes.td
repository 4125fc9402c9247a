// The passes that take tensors to buffers and kernel forms.

#ifndef DNN_CONVERSION_DNNTOKERNEL_PASSES_TD
#define DNN_CONVERSION_DNNTOKERNEL_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertDNNToKernel : Pass<"convert-dnn-to-kernel", "::mlir::ModuleOp"> {
  let summary = "Rewrite outlined entries into kernel forms on flat buffers";
  let description = [{
    Takes what `dnn-outline` leaves. An entry's arguments, then its results,
    become flat memref arguments with a `kernel.operand`; intermediates become
    `kernel.alloc`s; each call becomes the forms of its unit, which carry the
    unit's key. The units are removed.
  }];
  let options = [
    Option<"packedChannels", "packed-channels", "unsigned", "32",
           "The channels to aim for when small groups share a tile">,
    Option<"joinPhases", "join-phases", "bool", "false",
           "Give one tile the stride phases that interleave in dx's rows, "
           "spending products on zeros to store whole sectors">];
  let dependentDialects = ["::dnn::kernel::KernelDialect", "::mlir::arith::ArithDialect",
                           "::mlir::math::MathDialect"];
}

def PlanWorkspace : Pass<"kernel-plan-workspace", "::mlir::ModuleOp"> {
  let summary = "Place each entry's kernel.allocs in one workspace";
  let description = [{
    A buffer lives from its first use to its last, and shares bytes only with
    buffers that do not live at the same time. Offsets are multiples of 256. The
    total becomes the function's `kernel.workspace_bytes`.
  }];
}

#endif // DNN_CONVERSION_DNNTOKERNEL_PASSES_TD
