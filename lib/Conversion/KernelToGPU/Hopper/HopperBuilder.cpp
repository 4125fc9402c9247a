// Makes nvvm ops, and inline PTX for the few forms that the dialect lacks.

#include "HopperBuilder.h"
#include "../Builder/BuilderState.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace dnn;
using namespace dnn::contract;

void dnn::registerPtxDialect(DialectRegistry &registry) {
  registry.insert<NVVM::NVVMDialect>();
}

std::unique_ptr<KernelBuilder> dnn::createPtxBuilder(const KernelSite &site,
                                                     int threads) {
  return std::make_unique<HopperBuilder>(site, threads);
}

HopperBuilder::HopperBuilder(const KernelSite &site, int threads)
    : KernelBuilder(site, threads) {
  dynamicShared = overlapsPrevious = true;
  awaitInputsHere();
}

void HopperBuilder::awaitInputsHere() {
  if (inputWait)
    inputWait->erase();
  // Once the previous kernel is done, the next may start setting itself up.
  instruction("griddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;");
  inputWait = &*std::prev(ops.getInsertionPoint());
}

void HopperBuilder::barrier() { make<NVVM::Barrier0Op>(); }
void HopperBuilder::waveBarrier() { make<NVVM::SyncWarpOp>(i32(-1)); }

static Value shuffle(KernelBuilder &b, NVVM::ShflKind kind, Value word,
                     int operand) {
  return b.make<NVVM::ShflOp>(word.getType(), b.i32(-1), word, b.i32(operand),
                              b.i32(31), kind, UnitAttr());
}

Value HopperBuilder::shuffleWord(Value word, int mask) {
  return shuffle(*this, NVVM::ShflKind::bfly, word, mask);
}
Value HopperBuilder::makeUniform(Value word) {
  return shuffle(*this, NVVM::ShflKind::idx, word, 0);
}

Value HopperBuilder::readId(Id which) {
  Type type = ops.getI32Type();
  return which == Id::Thread       ? make<NVVM::ThreadIdXOp>(type)
         : which == Id::Workgroup  ? make<NVVM::BlockIdXOp>(type)
         : which == Id::WorkgroupY ? make<NVVM::BlockIdYOp>(type)
                                   : make<NVVM::GridDimXOp>(type);
}

void HopperBuilder::instruction(StringRef text, StringRef constraints,
                                ValueRange operands) {
  assembly(text, (constraints + "~{memory}").str(), {}, operands);
}

void HopperBuilder::initBarrier(const Index &barrier, int arrivals) {
  make<NVVM::MBarrierInitOp>(sharedAddress(barrier), i32(arrivals), Value());
}

void HopperBuilder::publishBarriers(bool cluster) {
  make<NVVM::FenceMbarrierInitOp>();
  if (!cluster)
    return barrier();
  make<NVVM::ClusterArriveRelaxedOp>(UnitAttr());
  make<NVVM::ClusterWaitOp>(UnitAttr());
}

void HopperBuilder::syncCluster() {
  // It releases, so earlier arrivals at a neighbour's barriers land before it
  // exits.
  make<NVVM::ClusterArriveOp>(UnitAttr());
  make<NVVM::ClusterWaitOp>(UnitAttr());
}

void HopperBuilder::wait(const Index &barrier, const Index &parity) {
  instruction(
      "{\n\t.reg .pred done;\n"
      "again:\n\tmbarrier.try_wait.parity.shared::cta.b64 done, [$0], $1;\n"
      "\t@!done bra again;\n\t}",
      "r,r,", {sharedAddress(barrier), i32(parity)});
}

void HopperBuilder::arrive(const Index &barrier) {
  instruction("mbarrier.arrive.shared::cta.b64 _, [$0];", "r,",
              sharedAddress(barrier));
}

void HopperBuilder::arriveAt(const Index &barrier, const Index &rank) {
  instruction(
      "{\n\t.reg .b32 remote;\n\tmapa.shared::cluster.u32 remote, $0, $1;\n"
      "\tmbarrier.arrive.shared::cluster.b64 _, [remote];\n\t}",
      "r,r,", {sharedAddress(barrier), i32(rank)});
}

void HopperBuilder::arriveExpecting(const Index &barrier, int bytes) {
  instruction("mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], $1;", "r,r,",
              {sharedAddress(barrier), i32(bytes)});
}

void HopperBuilder::arriveAfterCopies(const Index &barrier) {
  make<NVVM::CpAsyncMBarrierArriveOp>(sharedAddress(barrier), /*noinc=*/true);
}

