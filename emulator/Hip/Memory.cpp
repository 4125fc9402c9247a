// HIP's memory calls. The asynchronous forms complete before they return.

#include "Hip/Api.h"
#include "Machine/GlobalMemory.h"

#include <algorithm>
#include <cstring>

namespace dnn::emu {
namespace {

/// The values of hipMemcpyKind.
enum CopyKind {
  HostToHost,
  HostToDevice,
  DeviceToHost,
  DeviceToDevice,
  Default
};

Status copy(void *to, const void *from, size_t size, int kind,
            void *stream = nullptr) {
  return guarded([&] {
    checkStream(stream);
    if (kind < HostToHost || kind > Default)
      fail(Status::InvalidValue, "%d is not a hipMemcpyKind", kind);
    if (!size)
      return;
    checkCopyRange(to, size, kind == HostToDevice || kind == DeviceToDevice);
    checkCopyRange(from, size, kind == DeviceToHost || kind == DeviceToDevice);
    std::memmove(to, from, size);
  });
}

template <typename T>
Status fill(void *to, T value, size_t count, void *stream = nullptr) {
  return guarded([&] {
    checkStream(stream);
    if (!count)
      return;
    if (count > SIZE_MAX / sizeof(T) ||
        reinterpret_cast<uintptr_t>(to) % sizeof(T))
      fail(Status::InvalidValue, "cannot set %zu values of %zu bytes at %p",
           count, sizeof(T), to);
    checkCopyRange(to, count * sizeof(T), true);
    if (value)
      std::fill_n(static_cast<T *>(to), count, value);
    else
      zeroDevice(to, count * sizeof(T));
  });
}

} // namespace

extern "C" {

Status hipMalloc(void **pointer, size_t size) {
  return guarded([&] {
    required(pointer) = nullptr;
    if (size)
      *pointer = allocateDevice(size);
  });
}

Status hipFree(void *pointer) {
  return guarded([&] {
    if (pointer)
      freeDevice(pointer);
  });
}

Status hipHostMalloc(void **pointer, size_t size, unsigned flags) {
  return hipMalloc(pointer, size);
}
Status hipHostFree(void *pointer) { return hipFree(pointer); }
Status hipHostRegister(void *pointer, size_t size, unsigned flags) {
  return guarded([&] { registerHost(pointer, size); });
}
Status hipHostUnregister(void *pointer) {
  return guarded([&] { unregisterHost(pointer); });
}
int dnnemu_memory_register(void *pointer, size_t size) {
  return int(hipHostRegister(pointer, size, 0));
}
int dnnemu_memory_unregister(void *pointer) {
  return int(hipHostUnregister(pointer));
}

Status hipMemcpy(void *to, const void *from, size_t size, int kind) {
  return copy(to, from, size, kind);
}
Status hipMemcpyAsync(void *to, const void *from, size_t size, int kind,
                      void *stream) {
  return copy(to, from, size, kind, stream);
}
Status hipMemcpyHtoD(void *to, void *from, size_t size) {
  return copy(to, from, size, HostToDevice);
}
Status hipMemcpyDtoH(void *to, void *from, size_t size) {
  return copy(to, from, size, DeviceToHost);
}
Status hipMemcpyDtoD(void *to, void *from, size_t size) {
  return copy(to, from, size, DeviceToDevice);
}
Status hipMemcpyHtoDAsync(void *to, void *from, size_t size, void *stream) {
  return copy(to, from, size, HostToDevice, stream);
}
Status hipMemcpyDtoHAsync(void *to, void *from, size_t size, void *stream) {
  return copy(to, from, size, DeviceToHost, stream);
}
Status hipMemcpyDtoDAsync(void *to, void *from, size_t size, void *stream) {
  return copy(to, from, size, DeviceToDevice, stream);
}

Status hipMemset(void *to, int value, size_t size) {
  return fill(to, uint8_t(value), size);
}
Status hipMemsetAsync(void *to, int value, size_t size, void *stream) {
  return fill(to, uint8_t(value), size, stream);
}
Status hipMemsetD8(void *to, uint8_t value, size_t count) {
  return fill(to, value, count);
}
Status hipMemsetD8Async(void *to, uint8_t value, size_t count, void *stream) {
  return fill(to, value, count, stream);
}
Status hipMemsetD16(void *to, uint16_t value, size_t count) {
  return fill(to, value, count);
}
Status hipMemsetD16Async(void *to, uint16_t value, size_t count, void *stream) {
  return fill(to, value, count, stream);
}
Status hipMemsetD32(void *to, int value, size_t count) {
  return fill(to, value, count);
}
Status hipMemsetD32Async(void *to, int value, size_t count, void *stream) {
  return fill(to, value, count, stream);
}

} // extern "C"

} // namespace dnn::emu
