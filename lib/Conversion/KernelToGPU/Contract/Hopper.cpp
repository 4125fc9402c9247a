// Makes nvvm ops, and inline PTX for the few forms that the dialect lacks.

#include "Hopper.h"
#include "mlir/Dialect/LLVMIR/LLVMTypes.h"

using namespace dnn;
using namespace dnn::contract;

void Hopper::instruction(StringRef text, StringRef constraints,
                         ValueRange operands) {
  b.assembly(text, (constraints + "~{memory}").str(), {}, operands);
}

void Hopper::initBarrier(const Index &barrier, int arrivals) {
  b.make("nvvm.mbarrier.init", nullptr,
         {b.sharedAddress(barrier), b.i32(arrivals)});
}

void Hopper::publishBarriers(bool cluster) {
  b.make("nvvm.fence.mbarrier.init", nullptr);
  if (!cluster)
    return b.barrier();
  b.make("nvvm.cluster.arrive.relaxed", nullptr);
  b.make("nvvm.cluster.wait", nullptr);
}

void Hopper::syncCluster() {
  // It releases, so earlier arrivals at a neighbour's barriers land before it
  // exits.
  b.make("nvvm.cluster.arrive", nullptr);
  b.make("nvvm.cluster.wait", nullptr);
}

void Hopper::wait(const Index &barrier, const Index &parity) {
  instruction(
      "{\n\t.reg .pred done;\n"
      "again:\n\tmbarrier.try_wait.parity.shared::cta.b64 done, [$0], $1;\n"
      "\t@!done bra again;\n\t}",
      "r,r,", {b.sharedAddress(barrier), b.i32(parity)});
}

void Hopper::arrive(const Index &barrier) {
  instruction("mbarrier.arrive.shared::cta.b64 _, [$0];", "r,",
              b.sharedAddress(barrier));
}

void Hopper::arriveAt(const Index &barrier, const Index &rank) {
  instruction(
      "{\n\t.reg .b32 remote;\n\tmapa.shared::cluster.u32 remote, $0, $1;\n"
      "\tmbarrier.arrive.shared::cluster.b64 _, [remote];\n\t}",
      "r,r,", {b.sharedAddress(barrier), b.i32(rank)});
}

void Hopper::arriveExpecting(const Index &barrier, int bytes) {
  instruction("mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], $1;", "r,r,",
              {b.sharedAddress(barrier), b.i32(bytes)});
}

void Hopper::arriveAfterCopies(const Index &barrier) {
  b.make("nvvm.cp.async.mbarrier.arrive", nullptr, b.sharedAddress(barrier),
         {{"noinc", b.ops.getBoolAttr(true)}});
}

void Hopper::prefetchMap(Value map) {
  instruction("prefetch.tensormap [$0];", "l,", map);
}

void Hopper::loadBox(Value map, const TensorMap::Position &at,
                     const Index &destination, const Index &barrier,
                     int sharers) {
  Type i16 = b.ops.getI16Type();
  Values operands = {b.make("llvm.addrspacecast",
                            LLVM::LLVMPointerType::get(i16.getContext(), 7),
                            b.sharedAddress(destination)),
                     map};
  for (const Index &coordinate : at.coordinates)
    operands.push_back(b.i32(coordinate));
  operands.push_back(b.sharedAddress(barrier));
  for (const Index &offset : at.windowOffsets)
    operands.push_back(b.make("arith.trunci", i16, b.i32(offset)));
  if (sharers > 1)
    operands.push_back(b.integer(i16, (1 << sharers) - 1));
  int window = at.windowOffsets.size();
  b.make("nvvm.cp.async.bulk.tensor.shared.cluster.global", nullptr, operands,
         {{"mode", b.attribute(window ? "#nvvm.tma_load_mode<im2col>"
                                      : "#nvvm.tma_load_mode<tile>")},
          {"operandSegmentSizes",
           b.ops.getDenseI32ArrayAttr({1, 1, int(at.coordinates.size()), 1,
                                       window, sharers > 1, 0, 0})}});
}

void Hopper::storeBox(Value map, const TensorMap::Position &at,
                      const Index &source) {
  Values operands = {map, b.sharedAddress(source)};
  for (const Index &coordinate : at.coordinates)
    operands.push_back(b.i32(coordinate));
  b.make(
      "nvvm.cp.async.bulk.tensor.global.shared.cta", nullptr, operands,
      {{"operandSegmentSizes",
        b.ops.getDenseI32ArrayAttr({1, 1, int(at.coordinates.size()), 0, 0})}});
}

void Hopper::commitStores() {
  b.make("nvvm.cp.async.bulk.commit.group", nullptr);
}

void Hopper::awaitStores(int pending) {
  b.make("nvvm.cp.async.bulk.wait_group", nullptr, {},
         {{"group", b.ops.getI32IntegerAttr(pending)},
          {"read", b.ops.getUnitAttr()}});
}

void Hopper::copyAsync(const Buffer &buffer, const Gather::Load &load,
                       const Index &destination) {
  int bytes = load.width * bytesOf(buffer.elementType);
  Values operands = {b.sharedAddress(destination),
                     b.address(buffer, load.offset)};
  // What is not read of the source is filled with zeros.
  if (!load.valid.isAlways())
    operands.push_back(
        b.select(b.condition(load.valid), b.i32(bytes), b.i32(0)));
  b.make("nvvm.cp.async.shared.global", nullptr, operands,
         {{"size", b.ops.getI32IntegerAttr(bytes)},
          {"modifier",
           b.attribute(bytes == 16 ? "#nvvm<load_cache_modifier cg>"
                                   : "#nvvm<load_cache_modifier ca>")}});
}

