// Suggests the word that a misspelt one was meant to be.

#include "dnn/Support/Suggest.h"

#include <algorithm>

std::string dnn::didYouMean(llvm::StringRef word,
                            llvm::ArrayRef<llvm::StringRef> choices) {
  // Two edits cover exchanged letters, but would turn any very short word into
  // any other.
  unsigned limit =
      word.size() < 4 ? 1 : std::clamp<size_t>(word.size() / 3, 2, 8);
  llvm::StringRef best;
  unsigned bestDistance = limit + 1;
  for (llvm::StringRef choice : choices) {
    unsigned distance = word.edit_distance_insensitive(
        choice, /*AllowReplacements=*/true, limit);
    // Among equals, exchanged characters are the likelier slip.
    if (distance < bestDistance ||
        (distance == bestDistance && !best.empty() &&
         std::ranges::is_permutation(word, choice))) {
      best = choice;
      bestDistance = distance;
    }
  }
  return best.empty() ? "" : "; did you mean '" + best.str() + "'?";
}
