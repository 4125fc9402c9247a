// The driver API's status codes, and the exception that carries one.
#pragma once

#include <string>

namespace ptxsim {

/// The values of CUresult that the simulator returns.
enum class Status : int {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  NotInitialized = 3,
  InvalidDevice = 101,
  InvalidImage = 200,
  InvalidContext = 201,
  InvalidPtx = 218,
  InvalidHandle = 400,
  NotFound = 500,
  IllegalAddress = 700,
  OutOfResources = 701,
  Timeout = 702,
  IllegalInstruction = 715,
  MisalignedAddress = 716,
  LaunchFailed = 719,
  NotSupported = 801,
  InvalidClusterSize = 912,
};

struct Error {
  Status status;
  std::string message;
};

/// Spells a number in hexadecimal inside `join` and `fail`.
struct Hex {
  unsigned long long value;
};

void append(std::string &text, const char *part);
void append(std::string &text, const std::string &part);
void append(std::string &text, long long part);
void append(std::string &text, Hex part);

template <typename... Parts>
std::string join(const Parts &...parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Status status,
                                                 const Parts &...parts) {
  throw Error{status, join(parts...)};
}

const char *statusName(Status status);

} // namespace ptxsim
