// What the HIP and CUDA devices share: finding symbols, and timing streams.

#ifndef DNNRT_DRIVER_H
#define DNNRT_DRIVER_H

#include "DriverApi.h"
#include "dnnrt/Device.h"

namespace dnn::rt {

/// The variable's value, or "".
std::string getEnvironment(const char *name);

/// Opens the first of `names` that loads. It is never closed, since drivers
/// leave threads and exit handlers behind.
Result<void *> openDriverLibrary(const char *what,
                                 const std::vector<std::string> &names);

/// Declares a pointer named as the driver's function.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define DNNRT_DECLARE(symbol, ...)                                             \
  std::add_pointer_t<__VA_ARGS__> symbol = nullptr;
// NOLINTEND(bugprone-macro-parentheses)

/// Sets such a pointer within a DriverDevice, or returns an error.
#define DNNRT_RESOLVE(symbol, ...)                                             \
  if (!resolve(symbol, #symbol))                                               \
    return makeError(ErrorCode::NoDevice, "the driver library lacks " #symbol  \
                                          ", so it is too old or the wrong "   \
                                          "library");

class DriverDevice : public Device {
public:
  /// What tells two devices with one ordinal apart: CUDA's context.
  virtual void *getContext() const { return nullptr; }

protected:
  template <typename Function>
  bool resolve(Function *&pointer, const char *name) const {
    pointer = reinterpret_cast<Function *>(findSymbol(name));
    return pointer != nullptr;
  }
  void resolveStreamFunctions();

  virtual std::string describeError(int result) const = 0;
  Status check(int result, const char *call) const {
    return result == 0 ? Status() : makeDriverError(result, call);
  }

  /// Device::time, with the device already current.
  Result<std::vector<double>>
  timeOnCurrentDevice(const std::function<Status(void *)> &enqueue,
                      int samples) const;

  /// Loads code. If some stream is being captured, the driver would otherwise
  /// take the allocations for a mistake and fail the capture.
  int callOutsideCapture(const std::function<int()> &call) const;

private:
  Status makeDriverError(int result, const char *call) const;

#define DNNRT_DECLARE_MEMBER(member, hip, cuda, ...)                           \
  DNNRT_DECLARE(member, __VA_ARGS__)
  DNNRT_STREAM_FUNCTIONS(DNNRT_DECLARE_MEMBER)
#undef DNNRT_DECLARE_MEMBER
};

} // namespace dnn::rt

#endif // DNNRT_DRIVER_H
