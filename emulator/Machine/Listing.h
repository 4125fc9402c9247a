// Decoded instructions, by their address.

#ifndef DNNEMU_MACHINE_LISTING_H
#define DNNEMU_MACHINE_LISTING_H

#include "Machine/Instruction.h"

#include <algorithm>
#include <memory>

namespace dnn::emu {

struct Listing {
  /// Null unless an instruction starts at this offset into the image.
  const Instruction *at(uint64_t address) const {
    auto found = std::ranges::lower_bound(
        instructions, address, {},
        [](const auto &instruction) { return instruction->address; });
    return found != instructions.end() && (*found)->address == address
               ? found->get()
               : nullptr;
  }

  /// Where the code object's image lies in memory.
  uint64_t imageBase = 0;
  /// In order of address.
  std::vector<std::unique_ptr<Instruction>> instructions;
};

} // namespace dnn::emu

#endif // DNNEMU_MACHINE_LISTING_H
