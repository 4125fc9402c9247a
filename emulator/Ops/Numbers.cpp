// The 8-bit float formats.

#include "Ops/Numbers.h"

#include <algorithm>
#include <array>

namespace dnn::emu {

static float decode(Float8Format format, unsigned byte) {
  int mantissaBits = format.isE5M2 ? 2 : 3;
  int bias = (format.isE5M2 ? 15 : 7) + format.isFnuz;
  int magnitude = byte & 0x7f, exponent = magnitude >> mantissaBits;
  int mantissa = magnitude & ((1 << mantissaBits) - 1);
  float sign = byte & 0x80 ? -1 : 1;
  if (format.isFnuz ? byte == 0x80 : magnitude > (format.isE5M2 ? 0x7c : 0x7e))
    return NAN;
  if (!format.isFnuz && format.isE5M2 && magnitude == 0x7c)
    return sign * INFINITY;
  if (exponent)
    mantissa |= 1 << mantissaBits;
  return sign * std::ldexp(float(mantissa),
                           std::max(exponent, 1) - bias - mantissaBits);
}

const float *Float8Format::table() const {
  static const auto tables = [] {
    std::array<std::array<float, 256>, 4> all;
    for (unsigned format = 0; format < 4; ++format)
      for (unsigned byte = 0; byte < 256; ++byte)
        all[format][byte] = decode({bool(format & 1), bool(format & 2)}, byte);
    return all;
  }();
  return tables[isE5M2 + 2 * isFnuz].data();
}

uint8_t Float8Format::encode(float value) const {
  unsigned sign = std::signbit(value) ? 0x80 : 0;
  if (std::isnan(value))
    return isFnuz ? 0x80 : sign | 0x7f;
  const float *values = table();
  unsigned largest = isFnuz ? 0x7f : isE5M2 ? 0x7b : 0x7e;
  float magnitude = std::fabs(value);
  auto code = unsigned(
      std::upper_bound(values, values + largest + 1, magnitude) - values - 1);
  float step = code == largest ? values[code] - values[code - 1]
                               : values[code + 1] - values[code];
  float middle = values[code] + step / 2;
  code += magnitude > middle || (magnitude == middle && code % 2);
  // The code after the largest is the overflow in all four formats.
  return isFnuz && code == 0 ? 0 : sign | code;
}

} // namespace dnn::emu
