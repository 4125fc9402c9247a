// A kernel's frame: its function, arguments, grid, control flow and memory.

#include "BuilderState.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace dnn;

void KernelBuilder::registerDialects(DialectRegistry &registry) {
  registry.insert<arith::ArithDialect, gpu::GPUDialect, LLVM::LLVMDialect,
                  math::MathDialect, scf::SCFDialect, vector::VectorDialect>();
  registerGfxDialect(registry);
  registerPtxDialect(registry);
}

std::unique_ptr<KernelBuilder> KernelBuilder::create(const KernelSite &site,
                                                     int threads) {
  return site.target.isAMD() ? createGfxBuilder(site, threads)
                             : createPtxBuilder(site, threads);
}

KernelBuilder::KernelBuilder(const KernelSite &site, int threads)
    : target(site.target), threads(threads), ops(site.op->getContext()),
      loc(site.op->getLoc()), kernelOp(site.op),
      state(std::make_unique<State>(kernel::getFacts(site.op))) {
  state->name = kernelOp.getSymbol() + site.suffix.str();
  ops.setInsertionPointToEnd(kernelOp->getParentOfType<ModuleOp>().getBody());
  auto module = make<gpu::GPUModuleOp>(site.moduleName + site.suffix.str());
  if (kernelOp->hasAttr(kernel::kMaySpillAttrName))
    module->setAttr(kernel::kMaySpillAttrName, ops.getUnitAttr());
  ops.setInsertionPointToEnd(module.getBody());
  auto function =
      make<gpu::GPUFuncOp>(state->name, ops.getFunctionType({}, {}));
  state->function = function;
  ops.setInsertionPointToEnd(&function.front());
  state->entryEnd = make<LLVM::PoisonOp>(ops.getI32Type()).getDefiningOp();
}

KernelBuilder::~KernelBuilder() = default;

void KernelBuilder::finish() {
  make<gpu::ReturnOp>();
  state->entryEnd->erase();
  auto function = cast<gpu::GPUFuncOp>(state->function);
  Block &entry = function->getRegion(0).front();
  Sizes sizes;
  SmallVector<kernel::SizeKind> kinds;
  for (auto &[size, kind, placeholder] : state->sizes) {
    placeholder.replaceAllUsesWith(
        entry.addArgument(placeholder.getType(), loc));
    placeholder.getDefiningOp()->erase();
    state->argumentAttributes.push_back(ops.getDictionaryAttr({}));
    sizes.push_back(size);
    kinds.push_back(kind);
  }
  function.setType(ops.getFunctionType(entry.getArgumentTypes(), {}));
  function.setAllArgAttrs(state->argumentAttributes);
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                    ops.getUnitAttr());
  function.setKnownBlockSize(ArrayRef<int32_t>{threads, 1, 1});
  if (resident)
    function->setAttr("resident_workgroups", ops.getI32IntegerAttr(resident));

  if (state->shared) {
    ops.setInsertionPoint(function);
    auto type = LLVM::LLVMArrayType::get(
        ops.getI8Type(), dynamicShared ? 0 : state->sharedBytes);
    make<LLVM::GlobalOp>(
        type, /*isConstant=*/false,
        dynamicShared ? LLVM::Linkage::External : LLVM::Linkage::Internal,
        state->name + "_lds", Attribute(), state->sharedAlignment,
        /*addrSpace=*/3);
  }

  ops.setInsertionPoint(kernelOp);
  make<kernel::LaunchOp>(
      SymbolRefAttr::get(SymbolTable::getSymbolName(function->getParentOp()),
                         FlatSymbolRefAttr::get(ops.getContext(), state->name)),
      state->hostArguments, state->workgroups, threads,
      state->perCU ? ops.getI64IntegerAttr(state->perCU) : nullptr,
      state->rowLength ? ops.getI64IntegerAttr(state->rowLength) : nullptr,
      state->cluster, dynamicShared ? state->sharedBytes : 0,
      sizes.empty() ? nullptr : ops.getAttr<size::ListAttr>(ArrayRef(sizes)),
      sizes.empty() ? nullptr : ops.getAttr<kernel::SizeKindsAttr>(kinds),
      overlapsPrevious);
}

Value KernelBuilder::atEntry(function_ref<Value()> build) {
  OpBuilder::InsertionGuard guard(ops);
  ops.setInsertionPoint(state->entryEnd);
  return build();
}

Value KernelBuilder::addArgument(Value host, Type type,
                                 ArrayRef<NamedAttribute> attributes) {
  state->hostArguments.push_back(host);
  state->argumentAttributes.push_back(ops.getDictionaryAttr(attributes));
  return state->function->getRegion(0).addArgument(type, loc);
}

