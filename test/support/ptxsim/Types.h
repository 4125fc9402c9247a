// PTX's scalar types, and exact conversion between its float formats.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace ptxsim {

constexpr uint64_t lowBits(unsigned count) {
  return count >= 64 ? ~uint64_t(0) : (uint64_t(1) << count) - 1;
}
constexpr uint64_t alignUp(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}
inline float asFloat(uint64_t bits) {
  return __builtin_bit_cast(float, uint32_t(bits));
}
inline uint32_t asBits(float value) {
  return __builtin_bit_cast(uint32_t, value);
}

enum class Rounding { NearestEven, Zero, Down, Up, NearestAway };

struct Type {
  enum Kind : uint8_t { Bits, Unsigned, Signed, Float };
  Kind kind = Bits;
  /// Of one element; a predicate has 1.
  uint8_t bits = 0;
  /// 2 for the packed types such as f16x2.
  uint8_t count = 1;
  uint8_t exponentBits = 0, mantissaBits = 0;

  static std::optional<Type> parse(std::string_view name);

  bool isFloat() const { return kind == Float; }
  bool isSigned() const { return kind == Signed; }
  bool isF32() const { return mantissaBits == 23; }
  unsigned bytes() const { return bits * count / 8; }

  /// The element in the low bits of `raw`, sign- or zero-extended.
  uint64_t extend(uint64_t raw) const {
    uint64_t sign = uint64_t(isSigned()) << (bits - 1);
    return ((raw & lowBits(bits)) ^ sign) - sign;
  }

  /// The value of the float in the low bits of `raw`.
  double decode(uint64_t raw) const;
  /// Rounds to this format. With `finite`, what is too large becomes the
  /// largest finite value. Every NaN becomes the canonical one.
  uint64_t encode(double value, Rounding rounding = Rounding::NearestEven,
                  bool finite = false) const;
  /// `value`, or a zero of its sign where it is subnormal in this format.
  double flushSubnormal(double value) const;
};

} // namespace ptxsim
