// The rules of cuda.h for tensor maps, and the PTX manual's two traversals.
#include "TensorMap.h"
#include "Error.h"

#include <algorithm>
#include <cstring>

namespace ptxsim {

/// Bit 21 of this word is clear: callers clear it to work round a driver bug.
constexpr uint64_t encodedMagic = 0x70616d726f536e65;

static void checkRange(const std::string &what, int64_t value, int64_t least,
                       int64_t most) {
  if (value < least || value > most)
    fail(Status::InvalidValue, what, " is ", value, "; it must be from ", least,
         " to ", most);
}

static void checkMultipleOf16(const std::string &what, uint64_t value) {
  if (value % 16)
    fail(Status::InvalidValue, what, " is ", value,
         "; it must be a multiple of 16");
}

TensorMap::TensorMap(const TensorArguments &arguments, uint32_t rowElements) {
  // By CUtensorMapDataType. The packed types, and swizzles past 3, need sm_100.
  static constexpr uint8_t typeBytes[] = {1, 2, 4, 4, 8, 8, 2,
                                          4, 8, 2, 4, 4, 4};
  constexpr unsigned firstFloatType = 6, firstRoundingType = 10;
  if (!arguments.sizes || !arguments.elementStrides ||
      (arguments.rank > 1 && !arguments.strides))
    fail(Status::InvalidValue, "an array is null");
  checkRange("tensorDataType", arguments.dataType, 0, std::size(typeBytes) - 1);
  checkRange("interleave", arguments.interleave, 0, 2);
  checkRange("swizzle", arguments.swizzle, 0, 3);
  checkRange("l2Promotion", arguments.l2Promotion, 0, 3);
  checkRange("oobFill", arguments.fill, 0,
             arguments.dataType >= firstFloatType);
  checkMultipleOf16("globalAddress", arguments.address);
  if (arguments.interleave || arguments.fill ||
      arguments.dataType >= firstRoundingType)
    fail(Status::NotSupported, "the simulator has no interleaved layouts, NaN "
                               "fill or types that round");

  magic = encodedMagic;
  address = arguments.address;
  rank = arguments.rank;
  elementBytes = typeBytes[arguments.dataType];
  swizzleMode = arguments.swizzle;
  box[0] = rowElements;
  for (unsigned axis = 0; axis < rank; ++axis) {
    checkRange(join("globalDim[", axis, "]"), arguments.sizes[axis], 1,
               int64_t(1) << 32);
    checkRange(join("elementStrides[", axis, "]"),
               arguments.elementStrides[axis], 1, 8);
    lastIndex[axis] = arguments.sizes[axis] - 1;
    steps[axis] = arguments.elementStrides[axis];
  }
  for (unsigned axis = 0; axis + 1 < rank; ++axis) {
    strides[axis] = arguments.strides[axis];
    checkRange(join("globalStrides[", axis, "]"), strides[axis], 0,
               (int64_t(1) << 40) - 1);
    checkMultipleOf16(join("globalStrides[", axis, "]"), strides[axis]);
  }
  checkMultipleOf16("the box's inner size in bytes", rowBytes());
  if (!swizzleMode)
    return;
  checkRange("the swizzled box's inner size in bytes", rowBytes(), 16,
             swizzleBytes());
  if (rowBytes() < swizzleBytes())
    fail(Status::NotSupported, "the manual gives no layout for rows of ",
         rowBytes(), " bytes under a swizzle of ", swizzleBytes());
}

TensorMap TensorMap::tiled(const TensorArguments &arguments,
                           const uint32_t *box) {
  checkRange("tensorRank", arguments.rank, 1, maxRank);
  if (!box)
    fail(Status::InvalidValue, "boxDim is null");
  for (unsigned axis = 0; axis < arguments.rank; ++axis)
    checkRange(join("boxDim[", axis, "]"), box[axis], 1, 256);
  TensorMap map(arguments, box[0]);
  std::copy_n(box, arguments.rank, map.box);
  return map;
}

/// Corners and offsets share 16 bits among the spatial axes.
static unsigned spatialBits(unsigned rank) { return 16 / (rank - 2); }

TensorMap TensorMap::im2col(const TensorArguments &arguments, const int *lower,
                            const int *upper, uint32_t channels,
                            uint32_t pixels) {
  checkRange("tensorRank", arguments.rank, 3, maxRank);
  checkRange("channelsPerPixel", channels, 1, 256);
  checkRange("pixelsPerColumn", pixels, 1, 1024);
  if (!lower || !upper)
    fail(Status::InvalidValue, "a corner is null");
  TensorMap map(arguments, channels);
  map.pixels = pixels;
  int limit = 1 << (spatialBits(map.rank) - 1);
  for (unsigned i = 0; i + 2 < map.rank; ++i) {
    checkRange(join("pixelBoxLowerCorner[", i, "]"), lower[i], -limit,
               limit - 1);
    checkRange(join("pixelBoxUpperCorner[", i, "]"), upper[i], -limit,
               limit - 1);
    if (map.size(i + 1) + upper[i] <= lower[i])
      fail(Status::InvalidValue, "the bounding box is empty along axis ",
           i + 1);
    map.lower[i] = lower[i];
    map.upper[i] = upper[i];
  }
  return map;
}

TensorMap TensorMap::read(const uint8_t *storage, unsigned rank, bool im2col) {
  TensorMap map;
  std::memcpy(&map, storage, sizeof map);
  if (map.magic != encodedMagic)
    fail(Status::IllegalInstruction, "the operand is no encoded tensor map");
  if (map.rank != rank || (map.pixels != 0) != im2col)
    fail(Status::IllegalInstruction, "the tensor map is ",
         map.pixels ? "im2col" : "tiled", " of rank ", map.rank);
  return map;
}

TensorRow TensorMap::rowAt(const int64_t *coordinates) const {
  uint64_t start = address + coordinates[0] * elementBytes;
  for (unsigned axis = 1; axis < rank; ++axis) {
    if (coordinates[axis] < 0 || coordinates[axis] >= size(axis))
      return {};
    start += coordinates[axis] * strides[axis - 1];
  }
  auto bytes = [&](int64_t elements) {
    return uint32_t(std::clamp<int64_t>(elements, 0, box[0]) * elementBytes);
  };
  return {start, bytes(-coordinates[0]), bytes(size(0) - coordinates[0])};
}

std::vector<TensorRow> TensorMap::tileRows(const int64_t *start) const {
  std::vector<TensorRow> rows;
  int64_t at[maxRank];
  std::copy_n(start, rank, at);
  for (unsigned axis = 0; axis < rank;) {
    rows.push_back(rowAt(at));
    for (axis = 1;
         axis < rank && (at[axis] += steps[axis]) >= start[axis] + box[axis];
         ++axis)
      at[axis] = start[axis];
    if (rows.size() * rowBytes() > 256 * 1024)
      fail(Status::IllegalInstruction, "the box is larger than shared memory");
  }
  return rows;
}

/// The filter's base walks the bounding box, W fastest, and then goes on to the
/// next image; each pixel is read at the base plus the offsets.
std::vector<TensorRow> TensorMap::im2colRows(const int64_t *start,
                                             const uint16_t *offsets) const {
  unsigned image = rank - 1;
  auto end = [&](unsigned axis) { return size(axis) + upper[axis - 1]; };
  for (unsigned axis = 1; axis < image; ++axis) {
    if (start[axis] < lower[axis - 1] || start[axis] >= end(axis))
      fail(Status::IllegalInstruction, "im2col coordinate ", axis, " is ",
           start[axis], ", outside the bounding box from ", lower[axis - 1],
           " to ", end(axis) - 1);
    if (offsets[axis - 1] >> spatialBits(rank))
      fail(Status::IllegalInstruction, "im2col offset ", offsets[axis - 1],
           " does not fit ", spatialBits(rank), " bits");
  }
  std::vector<TensorRow> rows;
  int64_t base[maxRank], at[maxRank];
  std::copy_n(start, rank, base);
  while (rows.size() < pixels) {
    for (unsigned axis = 0; axis < rank; ++axis)
      at[axis] = base[axis] + (axis && axis < image ? offsets[axis - 1] : 0);
    rows.push_back(rowAt(at));
    for (unsigned axis = 1;
         base[axis] += steps[axis], axis < image && base[axis] >= end(axis);
         ++axis)
      base[axis] = lower[axis - 1];
  }
  return rows;
}

std::vector<TensorRow> TensorMap::rows(const int64_t *start,
                                       const uint16_t *offsets) const {
  if (start[0] * elementBytes % 16)
    fail(Status::IllegalInstruction, "the innermost coordinate ", start[0],
         " is not at a multiple of 16 bytes");
  return pixels ? im2colRows(start, offsets) : tileRows(start);
}

} // namespace ptxsim
