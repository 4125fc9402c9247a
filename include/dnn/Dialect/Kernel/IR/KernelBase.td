// The kernel dialect, its attributes and its types.

#ifndef DNN_DIALECT_KERNEL_IR_KERNELBASE_TD
#define DNN_DIALECT_KERNEL_IR_KERNELBASE_TD

include "dnn/Dialect/Size/IR/SizeAttrs.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Kernel_Dialect : Dialect {
  let name = "kernel";
  let cppNamespace = "::dnn::kernel";
  let summary = "Loop nests over flat buffers, and the launches they become";
  let description = [{
    Every operator is rewritten into one of two *kernel ops*, `kernel.contract` and
    `kernel.reduce`. Each is a nest of loops that reads and writes flat buffers
    through views. Lowering replaces it with a `gpu.func` and a `kernel.launch`.
    Extents, strides and offsets may be [expressions of sizes](size-dialect.md).

    Both have these optional attributes:

    | attribute | meaning |
    |---|---|
    | `key` | the perf-database key of the op's fusion group |
    | `config`, `config_source` | its tuning parameters, and where they are from |
    | `kernel_name` | what a profiler shows |

    Attributes of the dialect stand on other ops:

    | attribute | on | meaning |
    |---|---|---|
    | `kernel.target` | the module | the chip that all passes compile for |
    | `kernel.operand` | an entry's arguments | the tensor in each buffer |
    | `kernel.constant` | an entry's last arguments | the weight in each buffer, which the bundle holds |
    | `kernel.workspace_bytes` | an entry | the size of its workspace, once planned |
    | `kernel.group` | kernel ops, launches, intermediates | the number of their fusion group |
    | `kernel.may_spill` | kernel ops, `gpu.module` | the config stays even if it spills registers |
    | `kernel.uncapped` | `kernel.reduce` | registers are not capped for occupancy, since every config that was tried spills under its cap |
    | `kernel.replaced` | kernel ops, launches | a config that spilled, and the one that took its place |
  }];
  let dependentDialects = ["::dnn::size::SizeDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let hasOperationAttrVerify = 1;
}

class Kernel_Op<string mnemonic, list<Trait> traits = []>
    : Op<Kernel_Dialect, mnemonic, traits>;

def Kernel_Combiner : I32EnumAttr<"Combiner",
    "sum, prod, minnum, maxnum, minimum, maximum, moments or softmax", [
  I32EnumAttrCase<"Sum", 0, "sum">,
  I32EnumAttrCase<"Prod", 1, "prod">,
  I32EnumAttrCase<"MinNum", 2, "minnum">,
  I32EnumAttrCase<"MaxNum", 3, "maxnum">,
  I32EnumAttrCase<"Minimum", 4, "minimum">,
  I32EnumAttrCase<"Maximum", 5, "maximum">,
  I32EnumAttrCase<"Moments", 6, "moments">,
  I32EnumAttrCase<"Softmax", 7, "softmax">]> {
  let cppNamespace = "::dnn::kernel";
}

def Kernel_Edge : I32EnumAttr<"Edge", "what lies beyond a view's bounds", [
  I32EnumAttrCase<"Mask", 0, "mask">,
  I32EnumAttrCase<"Replicate", 1, "replicate">,
  I32EnumAttrCase<"Reflect", 2, "reflect">,
  I32EnumAttrCase<"Circular", 3, "circular">]> {
  let cppNamespace = "::dnn::kernel";
  let genSpecializedAttr = 0;
}

def Kernel_LoopRole : I32EnumAttr<"LoopRole", "the role of a loop", [
  I32EnumAttrCase<"Batch", 0, "b">,
  I32EnumAttrCase<"M", 1, "m">,
  I32EnumAttrCase<"N", 2, "n">,
  I32EnumAttrCase<"K", 3, "k">,
  I32EnumAttrCase<"Parallel", 4, "p">,
  I32EnumAttrCase<"Reduced", 5, "r">,
  I32EnumAttrCase<"Split", 6, "s">]> {
  let cppNamespace = "::dnn::kernel";
  let genSpecializedAttr = 0;
}

def Kernel_LoopRolesAttr
    : ArrayOfAttr<Kernel_Dialect, "LoopRoles", "roles", "::dnn::kernel::LoopRole"> {
  let summary = "The role of each loop of a kernel op";
}

// In the order of rt::SizeArg::Kind.
def Kernel_SizeKind : I32EnumAttr<"SizeKind", "how a kernel takes a size", [
  I32EnumAttrCase<"I32", 0, "i32">,
  I32EnumAttrCase<"I64", 1, "i64">,
  I32EnumAttrCase<"Multiplier32", 2, "multiplier32">,
  I32EnumAttrCase<"Multiplier64", 3, "multiplier64">,
  I32EnumAttrCase<"Shift", 4, "shift">]> {
  let cppNamespace = "::dnn::kernel";
  let genSpecializedAttr = 0;
}

