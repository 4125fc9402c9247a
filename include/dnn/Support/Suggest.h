// Suggests the word that a misspelt one was meant to be.

#ifndef DNN_SUPPORT_SUGGEST_H
#define DNN_SUPPORT_SUGGEST_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <string>

namespace dnn {

/// "; did you mean 'x'?" for the nearest of `choices`, ignoring case, or ""
/// if none is near. It goes at the end of a message.
std::string didYouMean(llvm::StringRef word,
                       llvm::ArrayRef<llvm::StringRef> choices);

} // namespace dnn

#endif // DNN_SUPPORT_SUGGEST_H
