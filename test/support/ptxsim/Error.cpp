// The text of errors.
#include "Error.h"

#include <cstdio>

namespace ptxsim {

void append(std::string &text, const char *part) { text += part; }
void append(std::string &text, const std::string &part) { text += part; }
void append(std::string &text, long long part) { text += std::to_string(part); }
void append(std::string &text, Hex part) {
  char digits[24];
  std::snprintf(digits, sizeof digits, "0x%llx", part.value);
  text += digits;
}

const char *statusName(Status status) {
  switch (status) {
  case Status::Success:
    return "CUDA_SUCCESS";
  case Status::InvalidValue:
    return "CUDA_ERROR_INVALID_VALUE";
  case Status::OutOfMemory:
    return "CUDA_ERROR_OUT_OF_MEMORY";
  case Status::NotInitialized:
    return "CUDA_ERROR_NOT_INITIALIZED";
  case Status::InvalidDevice:
    return "CUDA_ERROR_INVALID_DEVICE";
  case Status::InvalidImage:
    return "CUDA_ERROR_INVALID_IMAGE";
  case Status::InvalidContext:
    return "CUDA_ERROR_INVALID_CONTEXT";
  case Status::InvalidPtx:
    return "CUDA_ERROR_INVALID_PTX";
  case Status::InvalidHandle:
    return "CUDA_ERROR_INVALID_HANDLE";
  case Status::NotFound:
    return "CUDA_ERROR_NOT_FOUND";
  case Status::IllegalAddress:
    return "CUDA_ERROR_ILLEGAL_ADDRESS";
  case Status::OutOfResources:
    return "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES";
  case Status::Timeout:
    return "CUDA_ERROR_LAUNCH_TIMEOUT";
  case Status::IllegalInstruction:
    return "CUDA_ERROR_ILLEGAL_INSTRUCTION";
  case Status::MisalignedAddress:
    return "CUDA_ERROR_MISALIGNED_ADDRESS";
  case Status::LaunchFailed:
    return "CUDA_ERROR_LAUNCH_FAILED";
  case Status::NotSupported:
    return "CUDA_ERROR_NOT_SUPPORTED";
  case Status::InvalidClusterSize:
    return "CUDA_ERROR_INVALID_CLUSTER_SIZE";
  }
  return "CUDA_ERROR_UNKNOWN";
}

} // namespace ptxsim
