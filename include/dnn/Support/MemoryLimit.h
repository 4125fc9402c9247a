// How much memory this process may use.

#ifndef DNN_SUPPORT_MEMORYLIMIT_H
#define DNN_SUPPORT_MEMORYLIMIT_H

#include "llvm/ADT/StringRef.h"

#include <cstdint>

namespace dnn {

/// In bytes: the least of the machine's memory, `ulimit -v` and `-d`, and the
/// limits of the control groups that hold a container or a batch job. /proc and
/// /sys are looked for under `root`.
uint64_t getMemoryLimit(llvm::StringRef root = "");

} // namespace dnn

#endif // DNN_SUPPORT_MEMORYLIMIT_H
