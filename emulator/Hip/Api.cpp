// The calling thread's state, and the errors that it holds.

#include "Hip/Api.h"

#include <pthread.h>
#include <utility>

namespace dnn::emu {

/// Behind a key rather than thread_local, so that it outlives the main thread's
/// static destructors, which may still call HIP.
ThreadState &threadState() {
  static const pthread_key_t key = [] {
    pthread_key_t created;
    pthread_key_create(&created, [](void *state) {
      delete static_cast<ThreadState *>(state);
    });
    return created;
  }();
  if (!pthread_getspecific(key))
    pthread_setspecific(key, new ThreadState);
  return *static_cast<ThreadState *>(pthread_getspecific(key));
}

Status guarded(llvm::function_ref<void()> body) {
  Fault fault;
  try {
#ifdef DNN_EMU_AVX2
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
      fail(Status::NoDevice, "this build of the emulator needs AVX2; configure "
                             "it with -DDNN_EMU_AVX2=OFF");
#endif
    body();
    return Status::Success;
  } catch (Fault &caught) {
    fault = std::move(caught);
  } catch (const std::bad_alloc &) {
    fault = {Status::OutOfMemory, "the emulator is out of memory"};
  } catch (const std::exception &error) {
    fault = {Status::Unknown, error.what()};
  }
  ThreadState &thread = threadState();
  thread.lastFault = std::move(fault);
  return thread.pendingStatus = thread.lastFault.status;
}

extern "C" {

const char *hipGetErrorName(Status status) {
  switch (status) {
  case Status::Success:
    return "hipSuccess";
  case Status::InvalidValue:
    return "hipErrorInvalidValue";
  case Status::OutOfMemory:
    return "hipErrorOutOfMemory";
  case Status::InvalidConfiguration:
    return "hipErrorInvalidConfiguration";
  case Status::NoDevice:
    return "hipErrorNoDevice";
  case Status::InvalidDevice:
    return "hipErrorInvalidDevice";
  case Status::InvalidImage:
    return "hipErrorInvalidImage";
  case Status::NoBinaryForGpu:
    return "hipErrorNoBinaryForGpu";
  case Status::FileNotFound:
    return "hipErrorFileNotFound";
  case Status::InvalidHandle:
    return "hipErrorInvalidHandle";
  case Status::NotFound:
    return "hipErrorNotFound";
  case Status::IllegalAddress:
    return "hipErrorIllegalAddress";
  case Status::LaunchTimeOut:
    return "hipErrorLaunchTimeOut";
  case Status::LaunchFailure:
    return "hipErrorLaunchFailure";
  case Status::NotSupported:
    return "hipErrorNotSupported";
  default:
    return "hipErrorUnknown";
  }
}

const char *hipGetErrorString(Status status) {
  const Fault &last = threadState().lastFault;
  return status != Status::Success && status == last.status
             ? last.message.c_str()
             : hipGetErrorName(status);
}

Status hipPeekAtLastError() { return threadState().pendingStatus; }
Status hipGetLastError() {
  return std::exchange(threadState().pendingStatus, Status::Success);
}

const char *dnnemu_last_error() {
  return threadState().lastFault.message.c_str();
}

} // extern "C"

} // namespace dnn::emu
