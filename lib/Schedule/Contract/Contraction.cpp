// Orders a contraction's loops by its strides, and picks its MMA instruction.

#include "dnn/Schedule/Contract/Contraction.h"
#include "dnn/Schedule/Contract/Bf16x3.h"
#include "dnn/Schedule/Contract/Patch.h"
#include "dnn/Support/Error.h"
#include "mlir/IR/TypeUtilities.h"

using namespace dnn;
using namespace dnn::contract;

int64_t Contraction::strideOf(kernel::ViewAttr view, unsigned loop) const {
  if (!knownStrides.contains({view, loop})) {
    SmallVector<Index> point(extents.size());
    kernel::ViewAttr largest = view.getLargest();
    int64_t origin = offsetAt(largest, point);
    for (auto [other, value] : llvm::enumerate(point)) {
      value = 1;
      knownStrides[{view, other}] = std::abs(offsetAt(largest, point) - origin);
      value = 0;
    }
  }
  return knownStrides.at({view, loop});
}

Size Contraction::sizeOf(ArrayRef<unsigned> loops) const {
  Size product = 1;
  for (unsigned loop : loops)
    product *= sizes[loop];
  return product;
}

int64_t Contraction::volume(ArrayRef<unsigned> loops) const {
  int64_t product = 1;
  for (unsigned loop : loops)
    product *= extents[loop];
  return product;
}

SmallVector<int> Contraction::periodsOf(ArrayRef<unsigned> loops, int longest,
                                        int longestPower) const {
  SmallVector<int> periods;
  for (size_t count = 1;
       count <= loops.size() && sizes[loops[loops.size() - count]].isStatic();
       ++count)
    if (int64_t period = volume(loops.take_back(count));
        period <= (llvm::isPowerOf2_64(period) ? longestPower : longest))
      periods.push_back(period);
  return periods;
}

bool Contraction::hasChannelsLast() const {
  kernel::ViewAttr view = operands[lhsSide()].view;
  return llvm::any_of(ordersK.front(), [&](unsigned loop) {
    return strideOf(view, loop) == 1 &&
           llvm::is_contained(view.getMap().getResults(),
                              getAffineDimExpr(loop, view.getContext()));
  });
}

static std::optional<InputType> inputTypeOf(Type type, const Target &target,
                                            bool tf32) {
  bool fnuz = target.fp8 == Fp8Flavour::FNUZ,
       ocp = target.fp8 == Fp8Flavour::OCP;
  if (type.isF32())
    return tf32 ? InputType::TF32 : InputType::F32;
  if (type.isF16())
    return InputType::F16;
  if (type.isBF16())
    return InputType::BF16;
  if (type.isInteger(8) && !type.isUnsignedInteger())
    return InputType::I8;
  if ((fnuz && isa<Float8E4M3FNUZType>(type)) ||
      (ocp && isa<Float8E4M3FNType>(type)))
    return InputType::E4M3;
  if ((fnuz && isa<Float8E5M2FNUZType>(type)) ||
      (ocp && isa<Float8E5M2Type>(type)))
    return InputType::E5M2;
  return std::nullopt;
}

/// Takes the operands as they are if it can, or else widens them without loss.
static llvm::Error chooseMultiplier(Contraction &c) {
  Type rows = c.operands[M].type, columns = c.operands[N].type;
  auto tryTypes = [&](Type rowType, Type columnType, bool tf32) {
    auto lhs = inputTypeOf(rowType, c.target, tf32),
         rhs = inputTypeOf(columnType, c.target, tf32);
    for (const MmaInstruction &mma : c.target.mmaInstructions) {
      // Wave instructions get the columns first; see WaveLayout.
      bool inOrder = mma.kind == MmaKind::WGMMA;
      if (mma.lhs != (inOrder ? lhs : rhs) || mma.rhs != (inOrder ? rhs : lhs))
        continue;
      c.mma = mma;
      c.operands[M].stagedType = rowType;
      c.operands[N].stagedType = columnType;
      return true;
    }
    return false;
  };
  auto isFloat = [](Type type, int bytes) {
    return isa<FloatType>(type) && bytesOf(type) <= bytes;
  };

  Builder types(rows.getContext());
  bool floats =
      isFloat(rows, 4) && isFloat(columns, 4) && c.accumulator.isF32();
  bool integers =
      rows.isInteger() && columns.isInteger() && c.accumulator.isInteger(32);
  bool tf32 = c.op.getTf32() && rows.isF32() && columns.isF32();
  bool small = isFloat(rows, 1) && isFloat(columns, 1);
  if ((floats || integers) && tryTypes(rows, columns, tf32)) {
    // An fp8 instruction that shortens its sums loses bits even within one
    // step, so only a wider one is exact.
    if (small && c.target.quirks.fp8SumBits < 24 && !c.op.getFastAccum())
      tryTypes(types.getF16Type(), types.getF16Type(), false);
    c.scalesSubnormals = rows.isF16() && c.target.quirks.flushesF16 &&
                         !c.op.getFlushSubnormals();
    return llvm::Error::success();
  }
  if (!floats)
    return makeError(
        "{0} cannot sum products of {1} and {2} in {3}; it sums floats in "
        "f32 and i8 in i32",
        c.target.name, rows, columns, c.accumulator);

  for (Type wide : {Type(types.getBF16Type()), Type(types.getF16Type()),
                    Type(types.getF32Type())})
    if ((small || wide.isF32()) && tryTypes(wide, wide, false))
      break;
  std::string what = tf32 ? "tf32"
                     : rows == columns
                         ? llvm::formatv("{0}", rows).str()
                         : llvm::formatv("{0} by {1}", rows, columns).str();
  c.fallback =
      llvm::formatv("{0} has no instruction that multiplies {1}; using {2}",
                    c.target.name, what, c.operands[M].stagedType);
  return llvm::Error::success();
}

