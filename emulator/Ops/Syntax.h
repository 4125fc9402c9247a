// An instruction as the disassembler prints it, taken apart.
//
// The text is the one form that is the same for all encodings and families, and
// LLVM installs no header that names the operands of an AMDGPU MCInst.

#ifndef DNNEMU_OPS_SYNTAX_H
#define DNNEMU_OPS_SYNTAX_H

#include "Machine/Chip.h"
#include "Machine/Instruction.h"

#include <initializer_list>
#include <optional>

namespace dnn::emu {

/// Thrown while decoding. The instruction becomes a fault if it is ever run.
struct Unsupported {
  std::string reason;
};
[[noreturn, gnu::cold]] void unsupported(std::string_view reason);

/// Removes `part` from that end of `text` if it is there.
bool consumeFront(std::string_view &text, std::string_view part);
bool consumeBack(std::string_view &text, std::string_view part);
/// Removes a decimal number from the front of `text`; 0 if there is none.
unsigned consumeNumber(std::string_view &text);
/// Whether `word` is one of the space-separated `words`.
bool isOneOf(std::string_view word, std::string_view words);

/// Decoders take each modifier that they implement; one that is left over makes
/// the instruction unknown rather than silently wrong.
class Syntax {
public:
  Syntax(std::string_view text, const Chip &chip, unsigned waveSize);

  /// These throw Unsupported if the operand is absent or of another kind.
  const Operand &operand(size_t index) const;
  const Operand &vector(size_t index) const;
  const Operand &scalar(size_t index) const;

  /// The text after "name:" or inside "name(...)".
  std::optional<std::string_view> take(std::string_view name);
  bool takeFlag(std::string_view name) { return take(name).has_value(); }
  std::optional<int64_t> takeNumber(std::string_view name);
  /// "name:[3,2,1,0]"; empty if absent.
  std::vector<unsigned> takeList(std::string_view name);
  /// "name:[1,0,1]" as bits, the first lowest.
  unsigned takeBits(std::string_view name, unsigned otherwise = 0);
  void ignore(std::string_view names);
  void ignoreAll() { modifiers.clear(); }
  void checkAllTaken() const;

  const Chip &chip;
  unsigned waveSize;
  /// Without the encoding's suffix, and without "_nc" and "_num", by which
  /// later families renamed instructions.
  std::string mnemonic;
  std::vector<Operand> operands;
  /// The low half of the first word: the immediate of SOPP and SOPK, and the
  /// offset of DS.
  uint16_t immediate = 0;

private:
  void addToken(std::string_view token);

  std::vector<std::pair<std::string_view, std::string_view>> modifiers;
};

} // namespace dnn::emu

#endif // DNNEMU_OPS_SYNTAX_H