def Kernel_SizeKindsAttr
    : ArrayOfAttr<Kernel_Dialect, "SizeKinds", "kinds", "::dnn::kernel::SizeKind"> {
  let summary = "How a kernel takes each of a launch's sizes";
  let description = [{
    For a divisor `d`, `shift` is `s = ceil(log2(d))` and a multiplier of `b` bits is
    `ceil(2^(b - 1 + s) / d)`. Then `x / d` is `mulhi(2 * x, multiplier) >> s` for all
    `x` below `2^(b - 1)`.
  }];
}

// From the most trusted to the least.
def Kernel_ConfigSource : I32EnumAttr<"ConfigSource", "where a config is from", [
  I32EnumAttrCase<"Explicit", 0, "explicit">,
  I32EnumAttrCase<"Measured", 1, "measured">,
  I32EnumAttrCase<"Neighbour", 2, "neighbour">,
  I32EnumAttrCase<"Model", 3, "model">,
  I32EnumAttrCase<"Fallback", 4, "fallback">]> {
  let cppNamespace = "::dnn::kernel";
  let genSpecializedAttr = 0;
}

def Kernel_ConfigSourceAttr : EnumAttr<Kernel_Dialect, Kernel_ConfigSource, "source"> {
  let assemblyFormat = "`<` $value `>`";
  let description = [{
    `measured` is a record of this problem that was timed on hardware, and
    `neighbour` the record of a similar one. `model` is a modelled record or the
    cost model, and `fallback` the cost model after a record had to be skipped.
  }];
}

class Kernel_ConfigAttr<string name, string op> : AttrDef<Kernel_Dialect, name> {
  let mnemonic = op # "_config";
  let summary = "Tuning parameters of a kernel." # op;
  let description = "`<name = integer, ...>`, with the fields of [kernel-" # op #
      ".md](kernel-" # op # ".md). The cost model supplies those that are left out.";
  let parameters = (ins "::dnn::Config":$values);
  let assemblyFormat = "`` custom<Config>($values)";
  let genVerifyDecl = 1;
}
def Kernel_ContractConfigAttr : Kernel_ConfigAttr<"ContractConfig", "contract">;
def Kernel_ReduceConfigAttr : Kernel_ConfigAttr<"ReduceConfig", "reduce">;

def Kernel_TargetAttr : AttrDef<Kernel_Dialect, "Target"> {
  let mnemonic = "target";
  let summary = "A chip, and the compute units of its board";
  let description = [{
    `id` is what `--target` takes. Without `cu_count` the board is the usual one.

    ```mlir
    module attributes {kernel.target = #kernel.target<"gfx942", cu_count = 228>} {}
    ```
  }];
  let parameters = (ins StringRefParameter<>:$id,
                        DefaultValuedParameter<"unsigned", "0">:$cu_count);
  let assemblyFormat = "`<` $id (`,` `cu_count` `=` $cu_count^)? `>`";
  let genVerifyDecl = 1;
}

def Kernel_ViewAttr : AttrDef<Kernel_Dialect, "View"> {
  let mnemonic = "view";
  let summary = "How a loop nest addresses one buffer";
  let description = [{
    `map` takes the loop indices to tensor coordinates. A point is in bounds
    when `0 <= coordinate[i] < sizes[i]` for every `i`; it then addresses element
    `offset + sum(coordinate[i] * strides[i])`. Out of bounds, a contraction
    reads zero and a store is dropped.

    Coordinates are usually linear sums of loop indices; `floordiv` and `mod` by
    constants are allowed, and so are the map's `symbols`, which are positive sizes. A coordinate with stride 0 only masks.

    `edges` may say, for each coordinate of a view that is read, how it is first
    brought into bounds: `replicate`, `reflect` or `circular`, as in `dnn.pad`.
    The default, `mask`, leaves it as it is.

    The input of a padded 3x3 convolution of a 1x8x4x4 NHWC tensor:

    ```mlir
    #kernel.view<(n, p, q, k, c, r, s) -> (n, c, p + r - 1, q + s - 1),
                 sizes [1, 8, 4, 4], strides [128, 1, 32, 8]>
    ```
  }];
  let parameters = (ins "::mlir::AffineMap":$map,
                        Size_ListParameter:$sizes, Size_ListParameter:$strides,
                        Size_Parameter:$offset, Size_ListParameter:$symbols,
                        ArrayRefParameter<"Edge">:$edges);
  let builders = [
    AttrBuilderWithInferredContext<(ins "::mlir::AffineMap":$map,
        "::llvm::ArrayRef<Size>":$sizes, "::llvm::ArrayRef<Size>":$strides,
        CArg<"const Size &", "0">:$offset, CArg<"::llvm::ArrayRef<Size>", "{}">:$symbols,
        CArg<"::llvm::ArrayRef<Edge>", "{}">:$edges), [{
      if (size_t(::llvm::count(edges, Edge::Mask)) == edges.size())
        edges = {};
      return $_get(map.getContext(), map, sizes, strides, offset, symbols, edges);
    }]>
  ];
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// One past the highest element that an in-bounds point can address.
    Size getSpan() const { return getOffset() + spannedElements(getSizes(), getStrides()); }
    bool isStatic() const;
    Edge getEdge(unsigned coordinate) const {
      return getEdges().empty() ? Edge::Mask : getEdges()[coordinate];
    }
    /// A static view for heuristics, at the typical or the largest sizes.
    ViewAttr getTypical() const;
    ViewAttr getLargest() const;
    /// How many coordinates a loop moves.
    int countCoordinatesOf(unsigned loop) const {
      return ::llvm::count_if(getMap().getResults(),
          [&](::mlir::AffineExpr e) { return e.isFunctionOfDim(loop); });
    }
    /// The same buffer under other coordinates.
    ViewAttr withMap(::mlir::AffineMap map) const {
      return get(map, getSizes(), getStrides(), getOffset(), getSymbols(), getEdges());
    }
  }];
}

