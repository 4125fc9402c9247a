// Lowers tiled kernels to the LLVM dialect.

#include "dnn/Conversion/Passes.h"
#include "dnn/Dialect/Kernel/IR/Module.h"
#include "dnn/Support/FatalErrors.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/BasicPtxBuilderInterface.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Threading.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/DialectConversion.h"

#include "Math.h"

namespace dnn {
#define GEN_PASS_DEF_CONVERTGPUTOTARGETLLVM
#include "dnn/Conversion/Passes.h.inc"
} // namespace dnn

using namespace dnn;

/// A kernel's arguments have LLVM types already, so only its frame changes.
static void convertFunction(gpu::GPUFuncOp function, const Target &target) {
  OpBuilder b(function);
  Region &body = function.getBody();
  auto type =
      LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(b.getContext()),
                                  llvm::to_vector(body.getArgumentTypes()));
  auto kernel =
      LLVM::LLVMFuncOp::create(b, function->getLoc(), function.getName(), type);
  kernel.setArgAttrsAttr(function.getArgAttrsAttr());
  kernel.getBody().takeBody(body);

  auto block = function.getKnownBlockSizeAttr();
  auto resident = function->getAttrOfType<IntegerAttr>("resident_workgroups");
  if (target.isAMD()) {
    kernel->setAttr("rocdl.kernel", b.getUnitAttr());
    kernel->setAttr("rocdl.flat_work_group_size",
                    b.getStringAttr(Twine(block[0]) + "," + Twine(block[0])));
    if (resident) {
      int waves = resident.getInt() * block[0] / target.waveSize;
      kernel->setAttr("rocdl.waves_per_eu", b.getI32IntegerAttr(std::clamp(
                                                waves / target.simdsPerCU, 1,
                                                target.maxWavesPerSimd)));
    }
  } else {
    kernel->setAttr("nvvm.kernel", b.getUnitAttr());
    kernel->setAttr("nvvm.maxntid", block);
    // A tensor map must be addressed where the launch put it, not in a copy.
    for (unsigned i = 0; i < kernel.getNumArguments(); ++i)
      if (kernel.getArgAttr(i, "llvm.byval"))
        kernel.setArgAttr(i, "nvvm.grid_constant", b.getUnitAttr());
    if (resident)
      kernel->setAttr("nvvm.minctasm", resident);
  }

  Operation *terminator = kernel.getBody().back().getTerminator();
  b.setInsertionPoint(terminator);
  LLVM::ReturnOp::create(b, terminator->getLoc(), ValueRange());
  terminator->erase();
  function->erase();
}

static LogicalResult convertModule(gpu::GPUModuleOp module,
                                   const Target &target) {
  MLIRContext *context = module->getContext();
  for (auto function :
       llvm::make_early_inc_range(module.getOps<gpu::GPUFuncOp>())) {
    if (!function.getKnownBlockSize())
      return function.emitOpError("has no known_block_size");
    convertFunction(function, target);
  }
  if (failed(lowerMath(module, target)))
    return failure();

  LLVMTypeConverter types(context);
  RewritePatternSet patterns(context);
  populateSCFToControlFlowConversionPatterns(patterns);
  cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  populateMathToLLVMConversionPatterns(types, patterns);
  populateVectorToLLVMConversionPatterns(types, patterns);
  ub::populateUBToLLVMConversionPatterns(types, patterns);
  populateNVVMToLLVMConversionPatterns(patterns);

  LLVMConversionTarget legal(*context);
  legal.addIllegalDialect("arith", "cf", "math", "scf", "ub", "vector");
  legal.addLegalDialect("rocdl");
  // Some nvvm ops exist only as inline PTX.
  legal.addDynamicallyLegalDialect(
      [](Operation *op) {
        auto ptx = dyn_cast<NVVM::BasicPtxBuilderInterface>(op);
        return !ptx || ptx.hasIntrinsic();
      },
      "nvvm");
  ConversionConfig config;
  config.allowPatternRollback = false;
  return applyPartialConversion(module, legal, std::move(patterns), config);
}

namespace {

struct ConvertGPUToTargetLLVM
    : dnn::impl::ConvertGPUToTargetLLVMBase<ConvertGPUToTargetLLVM> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Target> chip =
        kernel::resolveTarget(getOperation(), target, cuCount);
    if (failed(chip) || failed(kernel::expectLaunches(getOperation())))
      return signalPassFailure();
    auto modules = llvm::to_vector(getOperation().getOps<gpu::GPUModuleOp>());
    auto convert = [&](gpu::GPUModuleOp module) -> LogicalResult {
      LogicalResult result = failure();
      if (llvm::Error fatal =
              catchFatalErrors([&] { result = convertModule(module, *chip); }))
        return emitError(module.getLoc(), llvm::toString(std::move(fatal)));
      return result;
    };
    if (failed(failableParallelForEach(&getContext(), modules, convert)))
      signalPassFailure();
  }
};

} // namespace
