// Opens driver libraries, and times work through their streams and graphs.

#include "Driver.h"

#include "Support.h"

#include <cstdlib>
#include <dlfcn.h>

namespace dnn::rt {

std::string getEnvironment(const char *name) {
  const char *value = std::getenv(name);
  return value ? value : "";
}

Result<void *> openDriverLibrary(const char *what,
                                 const std::vector<std::string> &names) {
  for (const std::string &name : names)
    if (void *library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL))
      return library;
  const char *reason = dlerror();
  return makeError(ErrorCode::NoDevice, "cannot load ", what, " (tried ",
                   join(names, ", "), "): ", reason ? reason : "");
}

void DriverDevice::resolveStreamFunctions() {
#define DNNRT_RESOLVE_MEMBER(member, hip, cuda, ...)                           \
  resolve(member, info.backend == Backend::Hip ? #hip : #cuda);
  DNNRT_STREAM_FUNCTIONS(DNNRT_RESOLVE_MEMBER)
#undef DNNRT_RESOLVE_MEMBER
}

Status DriverDevice::makeDriverError(int result, const char *call) const {
  return makeError(result == errorOutOfMemory ? ErrorCode::OutOfMemory
                                              : ErrorCode::Driver,
                   call, ": ", describeError(result), " (error ", result, ")");
}

int DriverDevice::callOutsideCapture(const std::function<int()> &call) const {
  int mode = captureModeRelaxed;
  bool exchanged = exchangeCaptureMode && exchangeCaptureMode(&mode) == 0;
  int result = call();
  if (exchanged)
    exchangeCaptureMode(&mode);
  return result;
}

Result<std::vector<double>>
DriverDevice::timeOnCurrentDevice(const std::function<Status(void *)> &enqueue,
                                  int samples) const {
  if (info.emulated)
    return invalid("an emulated device cannot be timed");
  if (!createStream || !destroyStream || !createEvent || !destroyEvent ||
      !recordEvent || !waitForEvent || !getElapsedMs)
    return makeError(ErrorCode::Driver, "the driver has no events to time by");

  void *stream = nullptr, *graph = nullptr, *executable = nullptr;
  std::vector<void *> events(samples + 1);
  AtExit release([&] {
    for (void *event : events)
      if (event)
        destroyEvent(event);
    if (executable)
      destroyExecutable(executable);
    if (graph)
      destroyGraph(graph);
    if (stream)
      destroyStream(stream);
  });
  DNNRT_TRY(check(createStream(&stream, streamNonBlocking), "create a stream"));
  for (void *&event : events)
    DNNRT_TRY(check(createEvent(&event, 0), "create an event"));

  // A graph takes the host's launch cost out of the time of short kernels.
  if (beginCapture && endCapture && instantiateGraph && launchGraph &&
      destroyExecutable && destroyGraph) {
    DNNRT_TRY(check(beginCapture(stream, captureModeRelaxed), "capture"));
    Status enqueued = enqueue(stream);
    int ended = endCapture(stream, &graph);
    DNNRT_TRY(enqueued);
    DNNRT_TRY(check(ended, "capture"));
    DNNRT_TRY(
        check(instantiateGraph(&executable, graph, 0), "instantiate a graph"));
  }

  // The run before the first event warms up, and lets the host get ahead.
  for (void *event : events) {
    DNNRT_TRY(executable ? check(launchGraph(executable, stream), "replay")
                         : enqueue(stream));
    DNNRT_TRY(check(recordEvent(event, stream), "record an event"));
  }
  DNNRT_TRY(check(waitForEvent(events.back()), "wait for the kernels"));
  std::vector<double> times;
  for (int i = 0; i < samples; ++i) {
    float ms = 0;
    DNNRT_TRY(
        check(getElapsedMs(&ms, events[i], events[i + 1]), "read an event"));
    times.push_back(ms * 1e3);
  }
  return times;
}

} // namespace dnn::rt
