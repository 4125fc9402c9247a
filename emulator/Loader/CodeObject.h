// A linked AMDGPU code object, checked and laid out as it would be in memory.

#ifndef DNNEMU_LOADER_CODEOBJECT_H
#define DNNEMU_LOADER_CODEOBJECT_H

#include "Machine/Chip.h"

#include "llvm/Support/AMDHSAKernelDescriptor.h"

#include <cstdint>
#include <span>
#include <vector>

namespace dnn::emu {

struct KernelArgument {
  std::string kind; ///< ".value_kind": "by_value", "hidden_block_count_x", ...
  uint64_t offset = 0, size = 0;

  bool isHidden() const { return kind.starts_with("hidden_"); }
};

/// Instructions, as a part of the image.
struct CodeRange {
  uint64_t address = 0, size = 0;
};

struct KernelInfo {
  std::string name, descriptorSymbol;
  std::vector<KernelArgument> arguments;
  uint64_t argumentBytes = 0, maxWorkgroupSize = 1024, vectorRegisters = 0;
  std::vector<uint64_t> requiredWorkgroupSize;
  llvm::amdhsa::kernel_descriptor_t descriptor = {};
  CodeRange code;

  unsigned waveSize() const {
    return descriptor.kernel_code_properties &
                   llvm::amdhsa::KERNEL_CODE_PROPERTY_ENABLE_WAVEFRONT_SIZE32
               ? 32
               : 64;
  }
};

struct CodeObject {
  /// Throws a Fault that says what is wrong with `file`.
  explicit CodeObject(std::span<const uint8_t> file);
  /// Relocations hold the image's address.
  CodeObject(const CodeObject &) = delete;
  CodeObject &operator=(const CodeObject &) = delete;

  /// The length of an ELF file by its own headers, since HIP passes none.
  static size_t measure(const void *file);

  TargetId target;
  std::vector<uint8_t> image;
  std::vector<KernelInfo> kernels;
  /// What kernels may call.
  std::vector<CodeRange> functions;
};

/// The kernels of an NT_AMDGPU_METADATA note, without descriptor and code.
std::vector<KernelInfo> readMetadata(std::string_view note);

} // namespace dnn::emu

#endif // DNNEMU_LOADER_CODEOBJECT_H