void Hopper::fenceAsync() { instruction("fence.proxy.async.shared::cta;"); }

void Hopper::storeMatrices(const Index &row, ValueRange words) {
  Values operands = {b.sharedAddress(row)};
  llvm::append_range(operands, words);
  b.make("nvvm.stmatrix", nullptr, operands,
         {{"layout", b.attribute("#nvvm.mma_layout<row>")},
          {"shape", b.attribute("#nvvm.ld_st_matrix_shape<m = 8, n = 8>")},
          {"eltType", b.attribute("#nvvm.ld_st_matrix_elt_type<b16>")}});
}

void Hopper::setRegisters(int count, int current) {
  if (count && count != current)
    b.make(
        "nvvm.setmaxregister", nullptr, {},
        {{"regCount", b.ops.getI32IntegerAttr(count)},
         {"action", b.attribute(count > current ? "#nvvm<action increase>"
                                                : "#nvvm<action decrease>")}});
}

static Type sumsType(Type element, int columns) {
  return LLVM::LLVMStructType::getLiteral(
      element.getContext(), SmallVector<Type>(columns / 2, element));
}

Value Hopper::zeroSums(Type element, int columns) {
  return b.make("llvm.mlir.zero", sumsType(element, columns));
}

Value Hopper::descriptor(const TileLayout &layout, const Index &tileOffset,
                         const Index &row, int depth) {
  if (!sharedUnits) {
    // Within a cluster, the address's upper bits name the workgroup.
    Value address =
        b.make("llvm.ptrtoint", b.ops.getI32Type(), b.sharedAddress(0));
    sharedUnits = b.index(address, 0, INT32_MAX, true) % (1 << 18) / 16;
  }
  // The hardware swizzles the addresses that it forms from this one.
  Index line = layout.depthMajor ? row : depth;
  Index byte = (layout.depthMajor ? depth : row) * layout.elementBytes;
  Index start = tileOffset + byte / layout.panelBytes * layout.panelStride() +
                line * layout.panelBytes + byte % layout.panelBytes;
  int64_t nextPanel = layout.depthMajor ? 1 : layout.panelStride() / 16;
  uint64_t nextEightLines = 8 * layout.panelBytes / 16;
  uint64_t swizzle = 8 - llvm::Log2_32(layout.panelBytes);
  Value low = b.i32(*sharedUnits + start / 16 + (nextPanel << 16));
  Type i64 = b.ops.getI64Type();
  return b.make("arith.ori", i64,
                {b.make("arith.extui", i64, low),
                 b.integer(i64, nextEightLines << 32 | swizzle << 62)});
}

void Hopper::beginProducts() { b.make("nvvm.wgmma.fence.aligned", nullptr); }
void Hopper::commitProducts() {
  b.make("nvvm.wgmma.commit.group.sync.aligned", nullptr);
}

void Hopper::awaitProducts(int pending) {
  b.make("nvvm.wgmma.wait.group.sync.aligned", nullptr, {},
         {{"group", b.ops.getI64IntegerAttr(pending)}});
}

Value Hopper::multiply(const Plan &plan, Value sums, Value rows,
                       Value columns) {
  const Contraction &c = plan.contraction();
  auto type = [&](StringRef name) {
    return b.attribute(("#nvvm.wgmma_type<" + name + ">").str());
  };
  static constexpr StringLiteral inputs[] = {"f32", "tf32", "f16", "bf16",
                                             "s8",  "e4m3", "e5m2"};
  auto layout = [&](bool row) {
    return b.attribute(row ? "#nvvm.mma_layout<row>" : "#nvvm.mma_layout<col>");
  };
  Attribute unscaled = b.attribute("#nvvm.wgmma_scale_in<one>");
  Attribute kept = b.attribute(sums ? "#nvvm.wgmma_scale_out<one>"
                                    : "#nvvm.wgmma_scale_out<zero>");
  if (!sums)
    sums =
        b.make("llvm.mlir.undef", sumsType(c.accumulator, plan.share(Columns)));
  return b.make(
      c.multiplier.name, sums.getType(), {sums, rows, columns},
      {{"shape",
        b.attribute(("#nvvm.shape<m = 64, n = " + Twine(plan.share(Columns)) +
                     ", k = " + Twine(c.multiplier.k) + ">")
                        .str())},
       {"typeA", type(inputs[int(c.multiplier.lhs)])},
       {"typeB", type(inputs[int(c.multiplier.rhs)])},
       {"typeD", type(c.accumulator.isF32() ? "f32" : "s32")},
       {"scaleD", kept},
       {"scaleA", unscaled},
       {"scaleB", unscaled},
       {"layoutA", layout(plan.feeds[Rows].layout.depthMajor)},
       {"layoutB", layout(!plan.feeds[Columns].layout.depthMajor)}});
}

Values Hopper::takeSums(ValueRange sums) {
  Values elements;
  for (Value sum : sums)
    for (auto [i, type] :
         llvm::enumerate(cast<LLVM::LLVMStructType>(sum.getType()).getBody()))
      elements.push_back(b.make("llvm.extractvalue", type, sum,
                                {{"position", b.ops.getDenseI64ArrayAttr(i)}}));
  // Passing them through the wait keeps LLVM from using any of them before it.
  std::string outputs, inputs;
  for (auto [i, element] : llvm::enumerate(elements)) {
    outputs += element.getType().isF32() ? "=f," : "=r,";
    inputs += std::to_string(i) + ",";
  }
  return b.assembly("wgmma.wait_group.sync.aligned 0;",
                    outputs + inputs + "~{memory}",
                    ValueRange(elements).getTypes(), elements);
}
