// Turns the runtime's outcomes into llvm::Errors.

#ifndef DNN_SUPPORT_STATUS_H
#define DNN_SUPPORT_STATUS_H

#include "llvm/Support/Error.h"

namespace dnn {

/// `outcome` is an rt::Status or an rt::Result.
template <typename Outcome>
llvm::Error toError(const Outcome &outcome) {
  return outcome.ok() ? llvm::Error::success()
                      : llvm::createStringError(outcome.message());
}

} // namespace dnn

#endif // DNN_SUPPORT_STATUS_H