Value HopperBuilder::bindTensorMap(const TensorMap &map, Value buffer) {
  using Dimension = TensorMap::Dimension;
  OpBuilder host(kernelOp);
  Sizes sizes, strides, lower, upper;
  SmallVector<int64_t> box, steps;
  for (const Dimension &d : map.dimensions) {
    sizes.push_back(d.size);
    strides.push_back(d.stride);
    box.push_back(d.box);
    steps.push_back(d.step);
  }
  if (map.im2col) {
    box = {map.dimensions.front().box, map.lineCount};
    for (const Dimension &d :
         ArrayRef(map.dimensions).drop_front().drop_back()) {
      lower.push_back(d.lower);
      upper.push_back(d.upper);
    }
  }
  Value made = kernel::TensorMapOp::create(
      host, loc, host.getType<kernel::TensorMapType>(), buffer, map.offset,
      sizes, strides, box, steps, map.swizzleBytes,
      map.im2col ? host.getAttr<size::ListAttr>(ArrayRef(lower)) : nullptr,
      map.im2col ? host.getAttr<size::ListAttr>(ArrayRef(upper)) : nullptr);
  return addArgument(
      made, LLVM::LLVMPointerType::get(host.getContext()),
      {{LLVM::LLVMDialect::getByValAttrName(),
        TypeAttr::get(LLVM::LLVMArrayType::get(host.getI8Type(), 128))},
       {LLVM::LLVMDialect::getAlignAttrName(), host.getI64IntegerAttr(64)}});
}

void HopperBuilder::prefetchMap(Value map) {
  instruction("prefetch.tensormap [$0];", "l,", map);
}

void HopperBuilder::loadBox(Value map, const TensorMap::Position &at,
                            const Index &destination, const Index &barrier,
                            int sharers) {
  Type i16 = ops.getI16Type();
  Value inCluster = make<LLVM::AddrSpaceCastOp>(
      ops.getType<LLVM::LLVMPointerType>(7), sharedAddress(destination));
  Values coordinates, offsets;
  for (const Index &coordinate : at.coordinates)
    coordinates.push_back(i32(coordinate));
  Value signal = sharedAddress(barrier);
  for (const Index &offset : at.windowOffsets)
    offsets.push_back(make<arith::TruncIOp>(i16, i32(offset)));
  make<NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp>(
      inCluster, map, coordinates, signal, offsets,
      sharers > 1 ? integer(i16, (1 << sharers) - 1) : Value(),
      /*l2CacheHint=*/Value(),
      offsets.empty() ? NVVM::TMALoadMode::TILE : NVVM::TMALoadMode::IM2COL,
      /*isCTAOnly=*/false, NVVM::CTAGroupKindAttr(), /*predicate=*/Value());
}

void HopperBuilder::storeBox(Value map, const TensorMap::Position &at,
                             const Index &source) {
  Value address = sharedAddress(source);
  Values coordinates;
  for (const Index &coordinate : at.coordinates)
    coordinates.push_back(i32(coordinate));
  make<NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp>(
      map, address, coordinates, /*l2CacheHint=*/Value(),
      NVVM::TMAStoreMode::TILE, /*predicate=*/Value());
}

void HopperBuilder::commitStores() { make<NVVM::CpAsyncBulkCommitGroupOp>(); }

void HopperBuilder::awaitStores(int pending) {
  make<NVVM::CpAsyncBulkWaitGroupOp>(pending, /*read=*/ops.getUnitAttr());
}

void HopperBuilder::copyAsync(const Buffer &buffer, const Coalescer::Load &load,
                              const Index &destination) {
  int bytes = load.width * bytesOf(buffer.elementType);
  Value to = sharedAddress(destination), from = address(buffer, load.offset),
        read;
  // What is not read of the source is filled with zeros.
  if (!load.valid.isAlways())
    read = select(condition(load.valid), i32(bytes), i32(0));
  using enum NVVM::LoadCacheModifierKind;
  make<NVVM::CpAsyncOp>(to, from, bytes, bytes == 16 ? CG : CA, read);
}

void HopperBuilder::fenceAsync() {
  instruction("fence.proxy.async.shared::cta;");
}

void HopperBuilder::storeMatrices(const Index &row, ValueRange words) {
  make<NVVM::StMatrixOp>(sharedAddress(row), words, NVVM::MMALayout::row,
                         ops.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8),
                         NVVM::LdStMatrixEltType::B16);
}

