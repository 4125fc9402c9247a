// Math ops become hardware approximations, device library calls or polynomials.

#include "Math.h"
#include "dnn/Conversion/GPUToBinary/DeviceLibrary.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

#include <numbers>

using namespace dnn;

/// Functions for which neither back end has an expansion.
static constexpr StringLiteral kLibraryFunctions[] = {
    "erf",   "erfc",  "tanh",  "powf", "log1p", "expm1", "sin",
    "cos",   "tan",   "atan",  "asin", "acos",  "sinh",  "cosh",
    "asinh", "acosh", "atanh", "cbrt", "atan2"};

static bool isScalarF32(Operation *op) {
  return op->getResult(0).getType().isF32();
}

static void callDeviceLibrary(Operation *module, Operation *op) {
  StringRef function = op->getName().stripDialect();
  std::string name =
      ("__ocml_" + (function == "powf" ? "pow" : function) + "_f32").str();
  auto callee =
      cast_or_null<LLVM::LLVMFuncOp>(SymbolTable::lookupSymbolIn(module, name));
  auto b = OpBuilder::atBlockBegin(&module->getRegion(0).front());
  if (!callee)
    callee = LLVM::LLVMFuncOp::create(
        b, op->getLoc(), name,
        LLVM::LLVMFunctionType::get(b.getF32Type(),
                                    llvm::to_vector(op->getOperandTypes())));
  b.setInsertionPoint(op);
  op->replaceAllUsesWith(
      LLVM::CallOp::create(b, op->getLoc(), callee, op->getOperands()));
  op->erase();
}

/// One instruction, good to a unit in the last place. Subnormals are zeros to
/// it.
static Value approximate(OpBuilder &b, bool reciprocal, Value x,
                         const Target &target) {
  StringRef name = target.isAMD()
                       ? reciprocal ? "llvm.amdgcn.rcp" : "llvm.amdgcn.exp2"
                   : reciprocal ? "llvm.nvvm.rcp.approx.ftz.f"
                                : "llvm.nvvm.ex2.approx.ftz";
  return LLVM::CallIntrinsicOp::create(b, x.getLoc(), x.getType(),
                                       b.getStringAttr(name), x)
      .getResult(0);
}

/// Rewrites `a / (exp(t) + 1)`, which is a sigmoid or SiLU. With a general
/// division and exponential, a norm before it is bound by them and not by
/// memory.
static void lowerLogistic(arith::DivFOp op, const Target &target) {
  auto sum = op.getRhs().getDefiningOp<arith::AddFOp>();
  if (!sum || !isScalarF32(op))
    return;
  unsigned one = matchPattern(sum.getRhs(), m_OneFloat());
  auto power = sum->getOperand(1 - one).getDefiningOp<math::ExpOp>();
  if (!power || !matchPattern(sum->getOperand(one), m_OneFloat()))
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto constant = [&](double value) -> Value {
    return LLVM::ConstantOp::create(b, op.getType(), b.getF32FloatAttr(value));
  };
  Value scaled = LLVM::FMulOp::create(b, power.getOperand(),
                                      constant(std::numbers::log2e));
  // A quarter of the largest float still has a normal reciprocal.
  Value quarter = constant(0.25);
  Value divisor = LLVM::FMAOp::create(b, approximate(b, false, scaled, target),
                                      quarter, quarter);
  Value share =
      LLVM::FMulOp::create(b, approximate(b, true, divisor, target), quarter);
  op.replaceAllUsesWith(
      LLVM::FMulOp::create(b, op.getLhs(), share).getResult());
  op.erase();
}

/// Rewrites `erf(x) + 1`, which is part of GELU. Beside the 1, only erf's
/// absolute error counts, so one formula serves all arguments.
static void lowerNormalCdf(arith::AddFOp op, const Target &target) {
  unsigned one = matchPattern(op.getRhs(), m_OneFloat());
  auto erf = op->getOperand(1 - one).getDefiningOp<math::ErfOp>();
  if (!erf || !isScalarF32(op) ||
      !matchPattern(op->getOperand(one), m_OneFloat()))
    return;
  // A minimax fit of log2(erfc(t)) / t, highest power first, which gives erfc
  // within 3.1e-8. It falls without bound, so large arguments need no clamp.
  static constexpr double kFit[] = {
      -3.32088821e-5, 3.56092758e-4, -1.2321244e-3, -1.14427821e-3,
      2.85340212e-2,  -0.14859052,   -0.918397248,  -1.62790966};
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto constant = [&](double value) -> Value {
    return LLVM::ConstantOp::create(b, op.getType(), b.getF32FloatAttr(value));
  };
  Value x = erf.getOperand(), size = LLVM::FAbsOp::create(b, x);
  Value slope = constant(kFit[0]);
  for (double coefficient : ArrayRef(kFit).drop_front())
    slope = LLVM::FMAOp::create(b, slope, size, constant(coefficient));
  Value tail =
      approximate(b, false, LLVM::FMulOp::create(b, slope, size), target);
  Value isNegative =
      LLVM::FCmpOp::create(b, LLVM::FCmpPredicate::olt, x, constant(0));
  Value rest = LLVM::FSubOp::create(b, constant(2), tail);
  op.replaceAllUsesWith(
      LLVM::SelectOp::create(b, isNegative, tail, rest).getResult());
  op.erase();
  if (erf.use_empty())
    erf.erase();
}

