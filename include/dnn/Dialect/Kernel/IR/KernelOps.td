// kernel.contract, and the host ops of a launch plan.

#ifndef DNN_DIALECT_KERNEL_IR_KERNELOPS_TD
#define DNN_DIALECT_KERNEL_IR_KERNELOPS_TD

include "dnn/Dialect/Kernel/IR/ReduceOp.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kernel_ContractOp : Kernel_LoopNestOp<"contract", Kernel_ContractConfigAttr> {
  let summary = "Sums products of two views, as a tiled matrix multiplication";
  let description = [{
    Loop `i` runs over `[0, extents[i])` and has the role `roles[i]`:

    | role | may index | meaning |
    |---|---|---|
    | `b` | all | batch: groups, stride phases, the batch of a GEMM |
    | `m` | lhs, outputs | M |
    | `n` | rhs, outputs | N |
    | `k` | lhs, rhs | K, which is summed |
    | `s` | outputs | the split index, once `kernel-split` has divided the sum |

    A role may have any number of loops. `views` has one view for each operand,
    in order. For every point of the `b`, `m` and `n` loops, the sum of
    `lhs * rhs` over the `k` loops is formed in the type of the epilogue's first
    argument. The epilogue also receives one element of each of `inputs`, and
    yields one element for each of `outputs`, in the buffers' element types.

    An operand that is out of bounds is a zero, which multiplies the other. Where
    such zeros only fill the tile, `domain` is a view whose bounds say which
    points are terms of the sum, so that no other point's infinity or NaN reaches
    it. Outside the domain one operand must be out of bounds, or hold zero. The
    three attributes on precision are those of `dnn.conv`.

    A `prologue` maps each element of `lhs` that is in bounds, and one of each of
    `prologue_inputs`, to the element that is multiplied. It rules out a `domain`.

    `moments` says that the next kernel op takes the moments of the first output,
    through a view with the coordinates image, group, channel in the group, and
    pixels. Its own two coordinates are the channel, and the image or 0 if all are
    taken together. With the config `moments=1`, `kernel-split` adds three `partials`,
    in which each wave leaves its count, means and squared distances, and has that op
    read them instead.

    With the config `stream_k`, `kernel-split` adds `segments`, which takes the sums of the tiles that
    several workgroups share. The op then becomes two launches, and the second adds those up.

    A coordinate that depends on `b` loops and on one `k` loop alone shortens that
    loop, so stride phases with fewer taps do less work.

    ```mlir
    kernel.contract %a, %b outs(%y) loops [m, n, k] [64, 32, 128] views [
      #kernel.view<(m, n, k) -> (m, k), sizes [64, 128], strides [128, 1]>,
      #kernel.view<(m, n, k) -> (n, k), sizes [32, 128], strides [128, 1]>,
      #kernel.view<(m, n, k) -> (m, n), sizes [64, 32], strides [32, 1]>]
      : memref<8192xf16>, memref<4096xf16> -> memref<2048xf16> {
    ^bb0(%sum: f32):
      %0 = arith.truncf %sum : f32 to f16
      kernel.yield %0 : f16
    }
    ```
  }];
  let arguments = !con((ins
      Arg<Kernel_Buffer, "", [MemRead]>:$lhs, Arg<Kernel_Buffer, "", [MemRead]>:$rhs,
      Arg<Variadic<Kernel_Buffer>, "", [MemRead]>:$inputs,
      Arg<Variadic<Kernel_Buffer>, "", [MemWrite]>:$outputs,
      Arg<Variadic<Kernel_Buffer>, "", [MemRead]>:$prologue_inputs,
      Arg<Variadic<Kernel_Buffer>, "", [MemWrite]>:$partials,
      Arg<Optional<Kernel_Buffer>, "", [MemRead, MemWrite]>:$segments,
      OptionalAttr<Kernel_ViewAttr>:$moments, OptionalAttr<Kernel_ViewAttr>:$domain, UnitAttr:$tf32,
      UnitAttr:$flush_subnormals, UnitAttr:$fast_accum), loopArguments);
  let regions = (region SizedRegion<1>:$epilogue, MaxSizedRegion<1>:$prologue);
  let builders = [
    // Leaves the epilogue with its arguments and no ops.
    OpBuilder<(ins "::mlir::Value":$lhs, "::mlir::Value":$rhs,
        "::mlir::ValueRange":$inputs, "::mlir::ValueRange":$outputs,
        "::llvm::ArrayRef<LoopRole>":$roles, "::llvm::ArrayRef<Size>":$extents,
        "::llvm::ArrayRef<ViewAttr>":$views, "::mlir::Type":$accumulator,
        CArg<"::mlir::ValueRange", "{}">:$prologueInputs)>
  ];
  let assemblyFormat = [{
    $lhs `,` $rhs (`ins` `(` $inputs^ `:` type($inputs) `)`)? `outs` `(` $outputs `)`
    (`prologue_ins` `(` $prologue_inputs^ `:` type($prologue_inputs) `)`)?
    (`partials` `(` $partials^ `:` type($partials) `)`)?
    (`segments` `(` $segments^ `:` type($segments) `)`)?
    `loops` $roles custom<Extents>($extents) `views` $views attr-dict-with-keyword
    `:` type($lhs) `,` type($rhs) `->` type($outputs) $epilogue (`prologue` $prologue^)?
  }];
  let extraClassDeclaration = configMethods # [{
    ::mlir::Type getAccumulatorType() {
      return getEpilogue().getArgument(0).getType();
    }
    ViewAttr getViewOf(::mlir::OperandRange group, unsigned number) {
      return getView(group.getBeginOperandIndex() + number);
    }
  }];
}

