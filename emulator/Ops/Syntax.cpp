// Parses the disassembler's text.

#include "Ops/Syntax.h"

#include <bit>
#include <charconv>

namespace dnn::emu {

void unsupported(std::string_view reason) {
  throw Unsupported{std::string(reason)};
}

bool consumeFront(std::string_view &text, std::string_view part) {
  bool found = text.starts_with(part);
  text.remove_prefix(found ? part.size() : 0);
  return found;
}

bool consumeBack(std::string_view &text, std::string_view part) {
  bool found = text.ends_with(part);
  text.remove_suffix(found ? part.size() : 0);
  return found;
}

static bool startsWithDigit(std::string_view text) {
  return !text.empty() && text[0] >= '0' && text[0] <= '9';
}

unsigned consumeNumber(std::string_view &text) {
  unsigned number = 0;
  for (; startsWithDigit(text); text.remove_prefix(1))
    number = number * 10 + (text[0] - '0');
  return number;
}

static std::string_view consumeWord(std::string_view &words) {
  std::string_view word = words.substr(0, words.find(' '));
  words.remove_prefix(std::min(words.size(), word.size() + 1));
  return word;
}

bool isOneOf(std::string_view word, std::string_view words) {
  while (!words.empty())
    if (consumeWord(words) == word)
      return true;
  return false;
}

static std::optional<int64_t> parseInteger(std::string_view text) {
  bool negative = consumeFront(text, "-");
  int base = consumeFront(text, "0x") ? 16 : 10;
  uint64_t value = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc() || end != text.end())
    return std::nullopt;
  return int64_t(negative ? -value : value);
}

static bool parseConstant(std::string_view text, Operand &operand) {
  // A literal that could have been an inline constant.
  if (consumeFront(text, "lit("))
    consumeBack(text, ")");
  if (std::optional<int64_t> value = parseInteger(text)) {
    operand.kind = text.starts_with("0x") ? Operand::Kind::Literal
                                          : Operand::Kind::Integer;
    operand.value = *value;
    return true;
  }
  double sign = consumeFront(text, "-") ? -1 : 1, value = 0;
  if (text.starts_with("0.1591"))
    value = std::bit_cast<double>(uint64_t(0x3fc45f306dc9c882)); // 1 / (2 pi)
  else if (text == "0.5")
    value = 0.5;
  else if (isOneOf(text, "1.0 2.0 4.0"))
    value = text[0] - '0';
  else
    return false;
  operand.kind = Operand::Kind::Real;
  operand.value = std::bit_cast<uint64_t>(sign * value);
  return true;
}

static bool parseRegister(std::string_view text, Operand &operand) {
  static constexpr std::pair<std::string_view, unsigned> named[] = {
      {"vcc", sreg::vcc},
      {"exec", sreg::exec},
      {"flat_scratch", sreg::flatScratch}};
  auto set = [&](Operand::Kind kind, unsigned reg, unsigned count) {
    operand.kind = kind;
    operand.reg = reg;
    operand.count = count;
    return true;
  };
  for (auto [name, reg] : named)
    if (std::string_view rest = text;
        consumeFront(rest, name) && (rest.empty() || isOneOf(rest, "_lo _hi")))
      return set(Operand::Kind::Scalar, reg + (rest == "_hi"),
                 rest.empty() ? 2 : 1);
  if (text == "m0")
    return set(Operand::Kind::Scalar, sreg::m0, 1);
  if (isOneOf(text, "src_scc scc"))
    return set(Operand::Kind::Scalar, sreg::scc, 1);

  unsigned base = 0, size = 256;
  Operand::Kind kind = Operand::Kind::Vector;
  if (consumeFront(text, "a")) {
    base = firstAgpr;
  } else if (consumeFront(text, "s")) {
    kind = Operand::Kind::Scalar;
    size = sreg::vcc;
  } else if (consumeFront(text, "ttmp")) {
    kind = Operand::Kind::Scalar;
    base = sreg::ttmp;
    size = 16;
  } else if (!consumeFront(text, "v")) {
    return false;
  }
  bool isRange = consumeFront(text, "[");
  if (!startsWithDigit(text))
    return false;
  unsigned first = consumeNumber(text), last = first;
  if (isRange && consumeFront(text, ":"))
    last = consumeNumber(text);
  if (consumeFront(text, ".l"))
    operand.part = Operand::Part::Low;
  else if (consumeFront(text, ".h"))
    operand.part = Operand::Part::High;
  return text == (isRange ? "]" : "") && first <= last && last < size &&
         set(kind, base + first, last - first + 1);
}

