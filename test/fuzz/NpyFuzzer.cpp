// Reads the input as a .npy file, and then all of its elements.

#include "dnnrt/HostTensor.h"

using namespace dnn::rt;

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  Result<HostTensor> tensor = parseNpy({data, size});
  if (!tensor.ok()) {
    assert(tensor.message().find('\n') == std::string::npos);
    return 0;
  }
  assert(tensor->toDoubles().size() <= size);
  auto type = ElementType(size % (int(ElementType::Last) + 1));
  assert(tensor->convert(type)->getShape() == tensor->getShape());
  return 0;
}
