// Feeds the emulator's loader and its parser of instruction text.

#include "Loader/CodeObject.h"
#include "Machine/Fault.h"
#include "Ops/Syntax.h"

#include <cstdlib>

using namespace dnn::emu;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  std::string_view text(reinterpret_cast<const char *>(data), size);
  Syntax syntax(text.substr(0, 200), *TargetId::parse("gfx942").chip, 64);
  for (const Operand &operand : syntax.operands)
    if (operand.reg + operand.count >
        (operand.isScalar() ? sreg::fileSize : vectorFileSize))
      std::abort();
  try {
    CodeObject object({data, size});
    // What the decoder and the launch rely on.
    for (const KernelInfo &kernel : object.kernels) {
      if (kernel.code.address > object.image.size() ||
          kernel.code.size > object.image.size() - kernel.code.address)
        std::abort();
      for (const KernelArgument &argument : kernel.arguments)
        if (argument.offset + argument.size > kernel.argumentBytes)
          std::abort();
    }
  } catch (const Fault &fault) {
    if (fault.message.empty())
      std::abort();
  }
  return 0;
}
