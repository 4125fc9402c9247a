// What the printer and the parser of keys have to agree on.

#ifndef DNN_LIB_TUNING_SELECTION_KEYSYNTAX_H
#define DNN_LIB_TUNING_SELECTION_KEYSYNTAX_H

#include "dnn/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <array>

namespace dnn::key {

inline constexpr StringLiteral kVersion = "v1";
inline constexpr StringLiteral kDialectPrefix = "dnn.";

/// The words for the values of an enum attribute, or none if it is no enum.
/// They are part of the stored format, so they are not the dialect's to change.
inline ArrayRef<StringRef> getEnumWords(StringRef op, StringRef attribute) {
  static constexpr std::array<StringRef, 3> pool = {"max", "avg", "avg_padded"};
  static constexpr std::array<StringRef, 2> indexMode = {"image", "window"};
  static constexpr std::array<StringRef, 8> reduce = {
      "sum", "prod", "min", "max", "amax", "mean", "norm1", "norm2"};
  static constexpr std::array<StringRef, 2> loss = {"l1", "mse"};
  static constexpr std::array<StringRef, 3> reduction = {"none", "sum", "mean"};
  static constexpr std::array<StringRef, 2> lrn = {"across", "within"};
  if (attribute == "index_mode")
    return indexMode;
  if (attribute == "reduction")
    return reduction;
  if (attribute != "kind")
    return {};
  if (op.starts_with("pool"))
    return pool;
  if (op.starts_with("loss"))
    return loss;
  if (op.starts_with("lrn"))
    return lrn;
  return op == "reduce" ? reduce : ArrayRef<StringRef>();
}

} // namespace dnn::key

#endif // DNN_LIB_TUNING_SELECTION_KEYSYNTAX_H
