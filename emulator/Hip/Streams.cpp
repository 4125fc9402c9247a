// Streams and events. All work is done when it is submitted, so they order
// nothing.

#include "Hip/Api.h"

namespace dnn::emu {
namespace {

struct Stream {
  static constexpr const char *kind = "stream";
};
struct Event {
  static constexpr const char *kind = "event";
};

Status checkBoth(void *event, void *stream) {
  return guarded([&] {
    HandleTable<Event>::get(event);
    checkStream(stream);
  });
}

} // namespace

void checkStream(void *stream) {
  // 0, 1 and 2 are the null, the legacy and the per-thread stream.
  if (reinterpret_cast<uintptr_t>(stream) > 2)
    HandleTable<Stream>::get(stream);
}

extern "C" {

Status hipDeviceSynchronize() { return Status::Success; }

Status hipStreamCreate(void **stream) {
  return guarded([&] {
    required(stream) = HandleTable<Stream>::add(std::make_shared<Stream>());
  });
}
Status hipStreamCreateWithFlags(void **stream, unsigned flags) {
  return hipStreamCreate(stream);
}
Status hipStreamDestroy(void *stream) {
  return guarded([&] { HandleTable<Stream>::remove(stream); });
}
Status hipStreamSynchronize(void *stream) {
  return guarded([&] { checkStream(stream); });
}
Status hipStreamQuery(void *stream) { return hipStreamSynchronize(stream); }
Status hipStreamWaitEvent(void *stream, void *event, unsigned flags) {
  return checkBoth(event, stream);
}

Status hipEventCreate(void **event) {
  return guarded([&] {
    required(event) = HandleTable<Event>::add(std::make_shared<Event>());
  });
}
Status hipEventCreateWithFlags(void **event, unsigned flags) {
  return hipEventCreate(event);
}
Status hipEventDestroy(void *event) {
  return guarded([&] { HandleTable<Event>::remove(event); });
}
Status hipEventRecord(void *event, void *stream) {
  return checkBoth(event, stream);
}
Status hipEventSynchronize(void *event) { return checkBoth(event, nullptr); }
Status hipEventQuery(void *event) { return checkBoth(event, nullptr); }

Status hipEventElapsedTime(float *milliseconds, void *start, void *stop) {
  return guarded([] {
    fail(Status::NotSupported, "the emulator gives no times; they need a GPU");
  });
}

} // extern "C"

} // namespace dnn::emu