static std::optional<Operand> parseOperand(std::string_view text) {
  Operand operand;
  if (text == "off" || parseConstant(text, operand))
    return operand;
  if (text == "null")
    return Operand::integer(0);
  if (isOneOf(text, "src_shared_base src_private_base"))
    return Operand::integer(text == "src_shared_base" ? ldsAperture
                                                      : scratchAperture);
  operand.negate = consumeFront(text, "-") ||
                   (consumeFront(text, "neg(") && consumeBack(text, ")"));
  operand.absolute = consumeFront(text, "|") && consumeBack(text, "|");
  operand.signExtend = consumeFront(text, "sext(") && consumeBack(text, ")");
  if (parseConstant(text, operand) || parseRegister(text, operand))
    return operand;
  return std::nullopt;
}

void Syntax::addToken(std::string_view token) {
  if (std::optional<Operand> operand = parseOperand(token)) {
    operands.push_back(*operand);
    return;
  }
  size_t split = std::min(token.find_first_of(":("), token.size());
  std::string_view value = token.substr(split);
  if (!consumeFront(value, ":") && consumeFront(value, "("))
    consumeBack(value, ")");
  modifiers.emplace_back(token.substr(0, split), value);
}

Syntax::Syntax(std::string_view text, const Chip &chip, unsigned waveSize)
    : chip(chip), waveSize(waveSize) {
  std::string_view name = consumeWord(text);
  for (std::string_view suffix : {"_dpp", "_sdwa", "_e32", "_e64"})
    consumeBack(name, suffix);
  mnemonic = name;
  for (std::string_view infix : {"_nc_", "_num_"})
    if (size_t at = mnemonic.find(infix); at != std::string::npos)
      mnemonic.replace(at, infix.size(), "_");

  int depth = 0;
  size_t start = 0;
  for (size_t i = 0; i <= text.size(); ++i) {
    char c = i < text.size() ? text[i] : ' ';
    depth += (c == '[' || c == '(') - (c == ']' || c == ')');
    if ((depth > 0 && i < text.size()) || (c != ' ' && c != ','))
      continue;
    if (i > start)
      addToken(text.substr(start, i - start));
    start = i + 1;
  }
}

const Operand &Syntax::operand(size_t index) const {
  if (index >= operands.size()) {
    checkAllTaken();
    unsupported("an operand is missing");
  }
  return operands[index];
}

const Operand &Syntax::vector(size_t index) const {
  if (!operand(index).isVector())
    unsupported("an operand is not a vector register");
  return operands[index];
}

const Operand &Syntax::scalar(size_t index) const {
  // As a destination, `null` is a register that nothing reads.
  static const Operand discarded = Operand::scalar(sreg::null, 2);
  if (operand(index).kind == Operand::Kind::Integer &&
      operands[index].value == 0)
    return discarded;
  if (!operands[index].isScalar())
    unsupported("an operand is not a scalar register");
  return operands[index];
}

std::optional<std::string_view> Syntax::take(std::string_view name) {
  for (auto it = modifiers.begin(); it != modifiers.end(); ++it) {
    if (it->first != name)
      continue;
    std::string_view value = it->second;
    modifiers.erase(it);
    return value;
  }
  return std::nullopt;
}

std::optional<int64_t> Syntax::takeNumber(std::string_view name) {
  std::optional<std::string_view> text = take(name);
  if (text && !parseInteger(*text))
    unsupported("'" + std::string(name) + "' is not a number");
  return text ? parseInteger(*text) : std::nullopt;
}

std::vector<unsigned> Syntax::takeList(std::string_view name) {
  std::vector<unsigned> list;
  std::string_view text = take(name).value_or("");
  while (consumeFront(text, "[") || consumeFront(text, ","))
    list.push_back(consumeNumber(text));
  return list;
}

unsigned Syntax::takeBits(std::string_view name, unsigned otherwise) {
  std::vector<unsigned> list = takeList(name);
  unsigned bits = list.empty() ? otherwise : 0;
  for (size_t i = 0; i < list.size(); ++i)
    bits |= (list[i] & 1) << i;
  return bits;
}

void Syntax::ignore(std::string_view names) {
  while (!names.empty() && !modifiers.empty())
    take(consumeWord(names));
}

void Syntax::checkAllTaken() const {
  if (!modifiers.empty())
    unsupported("'" + std::string(modifiers.front().first) +
                "' is not implemented for it");
}

} // namespace dnn::emu