def Kernel_YieldOp : Kernel_Op<"yield", [Pure, Terminator]> {
  let summary = "Ends a region of a kernel op";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "($values^ `:` type($values))? attr-dict";
  let builders = [OpBuilder<(ins), [{ build($_builder, $_state, ::mlir::ValueRange()); }]>];
}

def Kernel_VariantsOp : Kernel_Op<"variants", [
    RecursiveMemoryEffects, NoRegionArguments, SingleBlockImplicitTerminator<"YieldOp">]> {
  let summary = "Runs one of several regions, by the sizes of the launch";
  let description = [{
    Each region has a list of `conditions`, and the first one runs of whose conditions none is
    negative. Its kernel ops rely on that, for instance to index in 32 bits. The last region has
    no conditions, unless it is the only one; a launch that breaks them is then an error.

    ```mlir
    kernel.variants [#size.list<[1024 - #size.dim<"n", max = 4096>]>, #size.list<[]>] {
    }, {
    }
    ```
  }];
  let arguments = (ins TypedArrayAttrBase<Size_ListAttr, "lists of sizes">:$conditions);
  let regions = (region VariadicRegion<SizedRegion<1>>:$cases);
  let assemblyFormat = "$conditions attr-dict-with-keyword $cases";
  let extraClassDeclaration = [{
    ::llvm::ArrayRef<Size> getConditionsOf(::mlir::Region &region) {
      return ::llvm::cast<size::ListAttr>(getConditions()[region.getRegionNumber()]).getValues();
    }
  }];
  let hasVerifier = 1;
}

def Kernel_AllocOp : Kernel_Op<"alloc"> {
  let summary = "A buffer in the entry's workspace";
  let description = [{
    `kernel-plan-workspace` sets the byte `offset`, and the total as
    `kernel.workspace_bytes` on the function. A buffer of dynamic size states its `elements`.
  }];
  let arguments = (ins OptionalAttr<Size_ValueAttr>:$offset,
                       OptionalAttr<Size_ValueAttr>:$elements);
  let results = (outs Res<Kernel_Buffer, "", [MemAlloc]>:$buffer);
  let builders = [
    OpBuilder<(ins "::mlir::Type":$elementType, "const Size &":$elements), [{
      build($_builder, $_state, getBufferType(elements, elementType), size::ValueAttr(),
            elements.isStatic() ? size::ValueAttr()
                                : size::ValueAttr::get($_builder.getContext(), elements));
    }]>
  ];
  let assemblyFormat = "(`at` custom<Size>($offset)^)? attr-dict `:` type($buffer)";
  let hasVerifier = 1;
}

def Kernel_TensorMapOp : Kernel_Op<"tensor_map", [Pure]> {
  let summary = "Describes a buffer to the tensor memory accelerator";
  let description = [{
    Dimensions are listed innermost first, and
    `strides` and `offset` are in elements. A tiled map copies `box`. An
    im2col map has the two corners of its window instead, and its `box` is
    `[channels, pixels]`.
  }];
  let arguments = (ins Kernel_Buffer:$buffer, Size_ValueAttr:$offset, Size_ListAttr:$sizes,
      Size_ListAttr:$strides, DenseI64ArrayAttr:$box, DenseI64ArrayAttr:$steps,
      I64Attr:$swizzle_bytes, OptionalAttr<Size_ListAttr>:$lower_corner,
      OptionalAttr<Size_ListAttr>:$upper_corner);
  let results = (outs Kernel_TensorMapType:$map);
  let assemblyFormat = "$buffer attr-dict `:` type($buffer)";
}

def Kernel_LaunchOp : Kernel_Op<"launch", [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Launches a kernel";
  let description = [{
    It launches `workgroups`, but at most `per_cu` for each CU of the device, in rows of
    `row_length` where one grid dimension cannot hold them. The host computes `sizes`,
    which are the kernel's last arguments.
    With `overlap` the kernel may start before the previous one has ended, and
    waits for it itself.
  }];
  let arguments = (ins SymbolRefAttr:$kernel,
      Variadic<AnyTypeOf<[Kernel_Buffer, Kernel_TensorMapType]>>:$arguments,
      Size_ValueAttr:$workgroups, I64Attr:$threads, OptionalAttr<I64Attr>:$per_cu,
      OptionalAttr<I64Attr>:$row_length,
      DefaultValuedAttr<I64Attr, "1">:$cluster,
      DefaultValuedAttr<I64Attr, "0">:$dynamic_shared_bytes,
      OptionalAttr<Size_ListAttr>:$sizes, OptionalAttr<Kernel_SizeKindsAttr>:$size_kinds,
      UnitAttr:$overlap);
  let hasVerifier = 1;
  let assemblyFormat = "$kernel `(` $arguments `)` attr-dict `:` type($arguments)";
}

def Kernel_CodeOp : Kernel_Op<"code", [Symbol]> {
  let summary = "A compiled gpu.module";
  let description = [{
    `format` is `hsaco`, `cubin` or `ptx`, or `llvm` or `assembly` for text to
    read. The resources are those of the module's one kernel, 0 where unknown.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, StrAttr:$format, StrAttr:$bytes,
      I64Attr:$registers, I64Attr:$lds_bytes, I64Attr:$scratch_bytes);
  let assemblyFormat = "$sym_name attr-dict";
}

#endif // DNN_DIALECT_KERNEL_IR_KERNELOPS_TD