Buffer KernelBuilder::bind(Value memref) {
  Buffer &buffer = state->buffers[memref];
  if (!buffer.pointer) {
    auto type = cast<MemRefType>(memref.getType());
    buffer = {
        addArgument(memref, LLVM::LLVMPointerType::get(ops.getContext(), 1)),
        type.getElementType(), kernel::getMostElements(kernelOp, memref),
        !type.hasStaticShape()};
  }
  return buffer;
}

IndexContext &KernelBuilder::context() { return state->context; }

Value KernelBuilder::sizeArgument(const Size &size, kernel::SizeKind kind) {
  for (const State::SizeArgument &known : state->sizes)
    if (known.kind == kind && known.size == size)
      return known.placeholder;
  using enum kernel::SizeKind;
  Type type = ops.getIntegerType(kind == I64 || kind == Multiplier64 ? 64 : 32);
  state->sizes.push_back(
      {size, kind, atEntry([&] { return make<LLVM::PoisonOp>(type); })});
  return state->sizes.back().placeholder;
}

Index KernelBuilder::idVariable(Id which, int64_t min, int64_t max,
                                const Index &end) {
  return define(atEntry([&] { return readId(which); }), min, max,
                which != Id::Thread, 0, end);
}

Index KernelBuilder::threadId() {
  if (!state->thread)
    state->thread = idVariable(Id::Thread, 0, threads - 1);
  return *state->thread;
}

Index KernelBuilder::laneId() { return threadId() % target.waveSize; }

Index KernelBuilder::waveId() {
  if (!state->wave) {
    Value size = i32(target.waveSize);
    Value wave = atEntry([&] {
      return makeUniform(make<arith::DivUIOp>(readId(Id::Thread), size));
    });
    state->wave = define(wave, 0, (threads - 1) / target.waveSize, true, 0);
  }
  return *state->wave;
}

void KernelBuilder::forEachWorkgroup(const Index &count,
                                     function_ref<void(Index)> body) {
  state->workgroups = count.toSize();
  // HIP wants fewer than 2^32 threads along each dimension of a grid.
  int64_t row = std::min<int64_t>(UINT32_MAX / threads, INT32_MAX);
  if (count.max() <= row)
    return body(idVariable(Id::Workgroup, 0, count.max() - 1, count));
  state->rowLength = row;
  Index x = idVariable(Id::Workgroup, 0, row - 1);
  Index id = idVariable(Id::WorkgroupY, 0, (count.max() - 1) / row) * row + x;
  when(Predicate::inRange(id, count),
       [&] { body(define(i64(id), 0, count.max() - 1, true, 0, count)); });
}

std::pair<Index, Index> KernelBuilder::persistentGrid(const Index &count,
                                                      int perCU, int cluster) {
  state->perCU = perCU;
  state->cluster = cluster;
  state->workgroups = count.toSize();
  int64_t most = std::min<int64_t>(count.max(), 1 << 20);
  Index id = idVariable(Id::Workgroup, 0, most - 1);
  return {id, idVariable(Id::WorkgroupCount, 1, most)};
}

Values KernelBuilder::loop(const Index &begin, const Index &end,
                           const Index &step, ValueRange initial,
                           LoopBody body) {
  if (end.max() <= begin.min())
    return initial;
  if (begin.max() < end.min() && end.max() <= begin.min() + step.min())
    return body(begin, initial);

  // Counting in steps keeps the alignment of the index visible.
  bool counted = step.isConstant() && begin.isConstant();
  Index first = counted ? 0 : begin, stride = counted ? 1 : step;
  Index limit = counted ? ceilDiv(end - begin, step) : end;
  bool wide = !(limit + stride).fitsI32() || !first.fitsI32();
  Value lower = materialize(first, wide), upper = materialize(limit, wide),
        increment = materialize(stride, wide);
  // With a body builder, the op gets no terminator of its own.
  auto op = make<scf::ForOp>(lower, upper, increment, initial,
                             [](OpBuilder &, Location, Value, ValueRange) {});
  Block &block = *op.getBody();
  Scope scope(*this, block);
  Index counter =
      define(block.getArgument(0), first.min(), limit.max() - 1,
             begin.isUniform() && end.isUniform() && step.isUniform(),
             ++state->loopDepth, limit);
  make<scf::YieldOp>(body(counted ? begin + counter * step : counter,
                          block.getArguments().drop_front()));
  --state->loopDepth;
  return op->getResults();
}

