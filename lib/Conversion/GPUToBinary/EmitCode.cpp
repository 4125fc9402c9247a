// Takes each gpu.module through LLVM to a code object.

#include "dnn/Conversion/GPUToBinary/Assemble.h"
#include "dnn/Conversion/GPUToBinary/DeviceLibrary.h"
#include "dnn/Conversion/GPUToBinary/MachineCode.h"
#include "dnn/Conversion/Passes.h"
#include "dnn/Dialect/Kernel/IR/Module.h"
#include "dnn/Support/Error.h"
#include "dnn/Support/FatalErrors.h"
#include "dnn/Target/Target.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Threading.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm-c/Target.h"
#include "llvm-c/Transforms/PassBuilder.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/TargetParser.h"

namespace dnn {
#define GEN_PASS_DEF_EMITCODE
#include "dnn/Conversion/Passes.h.inc"
} // namespace dnn

using namespace dnn;

static std::unique_ptr<llvm::TargetMachine>
createMachine(const Target &target, const llvm::Module &module) {
  [[maybe_unused]] static const bool initialized = [] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmPrinter();
    LLVMInitializeAMDGPUAsmParser();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    return true;
  }();
  llvm::Triple triple(target.isAMD() ? "amdgcn-amd-amdhsa"
                                     : "nvptx64-nvidia-cuda");
  llvm::TargetOptions options;
  // Only what the IR calls fma is fused, so both vendors round alike.
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  std::string cpu = target.name.str(), features, error;
  if (target.isAMD()) {
    features = "+wavefrontsize" + std::to_string(target.waveSize);
    // With halves as registers of their own, LLVM packs 16-bit loads as soon as
    // they are issued, and so waits for a prefetch before the products.
    features += ",-real-true16";
    // LLVM would turn pairs of FMAs into v_dot2, which flushes subnormals on
    // gfx90a and is inexact on gfx11.
    if (!module.getFunction("llvm.amdgcn.fdot2"))
      features += ",-dot10-insts";
    for (StringRef feature : llvm::split(target.idFeatures, ':'))
      if (!feature.empty())
        features += ("," + feature.take_back() + feature.drop_back()).str();
  } else {
    cpu += 'a'; // wgmma is specific to the architecture.
    features = "+ptx82";
    options.MCOptions.ABIName = "shortptr";
  }
  return std::unique_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, cpu, features, options,
                                llvm::Reloc::PIC_));
}

/// Links the functions that the module calls, with the controls they read.
static llvm::Error linkDeviceLibrary(llvm::Module &module,
                                     const Target &target) {
  if (llvm::none_of(module, [](llvm::Function &function) {
        return function.getName().starts_with("__ocml_");
      }))
    return llvm::Error::success();
  auto library = llvm::getLazyBitcodeModule({deviceLibrary(), "ocml"},
                                            module.getContext());
  if (!library)
    return library.takeError();
  (*library)->setDataLayout(module.getDataLayout());
  if (llvm::Linker::linkModules(module, std::move(*library),
                                llvm::Linker::LinkOnlyNeeded))
    return makeError("the ROCm device library does not link");

  for (llvm::Function &function : module)
    if (!function.isDeclaration() &&
        function.getCallingConv() != llvm::CallingConv::AMDGPU_KERNEL) {
      function.setLinkage(llvm::GlobalValue::InternalLinkage);
      function.setAttributes({});
      function.addFnAttr(llvm::Attribute::AlwaysInline);
    }
  llvm::AMDGPU::IsaVersion isa = llvm::AMDGPU::getIsaVersion(target.name);
  for (auto [name, value] :
       std::initializer_list<std::pair<StringRef, unsigned>>{
           {"__oclc_ISA_version",
            isa.Major * 1000 + isa.Minor * 100 + isa.Stepping},
           {"__oclc_wavefrontsize64", target.waveSize == 64},
           {"__oclc_correctly_rounded_sqrt32", 1},
           {"__oclc_daz_opt", 0},
           {"__oclc_finite_only_opt", 0},
           {"__oclc_unsafe_math_opt", 0}})
    if (llvm::GlobalVariable *control = module.getGlobalVariable(name)) {
      control->setInitializer(
          llvm::ConstantInt::get(control->getValueType(), value));
      control->setLinkage(llvm::GlobalValue::InternalLinkage);
    }
  return llvm::Error::success();
}

