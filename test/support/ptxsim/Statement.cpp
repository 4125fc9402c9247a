// Access to a statement's modifiers and operands, and dispatch to the decoders.
#include "Statement.h"

namespace ptxsim {

bool Statement::take(std::string_view modifier) {
  for (auto it = modifiers.begin(); it != modifiers.end(); ++it) {
    if (*it == modifier) {
      modifiers.erase(it);
      return true;
    }
  }
  return false;
}

int Statement::takeOneOf(std::initializer_list<std::string_view> choices) {
  for (const std::string_view &choice : choices)
    if (take(choice))
      return int(&choice - choices.begin());
  return -1;
}

int Statement::require(std::initializer_list<std::string_view> choices) {
  int index = takeOneOf(choices);
  if (index < 0)
    reject("expected a modifier such as .", std::string(*choices.begin()));
  return index;
}

Type Statement::takeType() {
  for (auto it = modifiers.begin(); it != modifiers.end(); ++it) {
    if (std::optional<Type> type = Type::parse(*it)) {
      modifiers.erase(it);
      return *type;
    }
  }
  reject("expected a type");
}

bool Statement::hasFloatType() const {
  for (const std::string &modifier : modifiers)
    if (Type::parse(modifier).value_or(Type()).isFloat())
      return true;
  return false;
}

Space Statement::takeSpace() {
  static constexpr std::pair<std::string_view, Space> spaces[] = {
      {"global", Space::Global},
      {"const", Space::Global},
      {"shared", Space::Shared},
      {"shared::cta", Space::Shared},
      {"shared::cluster", Space::SharedCluster},
      {"local", Space::Local},
      {"param", Space::Param},
      {"param::entry", Space::Param}};
  // In the order written: a copy names its destination first.
  for (const std::string &modifier : modifiers)
    for (auto [spelling, space] : spaces)
      if (modifier == spelling && take(spelling))
        return space;
  return Space::Generic;
}

Rounding Statement::takeRounding() {
  int index = takeOneOf({"rn", "rz", "rm", "rp", "rna"});
  return index < 0 ? Rounding::NearestEven : Rounding(index);
}

void Statement::ignoreOrdering() {
  takeOneOf(
      {"weak", "volatile", "relaxed", "acquire", "release", "acq_rel", "sc"});
  takeOneOf({"cta", "cluster", "gpu", "sys", "gl"});
}

void Statement::ignoreCacheHints() {
  takeOneOf({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  std::erase_if(modifiers, [](const std::string &modifier) {
    return modifier.starts_with("L1::") || modifier.starts_with("L2::");
  });
}

void Statement::convergeWarp() {
  take("sync");
  take("aligned");
  instruction.aligned = true;
}

const Operand &Statement::operand(size_t index) const {
  if (index >= operands.size())
    reject("expected at least ", index + 1, " operands");
  return operands[index];
}

const Operand &Statement::operand(size_t index, Operand::Kind kind) const {
  static const char *const kinds[] = {"a register", "a literal", "a vector",
                                      "an address", "a label"};
  if (operand(index).kind != kind)
    reject("operand ", index + 1, " must be ", kinds[kind]);
  return operands[index];
}

Reg Statement::reg(size_t index) const { return vector(index, 1)[0]; }

const std::vector<Reg> &Statement::vector(size_t index, size_t count) const {
  const Operand &found = operand(index);
  if (found.kind == Operand::Address || found.elements.size() != count)
    reject("operand ", index + 1, " must be ", count, " register(s)");
  return found.elements;
}

/// A first operand that is no address is the destination, with few exceptions
/// (a barrier's number), none of which can be an accumulator.
static void listRegisters(Statement &s) {
  for (const Operand &operand : s.operands) {
    bool written =
        &operand == s.operands.data() && operand.kind != Operand::Address;
    std::vector<Reg> &list =
        written ? s.instruction.writes : s.instruction.reads;
    list.insert(list.end(), operand.elements.begin(), operand.elements.end());
  }
}

Instruction decode(Statement s) {
  for (auto decoder :
       {decodeMemoryAccess, decodeControl, decodeBarrier, decodeAsyncCopy,
        decodeMatrix, decodeFloat, decodeInteger}) {
    s.instruction.action = decoder(s);
    if (!s.instruction.action)
      continue;
    if (!s.modifiers.empty())
      s.reject("the simulator does not know the modifier .", s.modifiers[0]);
    listRegisters(s);
    return std::move(s.instruction);
  }
  s.reject("the simulator does not know this instruction");
}

} // namespace ptxsim
