// A kernel's instructions, decoded once and linked to each other.

#ifndef DNNEMU_LOADER_PROGRAM_H
#define DNNEMU_LOADER_PROGRAM_H

#include "Loader/CodeObject.h"
#include "Machine/Instruction.h"

#include <memory>

namespace dnn::emu {

class Program {
public:
  /// Decodes `kernel` and the functions that it might call. What cannot be
  /// decoded is a fault only when a wave reaches it.
  Program(const CodeObject &object, const KernelInfo &kernel);

  /// Null unless an instruction starts at this offset into the image.
  const Instruction *at(uint64_t address) const;
  uint64_t imageBase() const {
    return reinterpret_cast<uint64_t>(object.image.data());
  }

  const CodeObject &object;
  const KernelInfo &kernel;
  /// One more than the highest register that an instruction names.
  unsigned vgprsUsed = 1, agprsUsed = 0;

private:
  void decodeRange(void *disassembler, CodeRange range);

  /// In order of address.
  std::vector<std::unique_ptr<Instruction>> instructions;
  std::vector<std::unique_ptr<Instruction>> rangeEnds;
};

} // namespace dnn::emu

#endif // DNNEMU_LOADER_PROGRAM_H