/// Kernels arrive unrolled and scheduled, so a short pipeline does: it compiles
/// faster than -O3 and leaves their shape alone.
static llvm::Error optimize(llvm::Module &module, llvm::TargetMachine &machine,
                            const Target &target) {
  std::string passes =
      "always-inline,globaldce,function(sroa,early-cse,"
      "instcombine<no-verify-fixpoint>,simplifycfg,"
      "loop-mssa(loop-rotate,licm),simplifycfg,early-cse,adce)";
  if (target.isAMD())
    passes += ",amdgpu-attributor";
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMErrorRef error =
      LLVMRunPasses(llvm::wrap(&module), passes.c_str(),
                    reinterpret_cast<LLVMTargetMachineRef>(&machine), options);
  LLVMDisposePassBuilderOptions(options);
  return llvm::unwrap(error);
}

namespace {

/// Keeps LLVM from pairing instructions: LLVM 22 does not know which pairs
/// gfx11 gets wrong, and its own switch would hold for the whole process.
struct NoPairing : llvm::OptPassGate {
  bool isEnabled() const override { return true; }
  bool shouldRunPass(StringRef pass, StringRef) const override {
    return pass != "gcn-create-vopd";
  }
};

struct EmitCode : dnn::impl::EmitCodeBase<EmitCode> {
  using Base::Base;

  /// Sets `kind` to the format of the result.
  llvm::Expected<LoadableCode> compile(Operation *op, const Target &chip,
                                       StringRef &kind) {
    NoPairing noPairing;
    llvm::LLVMContext context;
    std::string problem;
    context.setDiagnosticHandlerCallBack(
        [](const llvm::DiagnosticInfo *info, void *text) {
          llvm::raw_string_ostream stream(*static_cast<std::string *>(text));
          llvm::DiagnosticPrinterRawOStream printer(stream);
          if (info->getSeverity() == llvm::DS_Error)
            info->print(printer);
        },
        &problem);

    std::unique_ptr<llvm::Module> module =
        translateModuleToLLVMIR(op, context, "dnn");
    if (!module)
      return makeError("the kernel does not translate to LLVM IR");
    std::unique_ptr<llvm::TargetMachine> machine = createMachine(chip, *module);
    module->setTargetTriple(machine->getTargetTriple());
    module->setDataLayout(machine->createDataLayout());
    if (chip.isAMD()) {
      // No earlier version can name a generic target.
      module->addModuleFlag(llvm::Module::Error, "amdhsa_code_object_version",
                            chip.isGeneric() ? 600 : 100 * codeObjectVersion);
      if (llvm::Error error = linkDeviceLibrary(*module, chip))
        return error;
    }
    if (llvm::Error error = optimize(*module, *machine, chip))
      return error;

    SmallString<0> output;
    llvm::raw_svector_ostream stream(output);
    kind = format;
    if (format == "llvm") {
      module->print(stream, nullptr);
      return LoadableCode{output.str().str()};
    }
    if (chip.quirks.pairsReadEarly)
      context.setOptPassGate(noPairing);
    emitMachineCode(*module, *machine,
                    chip.isAMD() && format == "binary"
                        ? llvm::CodeGenFileType::ObjectFile
                        : llvm::CodeGenFileType::AssemblyFile,
                    stream);
    if (!problem.empty())
      return makeError("LLVM: {0}", StringRef(problem).split('\n').first);

    if (format == "binary")
      kind = chip.isAMD()                       ? "hsaco"
             : usePtxas && !findPtxas().empty() ? "cubin"
                                                : "ptx";
    return kind == "hsaco"   ? linkHsaco(output)
           : kind == "cubin" ? assembleCubin(output)
                             : LoadableCode{output.str().str()};
  }