/// NVIDIA's special function unit is good to two units in the last place.
static void useSpecialFunctionUnit(Operation *op) {
  StringRef function = op->getName().stripDialect();
  OpBuilder b(op);
  Location loc = op->getLoc();
  Type f32 = b.getF32Type();
  auto constant = [&](double value) -> Value {
    return LLVM::ConstantOp::create(b, loc, f32, b.getF32FloatAttr(value));
  };
  auto call = [&](StringRef name, Value x) {
    return LLVM::CallIntrinsicOp::create(b, loc, f32, b.getStringAttr(name), x)
        .getResult(0);
  };
  Value x = op->getOperand(0), result;
  if (function == "rsqrt") {
    result = call("llvm.nvvm.rsqrt.approx.f", x);
  } else if (function == "exp2") {
    result = call("llvm.nvvm.ex2.approx", x);
  } else {
    // Rounding x * log2(e) costs |x| units in the last place; the first-order
    // term of what was lost gives them back. The clamp keeps that term finite.
    x = LLVM::MinimumOp::create(
        b, loc, LLVM::MaximumOp::create(b, loc, x, constant(-200)),
        constant(200));
    Value power =
        LLVM::FMulOp::create(b, loc, x, constant(std::numbers::log2e));
    double high = float(std::numbers::ln2);
    Value lost = LLVM::FMAOp::create(b, loc, power, constant(-high), x);
    lost = LLVM::FMAOp::create(b, loc, power,
                               constant(high - std::numbers::ln2), lost);
    result =
        LLVM::FMulOp::create(b, loc, call("llvm.nvvm.ex2.approx", power),
                             LLVM::FAddOp::create(b, loc, lost, constant(1)));
  }
  op->getResult(0).replaceAllUsesWith(result);
  op->erase();
}

static SmallVector<Operation *> findMath(Operation *module,
                                         function_ref<bool(StringRef)> wanted) {
  SmallVector<Operation *> found;
  module->walk([&](Operation *op) {
    StringRef dialect = op->getName().getDialectNamespace();
    if ((dialect == "math" || dialect == "arith") &&
        wanted(op->getName().stripDialect()))
      found.push_back(op);
  });
  return found;
}

/// Upstream has no expansion of log10, and that of clampf exchanges its bounds.
static void prepareExpansion(Operation *op) {
  OpBuilder b(op);
  Location loc = op->getLoc();
  Value x = op->getOperand(0), result;
  if (isa<math::Log10Op>(op)) {
    Value factor = LLVM::ConstantOp::create(
        b, loc, x.getType(), b.getFloatAttr(x.getType(), std::numbers::log10e));
    result =
        LLVM::FMulOp::create(b, loc, math::LogOp::create(b, loc, x), factor);
  } else {
    auto clamp = cast<math::ClampFOp>(op);
    result = LLVM::MaximumOp::create(
        b, loc, LLVM::MinimumOp::create(b, loc, x, clamp.getMax()),
        clamp.getMin());
  }
  op->getResult(0).replaceAllUsesWith(result);
  op->erase();
}

LogicalResult dnn::lowerMath(Operation *module, const Target &target) {
  auto needsLibrary = [](StringRef name) {
    return llvm::is_contained(kLibraryFunctions, name);
  };
  module->walk([&](Operation *op) {
    auto power = dyn_cast<math::Exp2Op>(op);
    if (auto quotient = dyn_cast<arith::DivFOp>(op)) {
      lowerLogistic(quotient, target);
    } else if (auto sum = dyn_cast<arith::AddFOp>(op)) {
      lowerNormalCdf(sum, target);
    } else if (power && isScalarF32(op) &&
               power.getFastmath() == arith::FastMathFlags::afn) {
      OpBuilder b(op);
      power.replaceAllUsesWith(
          approximate(b, false, power.getOperand(), target));
      power.erase();
    }
  });
  if (target.isAMD() && !deviceLibrary().empty())
    for (Operation *op : findMath(module, needsLibrary))
      if (isScalarF32(op))
        callDeviceLibrary(module, op);

  for (Operation *op : findMath(module, needsLibrary))
    guardEdges(op);
  for (Operation *op : findMath(module, [&](StringRef name) {
         return name == "clampf" || (name == "log10" && !target.isAMD());
       }))
    prepareExpansion(op);

  auto needsExpansion = [&](StringRef name) {
    return needsLibrary(name) || name.starts_with("ceildiv") ||
           name == "floordivsi" ||
           (!target.isAMD() && (name == "log" || name == "log2"));
  };
  // An expansion may use functions that need one themselves.
  for (SmallVector<Operation *> ops;
       !(ops = findMath(module, needsExpansion)).empty();) {
    RewritePatternSet patterns(module->getContext());
    populateMathPolynomialApproximationPatterns(patterns, [&](StringRef name) {
      name.consume_front("math.");
      return needsExpansion(name);
    });
    math::populateExpansionPatterns(
        patterns, {"powf", "tan", "sinh", "cosh", "asinh", "acosh", "atanh"});
    arith::populateCeilFloorDivExpandOpsPatterns(patterns);
    bool changed = false;
    (void)applyOpPatternsGreedily(ops, std::move(patterns),
                                  GreedyRewriteConfig().setStrictness(
                                      GreedyRewriteStrictness::ExistingOps),
                                  &changed);
    if (!changed)
      return ops.front()->emitOpError("has no expansion for ") << target.name;
  }

  if (!target.isAMD())
    for (Operation *op : findMath(module, [](StringRef name) {
           return name == "exp" || name == "exp2" || name == "rsqrt";
         })) {
      if (!isScalarF32(op))
        return op->emitOpError("is supported only in f32 on ") << target.name;
      useSpecialFunctionUnit(op);
    }
  return success();
}
