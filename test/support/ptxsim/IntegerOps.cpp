// Integer and bit instructions, moves and selects.
#include "Machine.h"

#include <algorithm>

namespace ptxsim {
namespace {

using U = uint64_t;

bool less(Type type, U a, U b) {
  a = type.extend(a), b = type.extend(b);
  return type.isSigned() ? int64_t(a) < int64_t(b) : a < b;
}

U highProduct(Type type, U a, U b) {
  a = type.extend(a), b = type.extend(b);
  if (type.bits < 64)
    return a * b >> type.bits;
  return type.isSigned() ? U(__int128_t(int64_t(a)) * int64_t(b) >> 64)
                         : U(__uint128_t(a) * b >> 64);
}

/// Division by zero does not trap; its result is unspecified.
U quotient(Type type, U a, U b) {
  a = type.extend(a), b = type.extend(b);
  if (b == 0)
    return ~U(0);
  if (!type.isSigned())
    return a / b;
  return int64_t(b) == -1 ? -a : U(int64_t(a) / int64_t(b));
}

U permuteBytes(U a, U b, U selectors) {
  U bytes = uint32_t(a) | b << 32, result = 0;
  for (unsigned i = 0; i < 4; ++i, selectors >>= 4) {
    U byte = (bytes >> (selectors & 7) * 8) & 0xff;
    if (selectors & 8)
      byte = byte & 0x80 ? 0xff : 0;
    result |= byte << i * 8;
  }
  return result;
}

U extractField(Type type, U a, U position, U length) {
  position &= 0xff, length &= 0xff;
  U inside =
      position >= type.bits ? 0 : std::min<U>(length, type.bits - position);
  U field = inside ? (a >> position) & lowBits(inside) : 0;
  U top = std::min<U>(position + length - 1, type.bits - 1);
  return type.isSigned() && length && (a >> top) & 1 ? field | ~lowBits(inside)
                                                     : field;
}

/// `f` on each element of a type that may be packed.
template <typename F>
Action elementwise(const Statement &s, Type type, F f) {
  if (type.count == 1)
    return lanewise<2>(s, f);
  return lanewise<2>(s, [=](U a, U b) {
    return (f(a, b) & 0xffff) | f(a >> 16, b >> 16) << 16;
  });
}

Action decodeMove(Statement &s) {
  Type type = s.takeType();
  s.instruction.role = Instruction::Move;
  std::vector<Reg> to = s.operand(0).elements, from = s.operand(1).elements;
  if (to.size() <= 1 && from.size() <= 1)
    return lanewise<1>(s, [](U a) { return a; });
  bool packs = from.size() > 1;
  Reg whole = s.reg(packs ? 0 : 1);
  std::vector<Reg> parts = packs ? from : to;
  unsigned bits = type.bits / parts.size();
  return [=](Warp &warp, Mask lanes) {
    warp.forEach(lanes, [&] {
      U value = packs ? 0 : warp.at(whole);
      for (unsigned i = 0; i < parts.size(); ++i) {
        if (packs)
          value |= (warp.at(parts[i]) & lowBits(bits)) << i * bits;
        else
          warp.at(parts[i]) = value >> i * bits;
      }
      if (packs)
        warp.at(whole) = value;
    });
  };
}

Action decodeMultiply(Statement &s) {
  Type type = s.takeType();
  bool high = s.require({"lo", "wide", "hi"}) == 2;
  auto product = [=](U a, U b) {
    return high ? highProduct(type, a, b) : type.extend(a) * type.extend(b);
  };
  if (s.name == "mul")
    return lanewise<2>(s, product);
  return lanewise<3>(s, [=](U a, U b, U c) { return product(a, b) + c; });
}

Action decodeCompare(Statement &s) {
  Type type = s.takeType();
  // Bits 0, 1 and 2 accept less, equal and greater.
  static constexpr unsigned accepts[] = {2, 5, 1, 3, 4, 6, 1, 3, 4, 6};
  unsigned accepted = accepts[s.require(
      {"eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs"})];
  return setPredicates(s, false, [=](U a, U b) -> U {
    return (accepted >> (1 + less(type, b, a) - less(type, a, b))) & 1;
  });
}

Action decodeDot(Statement &s) {
  Type left = s.takeType(), right = s.takeType();
  unsigned terms = s.name == "dp4a" ? 4 : 2;
  unsigned skipped = terms == 2 ? 16 * s.require({"lo", "hi"}) : 0;
  left.bits = 32 / terms, right.bits = 8;
  return lanewise<3>(s, [=](U a, U b, U sum) {
    for (unsigned i = 0; i < terms; ++i)
      sum += left.extend(a >> i * left.bits) *
             right.extend(b >> (skipped + i * 8));
    return sum;
  });
}

Action decodeArithmetic(Statement &s) {
  const std::string &name = s.name;
  if (name == "mul" || name == "mad")
    return decodeMultiply(s);
  if (name == "dp4a" || name == "dp2a")
    return decodeDot(s);
  if (name == "add")
    return elementwise(s, s.takeType(), [](U a, U b) { return a + b; });
  if (name == "sub")
    return elementwise(s, s.takeType(), [](U a, U b) { return a - b; });
  if (name == "min" || name == "max") {
    Type type = s.takeType();
    bool isMin = name == "min", relu = s.take("relu");
    return elementwise(s, type, [=](U a, U b) {
      U result = less(type, a, b) == isMin ? a : b;
      return relu && less(type, result, 0) ? 0 : result;
    });
  }
  if (name == "div")
    return lanewise<2>(
        s, [type = s.takeType()](U a, U b) { return quotient(type, a, b); });
  if (name == "rem")
    return lanewise<2>(s, [type = s.takeType()](U a, U b) {
      return a - quotient(type, a, b) * b;
    });
  if (name == "neg" || name == "abs")
    return lanewise<1>(s, [type = s.takeType(), always = name == "neg"](U a) {
      return always || less(type, a, 0) ? -a : a;
    });
  return {};
}

Action decodeShift(Statement &s) {
  Type type = s.takeType();
  if (s.name == "shl")
    return lanewise<2>(
        s, [](U a, uint32_t amount) { return amount < 64 ? a << amount : 0; });
  if (s.name == "shr")
    return lanewise<2>(s, [=](U a, uint32_t amount) -> U {
      if (type.isSigned())
        return int64_t(type.extend(a)) >> std::min(amount, 63u);
      return amount < 64 ? type.extend(a) >> amount : 0;
    });
  bool right = s.require({"l", "r"}), clamp = s.require({"wrap", "clamp"});
  return lanewise<3>(s, [=](uint32_t low, U high, uint32_t amount) {
    amount = clamp ? std::min(amount, 32u) : amount & 31;
    return (high << 32 | low) >> (right ? amount : 32 - amount);
  });
}

Action decodeLogic(Statement &s) {
  const std::string &name = s.name;
  if (name != "and" && name != "or" && name != "xor" && name != "not" &&
      name != "lop3")
    return {};
  s.takeType();
  if (name == "and")
    return lanewise<2>(s, [](U a, U b) { return a & b; });
  if (name == "or")
    return lanewise<2>(s, [](U a, U b) { return a | b; });
  if (name == "xor")
    return lanewise<2>(s, [](U a, U b) { return a ^ b; });
  if (name == "not")
    return lanewise<1>(s, [](U a) { return ~a; });
  return lanewise<4>(s, [](U a, U b, U c, U table) {
    U result = 0;
    for (unsigned row = 0; row < 8; ++row)
      if ((table >> row) & 1)
        result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
  });
}

Action decodeBitField(Statement &s) {
  const std::string &name = s.name;
  if (name == "prmt" && s.take("b32"))
    return lanewise<3>(s, [](U a, U b, U c) { return permuteBytes(a, b, c); });
  if (name == "bfe")
    return lanewise<3>(s, [type = s.takeType()](U a, U b, U c) {
      return extractField(type, a, b, c);
    });
  if (name == "bfi" && s.takeOneOf({"b32", "b64"}) >= 0)
    return lanewise<4>(s,
                       [](U field, U base, uint8_t position, uint8_t length) {
                         if (position >= 64)
                           return base;
                         U mask = lowBits(length) << position;
                         return (base & ~mask) | (field << position & mask);
                       });
  if (name == "popc")
    return lanewise<1>(s, [type = s.takeType()](U a) -> U {
      return __builtin_popcountll(type.extend(a));
    });
  if (name == "clz")
    return lanewise<1>(s, [type = s.takeType()](U a) -> U {
      a = type.extend(a);
      return a ? __builtin_clzll(a) - (64 - type.bits) : type.bits;
    });
  if (name == "brev")
    return lanewise<1>(s, [type = s.takeType()](U a) {
      U result = 0;
      for (unsigned bit = 0; bit < type.bits; ++bit)
        result = result << 1 | ((a >> bit) & 1);
      return result;
    });
  return {};
}

Action decodeConvert(Statement &s) {
  Type to = s.takeType(), from = s.takeType();
  if (!s.take("sat"))
    return lanewise<1>(s, [=](U a) { return to.extend(from.extend(a)); });
  U largest = lowBits(to.bits - to.isSigned());
  int64_t smallest = to.isSigned() ? ~largest : 0;
  return lanewise<1>(s, [=](U a) -> U {
    if (less(from, a, 0))
      return std::max<int64_t>(from.extend(a), smallest);
    return std::min(from.extend(a), largest);
  });
}

} // namespace

Action decodeInteger(Statement &s) {
  if (s.name == "mov")
    return decodeMove(s);
  if (s.name == "selp") {
    s.takeType();
    return lanewise<3>(
        s, [](U a, U b, U condition) { return condition & 1 ? a : b; });
  }
  if (s.hasFloatType())
    return {};
  if (s.name == "setp")
    return decodeCompare(s);
  if (s.name == "cvt")
    return decodeConvert(s);
  if (s.name == "shl" || s.name == "shr" || s.name == "shf")
    return decodeShift(s);
  for (auto decoder : {decodeArithmetic, decodeLogic, decodeBitField})
    if (Action action = decoder(s))
      return action;
  return {};
}

} // namespace ptxsim