Values KernelBuilder::loopUntil(const Index &count, ValueRange initial,
                                function_ref<Value(ValueRange)> done,
                                LoopBody body) {
  bool wide = !count.fitsI32();
  Values operands(initial);
  operands.push_back(materialize(0, wide));
  auto op = make<scf::WhileOp>(ValueRange(operands).getTypes(), operands,
                               nullptr, nullptr);

  ++state->loopDepth;
  {
    Block &test = op->getRegion(0).front();
    Scope scope(*this, test);
    Index counter = index(test.getArguments().back(), 0, count.max());
    Value more = condition(Predicate::inRange(counter, count));
    Value stop = done(test.getArguments().drop_back());
    make<scf::ConditionOp>(select(stop, integer(ops.getI1Type(), 0), more),
                           test.getArguments());
  }
  Block &block = op->getRegion(1).front();
  Scope scope(*this, block);
  Index counter = index(block.getArguments().back(), 0, count.max() - 1);
  Values next = body(counter, block.getArguments().drop_back());
  next.push_back(materialize(counter + 1, wide));
  make<scf::YieldOp>(next);
  --state->loopDepth;
  return op->getResults().drop_back();
}

void KernelBuilder::when(const Predicate &predicate,
                         function_ref<void()> body) {
  if (predicate.isAlways())
    body();
  else if (!predicate.isNever())
    when(condition(predicate), body);
}

void KernelBuilder::when(Value condition, function_ref<void()> body) {
  auto op = make<scf::IfOp>(TypeRange(), condition, /*addThenBlock=*/true,
                            /*addElseBlock=*/false);
  Scope scope(*this, *op.thenBlock());
  body();
  make<scf::YieldOp>();
}

Values KernelBuilder::ifElse(Value condition, function_ref<Values()> thenBody,
                             function_ref<Values()> elseBody) {
  // The result types are known only once a branch is built.
  auto draft = make<scf::IfOp>(TypeRange(), condition, /*addThenBlock=*/true,
                               /*addElseBlock=*/true);
  Values yielded;
  for (int i : {0, 1}) {
    Scope scope(*this, draft->getRegion(i).front());
    yielded = i ? elseBody() : thenBody();
    make<scf::YieldOp>(yielded);
  }
  auto op = make<scf::IfOp>(ValueRange(yielded).getTypes(), condition);
  for (int i : {0, 1})
    op->getRegion(i).takeBody(draft->getRegion(i));
  draft->erase();
  return op->getResults();
}

Value KernelBuilder::offsetPointer(Value pointer, const Index &bytes) {
  if (bytes == 0)
    return pointer;
  return state->remember(
      &State::Known::pointers, std::pair(pointer.getAsOpaquePointer(), bytes),
      [&]() -> Value {
        // The constant goes last, into the instruction, and before it the
        // innermost loop's part, so that the rest is hoisted.
        int depth = bytes.depth();
        Index last = bytes.constant();
        if (last == 0)
          last = bytes.filter([&](const Atom &a) { return a.depth == depth; });
        Value base = offsetPointer(pointer, bytes - last);
        bool global =
            cast<LLVM::LLVMPointerType>(pointer.getType()).getAddressSpace() ==
            1;
        return make<LLVM::GEPOp>(pointer.getType(), ops.getI8Type(), base,
                                 ValueRange(materialize(last, global)));
      });
}

Value KernelBuilder::loadPointer(Value pointer, Type type) {
  return make<LLVM::LoadOp>(type, pointer, std::min(bytesOf(type), 16));
}

void KernelBuilder::storePointer(Value pointer, Value value) {
  make<LLVM::StoreOp>(value, pointer, std::min(bytesOf(value.getType()), 16));
}

/// Memory is moved as integers, which every back end keeps whole.
static Type bitsType(Type type) {
  int bytes = bytesOf(type);
  return vectorOf(IntegerType::get(type.getContext(), std::min(bytes, 4) * 8),
                  std::max(bytes / 4, 1));
}

Value KernelBuilder::address(const Buffer &buffer, const Index &offset) {
  constexpr int64_t kNear = 1 << 28;
  int64_t bytes = bytesOf(buffer.elementType);
  if (!buffer.isDynamic)
    return offsetPointer(buffer.pointer, offset * bytes);

  // Neighbouring accesses differ by multiples of a stride. NVIDIA adds one to a
  // shared pointer in one instruction, which holds no register for long.
  Index steps =
      offset.filter([](const Atom &a) { return a.kind == Atom::Host; });
  bool isNarrow = buffer.elements <= INT32_MAX - kNear;
  if (target.isAMD() ||
      llvm::any_of(steps.terms(),
                   [&](Index::Term t) {
                     return !Index(*t.atom).fitsI32() ||
                            std::abs(t.factor) > kNear / bytes;
                   }) ||
      (isNarrow && std::max(-steps.min(), steps.max()) >
                       INT32_MAX - kNear - buffer.elements))
    steps = 0;
  int64_t constant = offset.constant();
  Index rest = offset - steps - constant;
  // With dynamic strides the ranges of the terms say little, but the offset of
  // an element that is touched fits where its buffer does.
  if (!rest.fitsI32() && isNarrow && std::abs(constant) < kNear) {
    auto [known, isNew] = state->narrowed.try_emplace(i32(rest));
    if (isNew)
      known->second = index(known->first, INT32_MIN, INT32_MAX);
    rest = known->second;
  }
  Value pointer = offsetPointer(buffer.pointer, rest * bytes);
  for (auto [atom, factor] : steps.terms())
    pointer =
        assembly("mad.wide.s32 $0, $1, $2, $3;", "=l,r,n,l", pointer.getType(),
                 {i32(Index(*atom)), i32(factor * bytes), pointer},
                 /*hasSideEffects=*/false)
            .front();
  return offsetPointer(pointer, constant * bytes);
}

