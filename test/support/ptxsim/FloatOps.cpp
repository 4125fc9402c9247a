// Float arithmetic and conversion. Approximate instructions are correctly
// rounded.
#include "Machine.h"

#include <algorithm>
#include <cfenv>
#include <cmath>

namespace ptxsim {
namespace {

using U = uint64_t;

/// The modifiers that shape a float result.
struct Finish {
  Finish(Statement &s, Type type)
      : type(type), rounding(s.takeRounding()), flush(s.take("ftz")),
        saturate(s.take("sat")), relu(s.take("relu")),
        finite(s.take("satfinite")) {}

  double read(U raw) const {
    return flush ? type.flushSubnormal(type.decode(raw)) : type.decode(raw);
  }

  U write(double value) const {
    if (saturate)
      value = value > 0 ? std::min(value, 1.0) : 0;
    if (relu && value <= 0)
      value = 0;
    U raw = type.encode(value, rounding, finite);
    return flush ? type.encode(read(raw)) : raw;
  }

  bool isPlainF32() const {
    return type.isF32() && rounding == Rounding::NearestEven && !flush &&
           !saturate;
  }

  Type type;
  Rounding rounding;
  bool flush, saturate, relu, finite;
};

double minimum(double a, double b) {
  return a == b ? (std::signbit(a) ? a : b) : std::fmin(a, b);
}

using D = double;
using Function = D (*)(D, D, D);

constexpr struct {
  std::string_view name;
  unsigned sources;
  Function function;
} operations[] = {
    {"add", 2, [](D a, D b, D) { return a + b; }},
    {"sub", 2, [](D a, D b, D) { return a - b; }},
    {"mul", 2, [](D a, D b, D) { return a * b; }},
    {"div", 2, [](D a, D b, D) { return a / b; }},
    {"fma", 3, [](D a, D b, D c) { return std::fma(a, b, c); }},
    {"mad", 3, [](D a, D b, D c) { return std::fma(a, b, c); }},
    {"min", 2, [](D a, D b, D) { return minimum(a, b); }},
    {"max", 2, [](D a, D b, D) { return -minimum(-a, -b); }},
    {"copysign", 2, [](D a, D b, D) { return std::copysign(b, a); }},
    {"abs", 1, [](D a, D, D) { return std::fabs(a); }},
    {"neg", 1, [](D a, D, D) { return -a; }},
    {"rcp", 1, [](D a, D, D) { return 1 / a; }},
    {"sqrt", 1, [](D a, D, D) { return std::sqrt(a); }},
    {"rsqrt", 1, [](D a, D, D) { return 1 / std::sqrt(a); }},
    {"ex2", 1, [](D a, D, D) { return std::exp2(a); }},
    {"lg2", 1, [](D a, D, D) { return std::log2(a); }},
    {"sin", 1, [](D a, D, D) { return std::sin(a); }},
    {"cos", 1, [](D a, D, D) { return std::cos(a); }},
    {"tanh", 1, [](D a, D, D) { return std::tanh(a); }}};

/// Rounding twice in one direction is the same as rounding once.
[[gnu::noinline]] D applyDirected(Function function, Rounding rounding, D a,
                                  D b, D c) {
  std::fesetround(rounding == Rounding::Zero   ? FE_TOWARDZERO
                  : rounding == Rounding::Down ? FE_DOWNWARD
                                               : FE_UPWARD);
  volatile D result = function(a, b, c);
  std::fesetround(FE_TONEAREST);
  return result;
}

/// The instructions of inner loops, without the detour through double.
Action decodePlainF32(const Statement &s) {
  if (s.name == "fma")
    return lanewise<3>(s, [](U a, U b, U c) {
      return asBits(std::fma(asFloat(a), asFloat(b), asFloat(c)));
    });
  if (s.name == "add")
    return lanewise<2>(
        s, [](U a, U b) { return asBits(asFloat(a) + asFloat(b)); });
  if (s.name == "mul")
    return lanewise<2>(
        s, [](U a, U b) { return asBits(asFloat(a) * asFloat(b)); });
  return {};
}

Action decodeOperation(Statement &s, unsigned sources, Function function) {
  Finish finish(s, s.takeType());
  if (Action action = finish.isPlainF32() ? decodePlainF32(s) : Action())
    return action;
  if (s.takeOneOf({"approx", "full"}) == 0 && s.name == "div")
    function = [](D a, D b, D) {
      return std::fabs(b) > 0x1p126 ? a * (0 / b) : a / b;
    };
  bool propagateNaN = s.take("NaN");
  auto apply = [=](U a, U b, U c) {
    U result = 0;
    for (unsigned i = 0, shift = 0; i < finish.type.count; ++i, shift += 16) {
      D x = finish.read(a >> shift), y = finish.read(b >> shift),
        z = finish.read(c >> shift);
      D value = finish.rounding == Rounding::NearestEven
                    ? function(x, y, z)
                    : applyDirected(function, finish.rounding, x, y, z);
      result |=
          finish.write(propagateNaN && std::isunordered(x, y) ? NAN : value)
          << shift;
    }
    return result;
  };
  if (sources == 1)
    return lanewise<1>(s, [=](U a) { return apply(a, 0, 0); });
  if (sources == 2)
    return lanewise<2>(s, [=](U a, U b) { return apply(a, b, 0); });
  return lanewise<3>(s, apply);
}

Action decodeCompare(Statement &s) {
  bool setsRegister = s.name == "set";
  Type to = setsRegister ? s.takeType() : Type();
  Finish finish(s, s.takeType());
  // In this order, the index plus one has bits 0 to 3 set where the comparison
  // accepts less, equal, greater and unordered.
  unsigned accepted =
      1 + s.require({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu",
                     "equ", "leu", "gtu", "neu", "geu"});
  auto compare = [=](U a, U b) {
    U result = 0;
    for (unsigned i = 0; i < finish.type.count; ++i) {
      D x = finish.read(a >> 16 * i), y = finish.read(b >> 16 * i);
      result |= ((accepted >> (x < y    ? 0
                               : x == y ? 1
                               : x > y  ? 2
                                        : 3)) &
                 1)
                << i;
    }
    return result;
  };
  bool packed = finish.type.count == 2;
  if (!setsRegister)
    return setPredicates(s, packed, compare);
  U yes = to.isFloat() ? to.encode(1) : lowBits(packed ? 16 : to.bits);
  return lanewise<2>(s, [=](U a, U b) {
    U holds = compare(a, b);
    return (holds & 1) * yes | (holds >> 1) * yes << 16;
  });
}

/// `how` counts .rni, .rzi, .rmi and .rpi; -1 is none.
D roundToInteger(D value, int how) {
  switch (how) {
  case 0:
    return std::nearbyint(value);
  case 1:
    return std::trunc(value);
  case 2:
    return std::floor(value);
  case 3:
    return std::ceil(value);
  default:
    return value;
  }
}

U saturateToInteger(D value, Type to, Type from) {
  if (std::isnan(value))
    return from.bits == 64 || to.bits == 64 ? to.extend(U(1) << (to.bits - 1))
                                            : 0;
  unsigned valueBits = to.bits - to.isSigned();
  D limit = std::ldexp(1.0, valueBits);
  if (value >= limit)
    return lowBits(valueBits);
  return to.isSigned() ? U(int64_t(std::max(value, -limit)))
                       : U(std::max(value, 0.0));
}

/// With `sticky`, bits that a double cannot hold leave a trace, so that a later
/// rounding to a narrower format is the only one.
D integerToDouble(U raw, Type type, bool sticky) {
  U value = type.extend(raw);
  bool negative = type.isSigned() && int64_t(value) < 0;
  U magnitude = negative ? -value : value;
  if (sticky && magnitude >> 53 && magnitude & 0x7ff)
    magnitude = (magnitude & ~U(0x7ff)) | 0x800;
  return negative ? -D(magnitude) : D(magnitude);
}

Action decodeConvert(Statement &s) {
  Type to = s.takeType(), from = s.takeType();
  int whole = s.takeOneOf({"rni", "rzi", "rmi", "rpi"});
  Finish finish(s, to);
  // Here .ftz concerns f32 alone.
  bool flushSource = finish.flush && from.isF32();
  finish.flush &= to.isF32();
  if (!from.isFloat()) {
    if (to.bits == 64 && from.bits == 64 &&
        finish.rounding != Rounding::NearestEven)
      s.reject("the simulator rounds 64-bit integers to f64 only to nearest");
    return lanewise<1>(s, [=](U a) {
      return finish.write(integerToDouble(a, from, to.bits < 64));
    });
  }
  auto convert = [=](U raw) {
    D value = from.decode(raw);
    value =
        roundToInteger(flushSource ? from.flushSubnormal(value) : value, whole);
    return to.isFloat() ? finish.write(value)
                        : saturateToInteger(value, to, from);
  };
  if (to.count == 1)
    return lanewise<1>(s, convert);
  if (from.count == 2)
    return lanewise<1>(s, [=](U a) {
      return convert(a) | convert(a >> from.bits) << to.bits;
    });
  return lanewise<2>(s, [=](U high, U low) {
    return convert(low) | convert(high) << to.bits;
  });
}

} // namespace

Action decodeFloat(Statement &s) {
  if (!s.hasFloatType())
    return {};
  if (s.name == "cvt")
    return decodeConvert(s);
  if (s.name == "setp" || s.name == "set")
    return decodeCompare(s);
  for (auto [name, sources, function] : operations)
    if (name == s.name)
      return decodeOperation(s, sources, function);
  return {};
}

} // namespace ptxsim