void HopperBuilder::setRegisters(int count, int current) {
  using enum NVVM::SetMaxRegisterAction;
  if (count && count != current)
    make<NVVM::SetMaxRegisterOp>(count, count > current ? increase : decrease);
}

static Type sumsType(Type element, int columns) {
  return LLVM::LLVMStructType::getLiteral(
      element.getContext(), SmallVector<Type>(columns / 2, element));
}

Value HopperBuilder::zeroSums(Type element, int columns) {
  return make<LLVM::ZeroOp>(sumsType(element, columns));
}

Value HopperBuilder::descriptor(const TileLayout &layout,
                                const Index &tileOffset, const Index &row,
                                int k, int64_t panelDistance) {
  if (!sharedUnits) {
    // Within a cluster, the address's upper bits name the workgroup.
    Value address = make<LLVM::PtrToIntOp>(ops.getI32Type(), sharedAddress(0));
    sharedUnits = index(address, 0, INT32_MAX, true) % (1 << 18) / 16;
  }
  // The hardware swizzles the addresses that it forms from this one.
  Index line = layout.isKMajor ? row : k;
  Index byte = (layout.isKMajor ? k : row) * layout.elementBytes;
  Index start = tileOffset + byte / layout.panelBytes * layout.panelStride() +
                line * layout.panelBytes + byte % layout.panelBytes;
  int64_t nextPanel = layout.isKMajor ? 1 : panelDistance / 16;
  uint64_t nextEightLines = 8 * layout.panelBytes / 16;
  uint64_t swizzle = 8 - llvm::Log2_32(layout.panelBytes);
  Value low = i32(*sharedUnits + start / 16 + (nextPanel << 16));
  Type wide = ops.getI64Type();
  return make<arith::OrIOp>(
      make<arith::ExtUIOp>(wide, low),
      integer(wide, nextEightLines << 32 | swizzle << 62));
}

void HopperBuilder::beginProducts() { make<NVVM::WgmmaFenceAlignedOp>(); }
void HopperBuilder::commitProducts() { make<NVVM::WgmmaGroupSyncAlignedOp>(); }

void HopperBuilder::awaitProducts(int pending) {
  make<NVVM::WgmmaWaitGroupSyncOp>(pending);
}

Value HopperBuilder::multiply(const Schedule &schedule, Value sums, Value rows,
                              Value columns) {
  const Contraction &c = schedule.contraction();
  using enum NVVM::WGMMATypes;
  // In the order of InputType.
  static constexpr NVVM::WGMMATypes inputs[] = {f32, tf32, f16, bf16,
                                                s8,  e4m3, e5m2};
  auto layout = [](bool row) {
    return row ? NVVM::MMALayout::row : NVVM::MMALayout::col;
  };
  auto kept = sums ? NVVM::WGMMAScaleOut::one : NVVM::WGMMAScaleOut::zero;
  if (!sums)
    sums = make<LLVM::UndefOp>(sumsType(c.accumulator, schedule.columns()));
  return make<NVVM::WgmmaMmaAsyncOp>(
      sums.getType(), sums, rows, columns,
      ops.getAttr<NVVM::MMAShapeAttr>(64, schedule.columns(), c.mma.k),
      inputs[int(c.mma.lhs)], inputs[int(c.mma.rhs)],
      c.accumulator.isF32() ? f32 : s32, kept, NVVM::WGMMAScaleIn::one,
      NVVM::WGMMAScaleIn::one, layout(schedule.pipelines[M].layout.isKMajor),
      layout(!schedule.pipelines[N].layout.isKMajor),
      NVVM::MMAIntOverflowAttr());
}

Values HopperBuilder::takeSums(ValueRange sums) {
  Values elements;
  for (Value sum : sums)
    for (int64_t i :
         llvm::seq(cast<LLVM::LLVMStructType>(sum.getType()).getBody().size()))
      elements.push_back(make<LLVM::ExtractValueOp>(sum, i));
  // Passing them through the wait keeps LLVM from using any of them before it.
  std::string outputs, inputs;
  for (auto [i, element] : llvm::enumerate(elements)) {
    outputs += element.getType().isF32() ? "=f," : "=r,";
    inputs += std::to_string(i) + ",";
  }
  return assembly("wgmma.wait_group.sync.aligned 0;",
                  outputs + inputs + "~{memory}",
                  ValueRange(elements).getTypes(), elements);
}