def Kernel_ViewArrayAttr : TypedArrayAttrBase<Kernel_ViewAttr, "views">;

def Kernel_OperandAttr : AttrDef<Kernel_Dialect, "Operand"> {
  let mnemonic = "operand";
  let summary = "The tensor that an entry's buffer argument holds";
  let description = [{
    Every buffer that the caller passes carries this as `kernel.operand`. `shape` and
    `strides` are in logical axis order. An output with `in_out` is read as well.
  }];
  let parameters = (ins StringRefParameter<>:$name,
                        Size_ListParameter:$shape, Size_ListParameter:$strides,
                        DefaultValuedParameter<"bool", "false">:$output,
                        DefaultValuedParameter<"bool", "false">:$in_out);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Kernel_TensorMapType : TypeDef<Kernel_Dialect, "TensorMap"> {
  let mnemonic = "tensor_map";
  let summary = "A descriptor for the tensor memory accelerator";
}

def Kernel_Buffer : MemRefRankOf<[AnyType], [1]>;

def KernelOpInterface : OpInterface<"KernelOp"> {
  let cppNamespace = "::dnn::kernel";
  let description = "A nest of loops over views of buffers, which becomes one kernel.";
  let methods = [
    InterfaceMethod<"", "::llvm::ArrayRef<LoopRole>", "getRoles">,
    InterfaceMethod<"", "::llvm::ArrayRef<Size>", "getExtents">,
    InterfaceMethod<"One for each operand.", "::mlir::ArrayAttr", "getViews">,
    InterfaceMethod<"", "std::optional<::llvm::StringRef>", "getKey">,
    InterfaceMethod<"", "void", "setKey", (ins "std::optional<::llvm::StringRef>":$key)>,
    InterfaceMethod<"", "std::optional<::llvm::StringRef>", "getKernelName">,
    InterfaceMethod<"", "void", "setKernelName", (ins "std::optional<::llvm::StringRef>":$name)>,
    InterfaceMethod<"", "std::optional<Config>", "getConfigValues">,
    InterfaceMethod<"", "void", "setConfigValues", (ins "const Config &":$config)>,
    InterfaceMethod<"", "std::optional<ConfigSource>", "getConfigSource">,
    InterfaceMethod<"", "void", "setConfigSource", (ins "std::optional<ConfigSource>":$source)>,
  ];
  let extraSharedClassDeclaration = [{
    ViewAttr getView(unsigned operand) {
      return ::llvm::cast<ViewAttr>($_op.getViews()[operand]);
    }
    std::optional<unsigned> getSplitLoop() {
      ::llvm::ArrayRef<LoopRole> roles = $_op.getRoles();
      const LoopRole *found = ::llvm::find(roles, LoopRole::Split);
      return found == roles.end() ? std::nullopt : std::optional<unsigned>(found - roles.begin());
    }
    /// Its `kernel_name`, or else one for its kind.
    std::string getSymbol() {
      std::string kind = $_op->getName().stripDialect().str();
      return $_op.getKernelName().value_or("dnn_" + kind).str();
    }
  }];
}

class Kernel_LoopNestOp<string mnemonic, Kernel_ConfigAttr configAttr>
    : Kernel_Op<mnemonic, [AttrSizedOperandSegments, KernelOpInterface]> {
  dag loopArguments = (ins Kernel_LoopRolesAttr:$roles, Size_ListAttr:$extents,
      Kernel_ViewArrayAttr:$views, OptionalAttr<StrAttr>:$key,
      OptionalAttr<configAttr>:$config, OptionalAttr<Kernel_ConfigSourceAttr>:$config_source,
      OptionalAttr<StrAttr>:$kernel_name);
  code configMethods = [{
    std::optional<Config> getConfigValues() {
      return getConfig() ? std::optional(getConfig()->getValues()) : std::nullopt;
    }
    void setConfigValues(const Config &config) {
      setConfigAttr(decltype(getConfigAttr())::get(getContext(), config));
    }
  }];
  let hasVerifier = 1;
}

#endif // DNN_DIALECT_KERNEL_IR_KERNELBASE_TD
