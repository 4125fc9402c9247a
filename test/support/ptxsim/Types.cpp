// The table of types, and float rounding done on the bits.
#include "Types.h"

#include <algorithm>
#include <cmath>

namespace ptxsim {

std::optional<Type> Type::parse(std::string_view name) {
  static constexpr struct {
    std::string_view name;
    Type type;
  } types[] = {{"pred", {Bits, 1}},
               {"b8", {Bits, 8}},
               {"b16", {Bits, 16}},
               {"b32", {Bits, 32}},
               {"b64", {Bits, 64}},
               {"u8", {Unsigned, 8}},
               {"u16", {Unsigned, 16}},
               {"u32", {Unsigned, 32}},
               {"u64", {Unsigned, 64}},
               {"s8", {Signed, 8}},
               {"s16", {Signed, 16}},
               {"s32", {Signed, 32}},
               {"s64", {Signed, 64}},
               {"e4m3", {Float, 8, 1, 4, 3}},
               {"e5m2", {Float, 8, 1, 5, 2}},
               {"f16", {Float, 16, 1, 5, 10}},
               {"bf16", {Float, 16, 1, 8, 7}},
               {"tf32", {Float, 32, 1, 8, 10}},
               {"f32", {Float, 32, 1, 8, 23}},
               {"f64", {Float, 64, 1, 11, 52}}};
  bool packed = name.ends_with("x2");
  if (packed)
    name.remove_suffix(2);
  for (auto [known, type] : types) {
    if (known != name || (packed && type.bits > 16))
      continue;
    type.count = packed ? 2 : 1;
    return type;
  }
  return std::nullopt;
}

static int bias(Type type) { return (1 << (type.exponentBits - 1)) - 1; }
/// tf32 lies in the high bits of its word.
static int padding(Type type) {
  return type.bits - 1 - type.exponentBits - type.mantissaBits;
}
/// e4m3 spends its top exponent on numbers, and keeps one NaN.
static bool hasInfinity(Type type) { return type.exponentBits != 4; }
static double powerOfTwo(int exponent) {
  return __builtin_bit_cast(double, uint64_t(exponent + 1023) << 52);
}

double Type::decode(uint64_t raw) const {
  if (bits == 64)
    return __builtin_bit_cast(double, raw);
  if (exponentBits == 8)
    return asFloat((raw & ~lowBits(padding(*this))) << (32 - bits));
  uint64_t mantissa = raw & lowBits(mantissaBits);
  uint64_t exponent = (raw >> mantissaBits) & lowBits(exponentBits);
  double sign = (raw >> (bits - 1)) & 1 ? -1 : 1;
  if (exponent == lowBits(exponentBits)) {
    if (hasInfinity(*this))
      return mantissa ? NAN : sign * INFINITY;
    if (mantissa == lowBits(mantissaBits))
      return NAN;
  }
  if (exponent)
    mantissa |= uint64_t(1) << mantissaBits;
  return sign * double(mantissa) *
         powerOfTwo(std::max(int(exponent), 1) - bias(*this) - mantissaBits);
}

uint64_t Type::encode(double value, Rounding rounding, bool finite) const {
  auto raw = __builtin_bit_cast(uint64_t, value);
  if (bits == 64)
    return raw;
  if (std::isnan(value))
    return lowBits(bits - 1);
  bool negative = raw >> 63;
  uint64_t infinity = lowBits(exponentBits) << mantissaBits;
  uint64_t largest = hasInfinity(*this) ? infinity - 1 : lowBits(bits - 1) - 1;
  auto withSign = [&](uint64_t magnitude) {
    return uint64_t(negative) << (bits - 1) | magnitude << padding(*this);
  };
  if (value == 0)
    return withSign(0);
  if (std::isinf(value))
    return withSign(finite ? largest : infinity);

  int exponent = int((raw >> 52) & 0x7ff) - 1023 + bias(*this);
  uint64_t significand = (raw & lowBits(52)) | uint64_t(1) << 52;
  int dropped = std::min(52 - mantissaBits + std::max(1 - exponent, 0), 60);
  uint64_t kept = significand >> dropped, rest = significand & lowBits(dropped);
  uint64_t half = uint64_t(1) << (dropped - 1);
  bool outward = rounding == (negative ? Rounding::Down : Rounding::Up);
  bool nearest =
      rounding == Rounding::NearestEven || rounding == Rounding::NearestAway;
  bool tieGoesUp = rounding == Rounding::NearestAway || (kept & 1);
  kept +=
      nearest ? rest > half || (rest == half && tieGoesUp) : outward && rest;
  // The hidden bit of `kept` adds the last one to the exponent.
  uint64_t magnitude =
      (uint64_t(std::max(exponent - 1, 0)) << mantissaBits) + kept;
  if (magnitude > largest)
    magnitude = !finite && (nearest || outward) ? infinity : largest;
  return withSign(magnitude);
}

double Type::flushSubnormal(double value) const {
  return std::fabs(value) < powerOfTwo(1 - bias(*this))
             ? std::copysign(0.0, value)
             : value;
}

} // namespace ptxsim
