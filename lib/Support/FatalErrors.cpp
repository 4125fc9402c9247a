// Leaves LLVM's frames by a long jump when it reports a fatal error.

#include "dnn/Support/FatalErrors.h"

#include "dnn/Support/Error.h"
#include "llvm/Support/CrashRecoveryContext.h"

#include <csetjmp>
#include <mutex>

namespace dnn {
namespace {

struct Escape {
  std::jmp_buf place;
  char reason[256];
};
thread_local Escape *escape = nullptr;

/// LLVM is built without exceptions, so its frames cannot be unwound.
void onFatalError(void *, const char *reason, bool) {
  if (!escape) {
    llvm::errs() << "LLVM ERROR: " << reason << '\n';
    abort();
  }
  snprintf(escape->reason, sizeof escape->reason, "%s", reason);
  std::longjmp(escape->place, 1); // NOLINT(*-setjmp-longjmp)
}

bool runUntilFatalError(llvm::function_ref<void()> work) {
  if (setjmp(escape->place)) // NOLINT(*-setjmp-longjmp)
    return false;
  work();
  return true;
}

} // namespace

llvm::Error catchFatalErrors(llvm::function_ref<void()> work) {
  static std::once_flag installed;
  std::call_once(installed, [] {
    llvm::install_fatal_error_handler(onFatalError);
    llvm::install_bad_alloc_error_handler(onFatalError);
  });

  Escape own{};
  Escape *outer = std::exchange(escape, &own);
  bool finished = false;
  bool crashed = !llvm::CrashRecoveryContext().RunSafely([&] {
    try {
      finished = runUntilFatalError(work);
    } catch (const std::exception &thrown) {
      snprintf(own.reason, sizeof own.reason, "%s", thrown.what());
    }
  });
  escape = outer;
  if (crashed)
    return makeError("the compiler crashed; this is a bug in dnn-gen");
  return finished ? llvm::Error::success()
                  : makeError("the compiler stopped: {0}",
                              llvm::StringRef(own.reason).split('\n').first);
}

std::string catchAllErrors(llvm::function_ref<llvm::Error()> work) {
  std::string message;
  if (llvm::Error fatal =
          catchFatalErrors([&] { message = llvm::toString(work()); }))
    return llvm::toString(std::move(fatal));
  return message;
}

} // namespace dnn
