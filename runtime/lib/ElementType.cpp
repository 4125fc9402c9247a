// Conversions between double and the element types.

#include "dnnrt/ElementType.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace dnn::rt {
namespace {

/// A float format narrower than f32. Codes are without the sign bit.
struct SmallFloat {
  int width, mantissaBits, bias;
  uint32_t largestCode, nanCode;
  bool hasInfinity;

  uint32_t signBit() const { return 1u << (width - 1); }
  /// The FNUZ formats spend the pattern of -0 on their only NaN.
  bool hasNegativeZero() const { return nanCode != signBit(); }

  double decode(uint32_t bits) const {
    uint32_t code = bits & (signBit() - 1);
    double sign = bits & signBit() ? -1 : 1;
    if (hasInfinity && code == largestCode + 1)
      return sign * std::numeric_limits<double>::infinity();
    if (code > largestCode || bits == nanCode)
      return std::numeric_limits<double>::quiet_NaN();
    int exponent = std::max<int>(code >> mantissaBits, 1);
    uint32_t significand = code - ((exponent - 1) << mantissaBits);
    uint64_t scale = uint64_t(exponent - bias - mantissaBits + 1023) << 52;
    return sign * significand * std::bit_cast<double>(scale);
  }

  uint32_t encode(double value) const {
    if (std::isnan(value))
      return nanCode;
    auto bits = std::bit_cast<uint64_t>(value);
    uint32_t sign = bits >> 63 ? signBit() : 0;
    int exponent = int(bits >> 52 & 0x7ff) - 1023 + bias;
    uint64_t significand = (bits & ((1ull << 52) - 1)) | 1ull << 52;
    int shift = std::min(52 - mantissaBits + std::max(1 - exponent, 0), 60);
    significand += (1ull << (shift - 1)) - 1 + (significand >> shift & 1);
    // A carry out of the significand moves on into the exponent.
    uint64_t code = (uint64_t(std::max(exponent, 1) - 1) << mantissaBits) +
                    (significand >> shift);
    if (code > largestCode)
      return hasInfinity ? sign | (largestCode + 1) : nanCode;
    return code == 0 && !hasNegativeZero() ? 0 : sign | code;
  }
};

constexpr SmallFloat f16{16, 10, 15, 0x7bff, 0x7e00, true};
constexpr SmallFloat bf16{16, 7, 127, 0x7f7f, 0x7fc0, true};
constexpr SmallFloat e4m3{8, 3, 7, 0x7e, 0x7f, false};
constexpr SmallFloat e5m2{8, 2, 15, 0x7b, 0x7e, true};
constexpr SmallFloat e4m3Fnuz{8, 3, 8, 0x7f, 0x80, false};
constexpr SmallFloat e5m2Fnuz{8, 2, 16, 0x7f, 0x80, false};

enum class Kind { Float, Signed, Unsigned };
struct TypeInfo {
  const char *name;
  int bytes;
  Kind kind;
  const SmallFloat *format = nullptr;
};
constexpr TypeInfo types[] = {
    {"f32", 4, Kind::Float},
    {"f16", 2, Kind::Float, &f16},
    {"bf16", 2, Kind::Float, &bf16},
    {"f64", 8, Kind::Float},
    {"i8", 1, Kind::Signed},
    {"i16", 2, Kind::Signed},
    {"i32", 4, Kind::Signed},
    {"i64", 8, Kind::Signed},
    {"u8", 1, Kind::Unsigned},
    {"u16", 2, Kind::Unsigned},
    {"u32", 4, Kind::Unsigned},
    {"u64", 8, Kind::Unsigned},
    {"f8E4M3FN", 1, Kind::Float, &e4m3},
    {"f8E5M2", 1, Kind::Float, &e5m2},
    {"f8E4M3FNUZ", 1, Kind::Float, &e4m3Fnuz},
    {"f8E5M2FNUZ", 1, Kind::Float, &e5m2Fnuz},
};
static_assert(std::size(types) == size_t(ElementType::Last) + 1);

const TypeInfo &getInfo(ElementType type) { return types[size_t(type)]; }

template <typename T>
T load(const void *address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <typename T>
void store(T value, void *address) {
  std::memcpy(address, &value, sizeof value);
}

template <typename T>
T narrow(double value) {
  using Limits = std::numeric_limits<T>;
  if constexpr (Limits::is_integer) {
    value = std::isnan(value) ? 0 : std::nearbyint(value);
    if (value >= double(Limits::max()))
      return Limits::max();
    if (value <= double(Limits::min()))
      return Limits::min();
  }
  return T(value);
}

/// Calls `visit` with a value of the C++ type of any type but a SmallFloat.
template <typename Visitor>
auto withNativeType(ElementType type, Visitor visit) {
  switch (type) {
  case ElementType::F32:
    return visit(float());
  case ElementType::I8:
    return visit(int8_t());
  case ElementType::I16:
    return visit(int16_t());
  case ElementType::I32:
    return visit(int32_t());
  case ElementType::I64:
    return visit(int64_t());
  case ElementType::U8:
    return visit(uint8_t());
  case ElementType::U16:
    return visit(uint16_t());
  case ElementType::U32:
    return visit(uint32_t());
  case ElementType::U64:
    return visit(uint64_t());
  default:
    return visit(double());
  }
}

} // namespace

int getByteWidth(ElementType type) { return getInfo(type).bytes; }
bool isFloat(ElementType type) { return getInfo(type).kind == Kind::Float; }
bool isUnsigned(ElementType type) {
  return getInfo(type).kind == Kind::Unsigned;
}
const char *getName(ElementType type) { return getInfo(type).name; }

std::optional<ElementType> parseElementType(std::string_view name) {
  for (const TypeInfo &info : types)
    if (name == info.name)
      return ElementType(&info - types);
  return std::nullopt;
}

int getPrecision(ElementType type) {
  if (const SmallFloat *format = getInfo(type).format)
    return format->mantissaBits + 1;
  return withNativeType(
      type, []<typename T>(T) { return std::numeric_limits<T>::digits; });
}

double getLargest(ElementType type) {
  if (const SmallFloat *format = getInfo(type).format)
    return format->decode(format->largestCode);
  return withNativeType(type, []<typename T>(T) {
    return double(std::numeric_limits<T>::max());
  });
}

double getSmallestNormal(ElementType type) {
  if (const SmallFloat *format = getInfo(type).format)
    return format->decode(1u << format->mantissaBits);
  return type == ElementType::F32 ? std::numeric_limits<float>::min()
                                  : std::numeric_limits<double>::min();
}

double loadElement(ElementType type, const void *address) {
  if (const SmallFloat *format = getInfo(type).format)
    return format->decode(format->width == 16 ? load<uint16_t>(address)
                                              : load<uint8_t>(address));
  return withNativeType(
      type, [&]<typename T>(T) { return double(load<T>(address)); });
}

void storeElement(ElementType type, double value, void *address) {
  const SmallFloat *format = getInfo(type).format;
  if (!format)
    withNativeType(type,
                   [&]<typename T>(T) { store(narrow<T>(value), address); });
  else if (format->width == 16)
    store<uint16_t>(format->encode(value), address);
  else
    store<uint8_t>(format->encode(value), address);
}

double roundTo(ElementType type, double value) {
  uint64_t bits = 0;
  storeElement(type, value, &bits);
  return loadElement(type, &bits);
}

uint8_t getPoisonByte(ElementType type) {
  const SmallFloat *format = getInfo(type).format;
  if (format && !format->hasNegativeZero())
    return 0x80;
  // All ones would be a plausible integer: -1.
  return isFloat(type) ? 0xff : 0xa5;
}

} // namespace dnn::rt
