// Disassembles a kernel with LLVM and hands each instruction to its decoder.

#include "Loader/Program.h"
#include "Ops/Decoders.h"

#include "llvm-c/Disassembler.h"
#include "llvm-c/Target.h"

#include <algorithm>
#include <mutex>

namespace dnn::emu {
namespace {

/// Stands where there is nothing to run.
struct Faulting : Instruction {
  explicit Faulting(std::string message) : message(std::move(message)) {}
  void run(Wave &wave) const override {
    throw Fault{Status::LaunchFailure, message,
                wave.exec() ? std::countr_zero(wave.exec()) : -1};
  }
  std::string message;
};

using Disassembler = std::unique_ptr<void, void (*)(void *)>;

Disassembler createDisassembler(const Chip &chip, unsigned waveSize) {
  std::string features =
      waveSize == 32 ? "+wavefrontsize32" : "+wavefrontsize64";
  if (chip.family >= Family::Rdna3)
    features += ",+real-true16";
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUDisassembler();
  });
  Disassembler disassembler(LLVMCreateDisasmCPUFeatures(
                                "amdgcn-amd-amdhsa", chip.name,
                                features.c_str(), nullptr, 0, nullptr, nullptr),
                            LLVMDisasmDispose);
  if (!disassembler)
    fail(Status::NotSupported, "LLVM has no disassembler for %s", chip.name);
  return disassembler;
}

Decoded decodeSingle(Syntax &syntax) {
  for (auto *decoder :
       {decodeVectorAlu, decodeControl, decodeScalarAlu, decodeMatrix,
        decodeCrossLane, decodeLds, decodeVectorMemory, decodeScalarMemory})
    if (Decoded instruction = decoder(syntax))
      return instruction;
  unsupported("the emulator does not implement " + syntax.mnemonic);
}

/// Records the registers that the instruction must find loaded.
void noteRegisters(Instruction &instruction, const Syntax &syntax) {
  syntax.checkAllTaken();
  for (const Operand &operand : syntax.operands) {
    if (!operand.isVector() && !operand.isScalar())
      continue;
    instruction.usedOperands.push_back(operand);
    instruction.uses.add(operand);
  }
}

/// From s_set_gpr_idx_on to _off, gfx9 adds an index to register numbers. LLVM
/// uses this only around moves, which then are RDNA's relative moves.
void applyIndexMode(Syntax &syntax, std::string &mode) {
  if (syntax.mnemonic == "s_set_gpr_idx_on")
    mode = syntax.take("gpr_idx").value_or("");
  else if (syntax.mnemonic == "s_set_gpr_idx_off")
    mode.clear();
  else if (syntax.mnemonic == "v_mov_b32" && (mode == "SRC0" || mode == "DST"))
    syntax.mnemonic = mode == "DST" ? "v_movreld_b32" : "v_movrels_b32";
  else if (!mode.empty() && syntax.mnemonic.starts_with("v_"))
    unsupported("only moves may have indexed registers");
}

Decoded decode(std::string_view text, uint16_t immediate, const Chip &chip,
               unsigned waveSize, std::string &indexMode) {
  size_t split = text.find(" :: ");
  Syntax syntax(text.substr(0, split), chip, waveSize);
  syntax.immediate = immediate;
  try {
    applyIndexMode(syntax, indexMode);
    Decoded instruction;
    if (split == std::string_view::npos) {
      instruction = decodeSingle(syntax);
    } else {
      Syntax second(text.substr(split + 4), chip, waveSize);
      instruction = decodeDual(syntax, second);
      noteRegisters(*instruction, second);
    }
    noteRegisters(*instruction, syntax);
    return instruction;
  } catch (const Unsupported &error) {
    return std::make_unique<Faulting>("unknown instruction: " + error.reason);
  }
}

} // namespace

void Program::decodeRange(void *disassembler, CodeRange range) {
  Instruction *previous = nullptr;
  std::string indexMode;
  auto append = [&](auto &list, Decoded instruction, uint64_t address,
                    std::string_view text) {
    instruction->address = address;
    instruction->text = text;
    if (previous)
      previous->next = instruction.get();
    previous = instruction.get();
    list.push_back(std::move(instruction));
  };
  uint64_t address = range.address, end = range.address + range.size;
  while (address + 4 <= end) {
    uint8_t *bytes = const_cast<uint8_t *>(&object.image[address]);
    uint32_t word;
    std::memcpy(&word, bytes, sizeof word);
    char buffer[512];
    size_t size = LLVMDisasmInstruction(disassembler, bytes, end - address,
                                        address, buffer, sizeof buffer);
    if (!size) {
      append(instructions,
             std::make_unique<Faulting>(
                 "unknown instruction: LLVM cannot decode it"),
             address, formatted(".long 0x%08x", word));
      address += 4;
      continue;
    }
    std::string_view text = buffer;
    while (consumeFront(text, "\t") || consumeBack(text, " "))
      ;
    append(instructions,
           decode(text, uint16_t(word), *object.target.chip, kernel.waveSize(),
                  indexMode),
           address, text);
    address += size;
  }
  append(rangeEnds,
         std::make_unique<Faulting>("the wave runs past the end of its code"),
         address, "");
}

Program::Program(const CodeObject &object, const KernelInfo &kernel)
    : object(object), kernel(kernel) {
  imageBase = reinterpret_cast<uint64_t>(object.image.data());
  const Chip &chip = *object.target.chip;
  if (kernel.waveSize() == 32 && !chip.isRdna())
    fail(Status::InvalidImage, "kernel '%s' asks for wave32, which %s lacks",
         kernel.name.c_str(), chip.name);
  Disassembler disassembler = createDisassembler(chip, kernel.waveSize());
  decodeRange(disassembler.get(), kernel.code);
  if (std::ranges::any_of(instructions, [](const Decoded &instruction) {
        return instruction->text.starts_with("s_swappc");
      }))
    for (CodeRange function : object.functions)
      decodeRange(disassembler.get(), function);
  std::ranges::stable_sort(instructions, {}, [](const Decoded &instruction) {
    return instruction->address;
  });

  if (!at(kernel.code.address))
    fail(Status::InvalidImage, "kernel '%s' has no instructions",
         kernel.name.c_str());
  if (kernel.descriptor.compute_pgm_rsrc1 >>
          llvm::amdhsa::COMPUTE_PGM_RSRC1_FLOAT_ROUND_MODE_32_SHIFT &
      0xf)
    fail(Status::NotSupported, "kernel '%s' does not round to nearest even",
         kernel.name.c_str());
  for (const Decoded &instruction : instructions) {
    instruction->link(*this);
    for (const Operand &operand : instruction->usedOperands) {
      unsigned &used = operand.reg >= firstAgpr ? agprsUsed : vgprsUsed;
      if (operand.isVector())
        used = std::max(used, operand.reg % firstAgpr + operand.count);
    }
  }
}

} // namespace dnn::emu
