// What a kernel builder for an AMD target offers beyond the portable verbs.

#ifndef DNN_CODEGEN_GFX_H
#define DNN_CODEGEN_GFX_H

#include "dnn/Codegen/KernelBuilder.h"

namespace dnn {

class GfxBuilder : public KernelBuilder {
public:
  /// The operands of a buffer instruction. Masked lanes are out of range.
  struct BufferAddress {
    Value descriptor, lane, scalar;
  };

  /// Whether one descriptor covers a buffer; others are reached by 64-bit
  /// address.
  static bool fitsDescriptor(int64_t bytes);
  /// Nothing unless fitsDescriptor().
  virtual std::optional<BufferAddress>
  bufferAddress(const Buffer &buffer, const Index &offset, int accessBytes,
                const Predicate &valid) = 0;

protected:
  using KernelBuilder::KernelBuilder;
};

} // namespace dnn

#endif // DNN_CODEGEN_GFX_H