static void findTrims(Contraction &c, kernel::ViewAttr view) {
  IndexContext context;
  SmallVector<Index> point = anyPoint(c.sizes, context);
  ArrayRef<LoopRole> roles = c.op.getRoles();

  for (auto [expression, size] :
       llvm::zip(view.getMap().getResults(), view.getSizes())) {
    Index coordinate = evaluate(expression, point), base = coordinate;
    Trim trim{expression, size.constant(), 1, std::nullopt};
    for (auto [atom, factor] : coordinate.terms())
      for (unsigned loop : c.ordersK.front())
        if (Index(*atom) == point[loop] && factor > 0 && !trim.loop) {
          trim.loop = loop;
          trim.factor = factor;
          base = base - point[loop] * factor;
        }
    bool others = llvm::any_of(llvm::seq(roles.size()), [&](size_t loop) {
      return roles[loop] != LoopRole::Batch && base.uses(point[loop]);
    });
    if (!others && size.isStatic() && !base.isConstant() &&
        coordinate.max() >= trim.size)
      c.trims.push_back(trim);
  }
}

llvm::Expected<Contraction>
Contraction::analyze(kernel::ContractOp op, const Target &target,
                     std::array<kernel::ViewAttr, 2> views) {
  Contraction c{op, target, op.getExtents(), kernel::getFacts(op),
                typicalOf(op.getExtents())};
  c.outputView = op.getView(2 + op.getInputs().size());
  c.accumulator = op.getAccumulatorType();

  // Outermost first.
  auto loopsOf = [&](LoopRole role, function_ref<int64_t(unsigned)> stride) {
    Loops loops;
    for (unsigned loop = 0; loop < c.extents.size(); ++loop)
      if (op.getRoles()[loop] == role && c.sizes[loop] != 1)
        loops.push_back(loop);
    auto key = [&](unsigned loop) {
      return std::tuple(stride(loop), -c.extents[loop]);
    };
    llvm::stable_sort(loops,
                      [&](unsigned a, unsigned b) { return key(a) > key(b); });
    return loops;
  };
  auto outputStride = [&](unsigned loop) {
    return c.strideOf(c.outputView, loop);
  };

  std::pair<int64_t, int64_t> contiguity[2];
  for (unsigned i : {0, 1}) {
    Value buffer = op->getOperand(i);
    kernel::ViewAttr view = views[i];
    // Loads recur and stores do not, so an operand's vectors outrank the
    // output's.
    Loops loops = loopsOf(i ? LoopRole::N : LoopRole::M, [&](unsigned loop) {
      return hasVectors(view, c.sizes, loop, 8) ? 0 : outputStride(loop);
    });
    contiguity[i] = {INT64_MAX, 0};
    for (unsigned loop : loops)
      contiguity[i] =
          std::min(contiguity[i], {outputStride(loop), -c.extents[loop]});
    c.operands[i] = {i,
                     buffer,
                     view,
                     getElementTypeOrSelf(buffer),
                     {},
                     loops,
                     view.getTypical(),
                     i == 0 && !op.getPrologue().empty()};
  }
  if (contiguity[0] < contiguity[1])
    std::swap(c.operands[0], c.operands[1]);

  c.batchLoops = loopsOf(LoopRole::Batch, outputStride);
  c.splitLoop = op.getSplitLoop();

  Loops k = loopsOf(LoopRole::K, [&](unsigned loop) {
    return std::min(c.strideOf(views[0], loop), c.strideOf(views[1], loop));
  });
  c.ordersK.push_back(k);
  unsigned *longest = llvm::max_element(
      k, [&](unsigned a, unsigned b) { return c.extents[a] < c.extents[b]; });
  if (longest != k.end() && c.extents[*longest] > c.extents[k.back()] &&
      (c.sizes[*longest].isStatic() || c.sizes[*longest].isMultipleOf(32))) {
    std::rotate(longest, longest + 1, k.end());
    c.ordersK.push_back(k);
  }
  for (const Operand &operand : c.operands)
    findTrims(c, operand.view);

  if (llvm::Error error = chooseMultiplier(c))
    return error;
  c.slides = findSlides(c);
  return c;
}

std::optional<Contraction> contract::asBf16x3(Contraction c) {
  // The error of a shorter sum could exceed what its length allows.
  constexpr int64_t kShortestSum = 64;
  if (c.mma.lhs != InputType::F32 || c.target.quirks.flushesBF16 ||
      !c.operands[M].type.isF32() || !c.operands[N].type.isF32() ||
      c.sizeOf(c.ordersK.front()).range(c.facts).min < kShortestSum)
    return std::nullopt;
  const auto *mma =
      llvm::find_if(c.target.mmaInstructions, [](const MmaInstruction &m) {
        return m.lhs == InputType::BF16;
      });
  if (mma == c.target.mmaInstructions.end())
    return std::nullopt;
  c.mma = *mma;
  c.pieces = kPieces;
  c.products = std::size(kPieceProducts);
  for (Operand &operand : c.operands)
    operand.stagedType = BFloat16Type::get(c.op.getContext());
  c.slides = findSlides(c);
  return c;
}
