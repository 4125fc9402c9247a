// One parsed instruction, and the decoders that turn it into an Action.
#pragma once

#include "Error.h"
#include "Program.h"
#include "Types.h"

#include <initializer_list>

namespace ptxsim {

struct Operand {
  enum Kind { Register, Literal, Vector, Address, Label } kind = Register;
  /// The value, a vector's first element, or an address's base.
  Reg reg = noReg;
  /// The q of `p|q`.
  Reg second = noReg;
  bool negated = false, isPredicate = false;
  /// A literal's bits, an address's offset, or a label's instruction.
  int64_t value = 0;
  /// A vector's elements, a lone value, or the coordinates in `[map, {x, y}]`.
  std::vector<Reg> elements;
  /// The instructions that a .branchtargets label lists.
  std::vector<uint32_t> targets;
};

enum class Space { Generic, Global, Shared, SharedCluster, Local, Param };

/// A decoder takes each modifier that it understands. One left over is an
/// error, so that no instruction runs with part of its meaning dropped.
struct Statement {
  std::string name;
  std::vector<std::string> modifiers;
  std::vector<Operand> operands;
  Instruction instruction;

  bool take(std::string_view modifier);
  /// The index of the first of `choices` that is present, or -1.
  int takeOneOf(std::initializer_list<std::string_view> choices);
  /// As takeOneOf, where one must be present.
  int require(std::initializer_list<std::string_view> choices);
  Type takeType();
  Space takeSpace();
  Rounding takeRounding();
  /// Drops memory orders and scopes: the simulator is sequentially consistent.
  void ignoreOrdering();
  void ignoreCacheHints();
  /// Takes .sync and .aligned, and has the warp converge first.
  void convergeWarp();
  bool hasFloatType() const;

  const Operand &operand(size_t index) const;
  const Operand &operand(size_t index, Operand::Kind kind) const;
  Reg reg(size_t index) const;
  int64_t literal(size_t index) const {
    return operand(index, Operand::Literal).value;
  }
  /// The registers of a vector that must have `count` elements.
  const std::vector<Reg> &vector(size_t index, size_t count) const;

  template <typename... Parts>
  [[noreturn]] void reject(const Parts &...parts) const {
    fail(Status::InvalidPtx, "PTX line ", instruction.line, ": ",
         instruction.opcode, ": ", parts...);
  }
};

/// Each returns an empty Action for an instruction outside its family.
Action decodeInteger(Statement &s);
Action decodeFloat(Statement &s);
Action decodeMemoryAccess(Statement &s);
Action decodeControl(Statement &s);
Action decodeBarrier(Statement &s);
Action decodeAsyncCopy(Statement &s);
Action decodeMatrix(Statement &s);

Instruction decode(Statement s);

} // namespace ptxsim
