// Keeps LLVM's fatal errors from ending the process.

#ifndef DNN_SUPPORT_FATALERRORS_H
#define DNN_SUPPORT_FATALERRORS_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

namespace dnn {

/// Runs `work` on this thread. A fatal error of LLVM or an exception becomes
/// the result, and so does a crash if llvm::CrashRecoveryContext is enabled.
/// What `work` had allocated may then leak. Calls may nest.
llvm::Error catchFatalErrors(llvm::function_ref<void()> work);
/// The same for work that may fail by itself. Gives either error's message, or
/// none, which unlike an llvm::Error may be kept and dropped.
std::string catchAllErrors(llvm::function_ref<llvm::Error()> work);

} // namespace dnn

#endif // DNN_SUPPORT_FATALERRORS_H
