// The exception that carries a failure up to the HIP call that reports it.

#ifndef DNNEMU_MACHINE_FAULT_H
#define DNNEMU_MACHINE_FAULT_H

#include <cstdint>
#include <string>

namespace dnn::emu {

/// The values of hipError_t that the emulator returns.
enum class Status : int {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  InvalidConfiguration = 9,
  NoDevice = 100,
  InvalidDevice = 101,
  InvalidImage = 200,
  NoBinaryForGpu = 209,
  FileNotFound = 301,
  InvalidHandle = 400,
  NotFound = 500,
  IllegalAddress = 700,
  LaunchTimeOut = 702,
  LaunchFailure = 719,
  NotSupported = 801,
  Unknown = 999,
};

struct Fault {
  Status status;
  std::string message;
  /// The lane at fault, or -1 if it is the wave as a whole.
  int lane = -1;
};

/// Throws a Fault with a printf-style message.
[[noreturn, gnu::cold, gnu::format(printf, 2, 3)]] void
fail(Status status, const char *format, ...);
[[noreturn, gnu::cold, gnu::format(printf, 3, 4)]] void
failLane(Status status, unsigned lane, const char *format, ...);

[[gnu::format(printf, 1, 2)]] std::string formatted(const char *format, ...);

} // namespace dnn::emu

#endif // DNNEMU_MACHINE_FAULT_H