Value KernelBuilder::load(const Buffer &buffer, const Index &offset, int width,
                          const Predicate &valid) {
  Type element = storageType(buffer.elementType);
  if (valid.isNever())
    return zero(vectorOf(element, width));
  int piece = std::min(width, 16 / bytesOf(element));
  Type type = vectorOf(element, piece);
  Values parts;
  for (int i = 0; i < width; i += piece)
    parts.push_back(
        bitcast(loadBits(buffer, offset + i, bitsType(type), valid), type));
  return concat(parts);
}

Value KernelBuilder::loadUniform(const Buffer &buffer, const Index &offset,
                                 int width, const Predicate &valid) {
  Type type = vectorOf(storageType(buffer.elementType), width);
  Value inBounds = condition(valid);
  Value bits =
      loadPointer(select(inBounds, address(buffer, offset), buffer.pointer),
                  bitsType(type));
  bits.getDefiningOp<LLVM::LoadOp>().setInvariant(true);
  return bitcast(select(inBounds, bits, zero(bits.getType())), type);
}

void KernelBuilder::store(const Buffer &buffer, const Index &offset,
                          Value value, const Predicate &valid) {
  if (valid.isNever())
    return;
  int width = widthOf(value.getType());
  int piece = std::min(width, 16 / bytesOf(buffer.elementType));
  for (int i = 0; i < width; i += piece) {
    Value part = slice(value, i, piece);
    storeBits(buffer, offset + i, bitcast(part, bitsType(part.getType())),
              valid);
  }
}

int64_t KernelBuilder::allocateShared(int64_t bytes, int64_t alignment) {
  int64_t offset = llvm::alignTo(state->sharedBytes, alignment);
  state->sharedBytes = offset + bytes;
  state->sharedAlignment = std::max(state->sharedAlignment, alignment);
  return offset;
}

Value KernelBuilder::sharedAddress(const Index &byteOffset) {
  if (!state->shared)
    state->shared = atEntry([&] {
      return make<LLVM::AddressOfOp>(
          LLVM::LLVMPointerType::get(ops.getContext(), 3),
          state->name + "_lds");
    });
  return offsetPointer(state->shared, byteOffset);
}

Value KernelBuilder::loadShared(Type type, const Index &byteOffset) {
  return bitcast(loadPointer(sharedAddress(byteOffset), bitsType(type)), type);
}

void KernelBuilder::storeShared(const Index &byteOffset, Value value) {
  storePointer(sharedAddress(byteOffset),
               bitcast(value, bitsType(value.getType())));
}

Value KernelBuilder::shuffleXor(Value value, int mask) {
  Value bits = bitcast(value, bitsType(value.getType()));
  Values words;
  for (int i = 0; i < widthOf(bits.getType()); ++i)
    words.push_back(shuffleWord(slice(bits, i), mask));
  return bitcast(concat(words), value.getType());
}

Value KernelBuilder::intrinsic(StringRef name, Type result,
                               ValueRange operands) {
  StringAttr symbol = ops.getStringAttr(name);
  if (result)
    return make<LLVM::CallIntrinsicOp>(result, symbol, operands).getResult(0);
  make<LLVM::CallIntrinsicOp>(symbol, operands);
  return {};
}

Values KernelBuilder::assembly(StringRef text, StringRef constraints,
                               TypeRange results, ValueRange operands,
                               bool hasSideEffects) {
  Type result = results.size() == 1 ? results.front() : Type();
  if (results.size() > 1)
    result = LLVM::LLVMStructType::getLiteral(ops.getContext(),
                                              llvm::to_vector(results));
  Value value = make<LLVM::InlineAsmOp>(
                    result, operands, text, constraints, hasSideEffects,
                    /*is_align_stack=*/false, LLVM::TailCallKind::None,
                    LLVM::AsmDialectAttr(), ArrayAttr())
                    .getRes();
  Values values;
  for (int64_t i = 0, e = results.size(); i < e; ++i)
    values.push_back(e == 1 ? value : make<LLVM::ExtractValueOp>(value, i));
  return values;
}