  struct Code {
    StringRef kind;
    LoadableCode loadable;
    std::string error;
  };

  /// The same for modules that differ only in their names and locations.
  static std::string getDigest(gpu::GPUModuleOp module, const Target &chip) {
    std::string text = chip.id();
    llvm::raw_string_ostream stream(text);
    for (Operation &op : *module.getBody())
      op.print(stream, OpPrintingFlags().printGenericOpForm().useLocalScope());
    llvm::BLAKE3 hash;
    hash.update(text);
    return llvm::toStringRef(hash.final()).str();
  }

  /// The code of each module. Those that are new are compiled on the context's
  /// threads.
  std::vector<const Code *> compileDistinct(ArrayRef<gpu::GPUModuleOp> modules,
                                            const Target &chip) {
    std::vector<const Code *> codes;
    std::vector<std::pair<gpu::GPUModuleOp, Code *>> missing;
    for (gpu::GPUModuleOp module : modules) {
      auto [slot, isNew] = compiled.try_emplace(getDigest(module, chip));
      codes.push_back(&slot->second);
      if (isNew)
        missing.emplace_back(module, &slot->second);
    }
    parallelForEach(&getContext(), missing, [&](const auto &task) {
      Code &code = *task.second;
      code.error = catchAllErrors([&] {
        return compile(task.first, chip, code.kind).moveInto(code.loadable);
      });
    });
    return codes;
  }

  llvm::Error emitAll(const Target &chip) {
    if (format != "llvm" && format != "assembly" && format != "binary")
      return makeError(
          "expected the format llvm, assembly or binary, got '{0}'",
          format.getValue());
    if (codeObjectVersion < 4 || codeObjectVersion > 6)
      return makeError("expected code object version 4, 5 or 6, got {0}",
                       codeObjectVersion.getValue());
    auto modules = llvm::to_vector(getOperation().getOps<gpu::GPUModuleOp>());
    for (gpu::GPUModuleOp module : modules)
      if (!module.getOps<gpu::GPUFuncOp>().empty())
        return makeError("expected the LLVM dialect, but got a gpu.func; run "
                         "convert-gpu-to-target-llvm first");
    std::vector<const Code *> codes = compileDistinct(modules, chip);
    for (auto [module, result] : llvm::zip_equal(modules, codes)) {
      const auto &[kind, code, error] = *result;
      if (!error.empty())
        return llvm::createStringError(error);
      if (code.scratchBytes && !allowSpills &&
          !module->hasAttr(kernel::kMaySpillAttrName))
        return makeError("a config that was only guessed spills registers on "
                         "{0}; run kernel-avoid-spills "
                         "before kernel-split",
                         chip.name);
      if (code.scratchBytes)
        emitWarning(module.getLoc()) << "a kernel for " << chip.name
                                     << " spills registers to scratch memory";
      OpBuilder builder(module);
      kernel::CodeOp::create(builder, module.getLoc(), module.getName(), kind,
                             code.bytes, code.registers, code.ldsBytes,
                             code.scratchBytes);
      module.erase();
    }
    return llvm::Error::success();
  }

  void runOnOperation() override {
    FailureOr<Target> chip =
        kernel::resolveTarget(getOperation(), target, cuCount);
    if (failed(chip) || failed(kernel::expectLaunches(getOperation())))
      return signalPassFailure();
    if (llvm::Error error = emitAll(*chip)) {
      emitError(getOperation().getLoc(), llvm::toString(std::move(error)));
      signalPassFailure();
    }
  }

  /// By digest. A network repeats its kernels, and kernel-avoid-spills runs
  /// this pass again and again, with most of them as they were.
  llvm::StringMap<Code> compiled;
};

} // namespace
