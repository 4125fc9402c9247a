// The configs of a whole fusion group, which may hold several kernel ops.

#ifndef DNN_TUNING_SELECTION_GROUPSPACE_H
#define DNN_TUNING_SELECTION_GROUPSPACE_H

#include "dnn/Schedule/Space.h"
#include "dnn/Support/LLVM.h"

namespace dnn {

/// A fusion group's config is text: the Config of each kernel op, joined by
/// ";".
class GroupSpace {
public:
  explicit GroupSpace(std::vector<std::unique_ptr<Space>> spaces)
      : spaces(std::move(spaces)) {}
  static llvm::Expected<GroupSpace> create(ArrayRef<kernel::KernelOp> ops,
                                           const Target &target);

  ArrayRef<std::unique_ptr<Space>> getSpaces() const { return spaces; }

  /// Why `config` is unreadable or does not fit, or nothing.
  std::optional<std::string> whyIllegal(StringRef config) const;
  /// The cost model's guess for a legal config, in microseconds.
  double estimate(StringRef config) const;
  /// Whether only tuning this very problem may choose a legal config.
  bool needsTuning(StringRef config) const;
  /// The model's best config with the values of `partial`. A single part
  /// applies to every kernel op, and no part at all gives the model's own
  /// choice.
  llvm::Expected<std::string> complete(StringRef partial) const;

  /// Up to `count` configs to try, all with the values of `partial`: the
  /// model's choice, then good ones that are unlike each other, since the model
  /// errs alike on near twins.
  llvm::Expected<std::vector<std::string>>
  pickCandidates(size_t count, StringRef partial = "") const;

private:
  std::vector<std::unique_ptr<Space>> spaces;
};

/// Reads a fusion group's config; a field that no kernel op has gets a
/// suggestion.
llvm::Expected<std::vector<Config>> parseGroupConfig(StringRef text);

} // namespace dnn

#endif // DNN_TUNING_SELECTION_GROUPSPACE_H
