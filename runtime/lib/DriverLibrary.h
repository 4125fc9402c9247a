// Finds and opens the HIP and CUDA libraries.

#ifndef DNNRT_DRIVERLIBRARY_H
#define DNNRT_DRIVERLIBRARY_H

#include "dnnrt/Result.h"

namespace dnn::rt {

/// The variable's value, or "".
std::string getEnvironment(const char *name);

/// These open the library `name`, or with none search as docs/bundles.md says.
/// It is never closed, since drivers leave threads and exit handlers behind.
Result<void *> openHipLibrary(std::string name);
Result<void *> openCudaLibrary(std::string name);

} // namespace dnn::rt

#endif // DNNRT_DRIVERLIBRARY_H
