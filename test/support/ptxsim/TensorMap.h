// TMA descriptors: the driver's checks on them, and which bytes a copy moves.
#pragma once

#include <cstdint>
#include <vector>

namespace ptxsim {

/// What cuTensorMapEncodeTiled and cuTensorMapEncodeIm2col have in common.
struct TensorArguments {
  unsigned dataType, rank;
  uint64_t address;
  const uint64_t *sizes, *strides;
  const uint32_t *elementStrides;
  unsigned interleave, swizzle, l2Promotion, fill;
};

/// A run of the innermost axis; its bytes below `begin` and from `end` on lie
/// outside the tensor.
struct TensorRow {
  uint64_t address;
  uint32_t begin, end;
};

/// The simulator's own contents of an opaque CUtensorMap. Axis 0 is innermost.
class TensorMap {
public:
  static constexpr unsigned storageBytes = 128, maxRank = 5;

  static TensorMap tiled(const TensorArguments &arguments, const uint32_t *box);
  static TensorMap im2col(const TensorArguments &arguments, const int *lower,
                          const int *upper, uint32_t channels, uint32_t pixels);
  /// Checks that `storage` holds a map of the kind that an instruction names.
  static TensorMap read(const uint8_t *storage, unsigned rank, bool im2col);

  uint32_t rowBytes() const { return box[0] * elementBytes; }
  /// 16 for none.
  uint32_t swizzleBytes() const { return 16 << swizzleMode; }

  /// The rows of a copy, in the order in which they lie in shared memory.
  std::vector<TensorRow> rows(const int64_t *start,
                              const uint16_t *offsets) const;

private:
  TensorMap() = default;
  TensorMap(const TensorArguments &arguments, uint32_t rowElements);
  int64_t size(unsigned axis) const { return int64_t(lastIndex[axis]) + 1; }
  TensorRow rowAt(const int64_t *coordinates) const;
  std::vector<TensorRow> tileRows(const int64_t *start) const;
  std::vector<TensorRow> im2colRows(const int64_t *start,
                                    const uint16_t *offsets) const;

  uint64_t address = 0, magic = 0, strides[maxRank - 1] = {};
  uint32_t lastIndex[maxRank] = {};
  uint16_t box[maxRank] = {}, pixels = 0;
  int16_t lower[maxRank - 2] = {}, upper[maxRank - 2] = {};
  uint8_t steps[maxRank] = {}, rank = 0, elementBytes = 0, swizzleMode = 0;
};
static_assert(sizeof(TensorMap) <= TensorMap::storageBytes);

} // namespace ptxsim
