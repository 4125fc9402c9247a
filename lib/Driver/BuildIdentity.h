// Tells this build of the compiler from any other.

#ifndef DNN_LIB_DRIVER_BUILDIDENTITY_H
#define DNN_LIB_DRIVER_BUILDIDENTITY_H

#include <string>

namespace dnn::driver {

/// Bytes that change whenever the program, or an LLVM library that it loads, is
/// rebuilt.
std::string getBuildIdentity();

} // namespace dnn::driver

#endif // DNN_LIB_DRIVER_BUILDIDENTITY_H
