// The CUDA driver API of one simulated H100. Every call is synchronous.
#include "Machine.h"
#include "TensorMap.h"

#include <cstdlib>
#include <cstring>
#include <list>
#include <mutex>

using namespace ptxsim;

namespace {

/// CUlaunchAttribute and CUlaunchConfig.
struct LaunchAttribute {
  enum Id : int { ClusterDimension = 4, ProgrammaticSerialization = 6 } id;
  alignas(8) uint32_t value[16];
};
struct LaunchConfig {
  Dim3 grid, block;
  uint32_t sharedBytes;
  void *stream;
  const LaunchAttribute *attributes;
  unsigned attributeCount;
};

struct Device {
  std::mutex mutex;
  bool initialized = false;
  GlobalMemory memory;
  std::list<Module> modules;
  /// As on hardware, a kernel's fault fails all later work until a reset.
  std::optional<Error> fault;
};

Device &device() {
  static auto *instance = new Device;
  return *instance;
}

/// The only context is the primary one, whose handle is the device's address.
thread_local std::vector<void *> contextStack;
thread_local Error lastError{Status::Success, "no error"};

enum class Needs { Nothing, Init, Context };

Status call(Needs needs, const std::function<void()> &body) {
  std::lock_guard lock(device().mutex);
  try {
    if (needs != Needs::Nothing && !device().initialized)
      fail(Status::NotInitialized, "cuInit has not been called");
    if (needs == Needs::Context && contextStack.empty())
      fail(Status::InvalidContext, "the thread has no current context");
    if (needs == Needs::Context && device().fault)
      fail(device().fault->status, device().fault->message);
    body();
    return Status::Success;
  } catch (const Error &error) {
    lastError = error;
    return error.status;
  }
}

Status withContext(const std::function<void()> &body = [] {}) {
  return call(Needs::Context, body);
}

Status withDevice(int ordinal, const std::function<void()> &body) {
  return call(Needs::Init, [&] {
    if (ordinal != 0)
      fail(Status::InvalidDevice, "there is no device ", ordinal);
    body();
  });
}

uint64_t setting(const char *name, uint64_t fallback) {
  const char *text = std::getenv(name);
  if (!text)
    return fallback;
  char *end = nullptr;
  int64_t value = std::strtoll(text, &end, 10);
  if (*end || value <= 0)
    fail(Status::InvalidValue, name, " is '", text,
         "'; it must be a positive integer");
  return value;
}

/// By CUdevice_attribute.
int deviceAttribute(int attribute) {
  switch (attribute) {
  case 1:
    return 1024; // threads a block
  case 8:
    return defaultSharedLimit;
  case 10:
    return warpSize;
  case 16:
    return setting("PTXSIM_SM_COUNT", 132);
  case 75:
    return 9; // compute capability
  case 76:
    return 0;
  case 97:
    return sharedLimit;
  default:
    fail(Status::NotSupported, "the simulator has no device attribute ",
         attribute);
  }
}

/// A range that a copy or a fill names.
uint8_t *deviceRange(uint64_t address, size_t bytes) {
  try {
    return device().memory.hostPointer(address, bytes);
  } catch (const Error &error) {
    fail(Status::InvalidValue, error.message);
  }
}

Kernel &findKernel(void *handle) {
  for (Module &module : device().modules)
    for (Kernel &kernel : module.kernels)
      if (&kernel == handle)
        return kernel;
  fail(Status::InvalidHandle, "the function is in no loaded module");
}

std::list<Module>::iterator findModule(void *handle) {
  for (auto it = device().modules.begin(); it != device().modules.end(); ++it)
    if (&*it == handle)
      return it;
  fail(Status::InvalidHandle, "the module is not loaded");
}

void checkLaunch(const Launch &launch) {
  const Kernel &kernel = *launch.kernel;
  auto require = [&](bool holds, Status status, auto... why) {
    if (!holds)
      fail(status, "launch of ", kernel.name, ": ", why...);
  };
  constexpr Dim3 maxGrid{INT32_MAX, 65535, 65535}, maxBlock{1024, 1024, 64};
  for (int axis = 0; axis < 3; ++axis) {
    uint32_t grid = launch.grid[axis], block = launch.block[axis],
             cluster = launch.cluster[axis];
    require(grid && grid <= maxGrid[axis], Status::InvalidValue, "grid size ",
            grid, " on axis ", axis);
    require(block && block <= maxBlock[axis], Status::InvalidValue,
            "block size ", block, " on axis ", axis);
    require(cluster && grid % cluster == 0, Status::InvalidClusterSize,
            "cluster size ", cluster, " does not divide grid size ", grid);
  }
  uint64_t threads = volume(launch.block);
  uint64_t maxThreads =
      volume(kernel.maxBlock) ? volume(kernel.maxBlock) : 1024;
  require(threads <= maxThreads, Status::InvalidValue, threads,
          " threads; the limit is ", maxThreads);
  require(!volume(kernel.requiredBlock) || launch.block == kernel.requiredBlock,
          Status::InvalidValue, "the block differs from .reqntid");
  require(!volume(kernel.requiredCluster) ||
              launch.cluster == kernel.requiredCluster,
          Status::InvalidClusterSize,
          "the cluster differs from .reqnctapercluster");
  require(volume(launch.cluster) <= (kernel.largeClusters ? 16 : 8),
          Status::InvalidClusterSize, "a cluster of ", volume(launch.cluster),
          " blocks");
  require(launch.dynamicSharedBytes <= kernel.maxDynamicSharedBytes,
          Status::InvalidValue, launch.dynamicSharedBytes,
          " bytes of dynamic shared memory; the function allows ",
          kernel.maxDynamicSharedBytes);
}

Launch describeLaunch(const LaunchConfig &config, const Kernel &kernel,
                      void **parameters) {
  Launch launch{&kernel, config.grid, config.block, kernel.requiredCluster,
                config.sharedBytes};
  for (unsigned i = 0; i < config.attributeCount; ++i) {
    const auto &[id, value] = config.attributes[i];
    if (id == LaunchAttribute::ClusterDimension)
      launch.cluster = {value[0], value[1], value[2]};
    else if (id == LaunchAttribute::ProgrammaticSerialization)
      launch.overlapsPrevious = value[0];
    else
      fail(Status::NotSupported, "the simulator has no launch attribute ", id);
  }
  if (launch.cluster == Dim3{} && !kernel.explicitCluster)
    launch.cluster = {1, 1, 1};
  if (!parameters && !kernel.parameters.empty())
    fail(Status::InvalidValue, "launch of ", kernel.name,
         ": kernelParams is null");
  launch.parameters.resize(kernel.parameterBytes);
  for (auto [offset, size] : kernel.parameters)
    std::memcpy(&launch.parameters[offset], *parameters++, size);
  launch.stepLimit = setting("PTXSIM_MAX_STEPS", uint64_t(1) << 30);
  checkLaunch(launch);
  return launch;
}

void storeTensorMap(void *storage, const TensorMap &map) {
  if (!storage || reinterpret_cast<uintptr_t>(storage) % 64)
    fail(Status::InvalidValue, "tensorMap must be aligned to 64 bytes");
  std::memset(storage, 0, TensorMap::storageBytes);
  std::memcpy(storage, &map, sizeof map);
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

/// Present only here, so that a caller can tell that this is no hardware.
int dnnSimulatedDevice() { return 1; }

Status cuInit(unsigned) {
  return call(Needs::Nothing, [] { device().initialized = true; });
}
Status cuDriverGetVersion(int *version) {
  return call(Needs::Nothing, [&] { *version = 13000; });
}

Status cuGetErrorName(Status status, const char **name) {
  *name = statusName(status);
  return Status::Success;
}
/// For the thread's last error, the whole message, valid until its next one.
Status cuGetErrorString(Status status, const char **text) {
  *text = status == lastError.status ? lastError.message.c_str()
                                     : statusName(status);
  return Status::Success;
}

Status cuDeviceGetCount(int *count) {
  return call(Needs::Init, [&] { *count = 1; });
}
Status cuDeviceGet(int *handle, int ordinal) {
  return withDevice(ordinal, [&] { *handle = 0; });
}
Status cuDeviceGetName(char *name, int size, int ordinal) {
  return withDevice(ordinal,
                    [&] { std::snprintf(name, size, "simulated sm_90"); });
}
Status cuDeviceGetAttribute(int *value, int attribute, int ordinal) {
  return withDevice(ordinal, [&] { *value = deviceAttribute(attribute); });
}
Status cuDeviceTotalMem_v2(size_t *bytes, int ordinal) {
  return withDevice(ordinal, [&] { *bytes = GlobalMemory::capacity; });
}

Status cuDevicePrimaryCtxRetain(void **context, int ordinal) {
  return withDevice(ordinal, [&] { *context = &device(); });
}
Status cuDevicePrimaryCtxRelease_v2(int ordinal) {
  return withDevice(ordinal, [] {});
}
Status cuDevicePrimaryCtxReset_v2(int ordinal) {
  return withDevice(ordinal, [] { device().fault.reset(); });
}
Status cuCtxGetCurrent(void **context) {
  return call(Needs::Init, [&] {
    *context = contextStack.empty() ? nullptr : contextStack.back();
  });
}
Status cuCtxPushCurrent_v2(void *context) {
  return call(Needs::Init, [&] {
    if (context != &device())
      fail(Status::InvalidContext, "no such context");
    contextStack.push_back(context);
  });
}
Status cuCtxPopCurrent_v2(void **context) {
  return call(Needs::Init, [&] {
    if (contextStack.empty())
      fail(Status::InvalidContext, "the thread has no current context");
    if (context)
      *context = contextStack.back();
    contextStack.pop_back();
  });
}
Status cuCtxSetCurrent(void *context) {
  if (!contextStack.empty())
    contextStack.pop_back();
  return context ? cuCtxPushCurrent_v2(context) : Status::Success;
}
Status cuCtxGetDevice(int *ordinal) {
  return withContext([&] { *ordinal = 0; });
}
Status cuCtxSynchronize() { return withContext(); }

Status cuMemAlloc_v2(uint64_t *address, size_t bytes) {
  return withContext([&] {
    if (!bytes)
      fail(Status::InvalidValue, "an allocation of 0 bytes");
    *address = device().memory.allocate(bytes);
  });
}
Status cuMemFree_v2(uint64_t address) {
  return withContext([&] { device().memory.release(address); });
}
Status cuMemcpyHtoD_v2(uint64_t to, const void *from, size_t bytes) {
  return withContext([&] {
    if (bytes)
      std::memcpy(deviceRange(to, bytes), from, bytes);
  });
}
Status cuMemcpyDtoH_v2(void *to, uint64_t from, size_t bytes) {
  return withContext([&] {
    if (bytes)
      std::memcpy(to, deviceRange(from, bytes), bytes);
  });
}
Status cuMemsetD8Async(uint64_t to, unsigned char value, size_t bytes,
                       void *stream) {
  return withContext([&] {
    if (bytes)
      std::memset(deviceRange(to, bytes), value, bytes);
  });
}

Status cuModuleLoadData(void **module, const char *image) {
  return withContext([&] {
    if (!image || std::strncmp(image, "\177ELF", 4) == 0)
      fail(Status::InvalidImage, "the simulator runs PTX text, and no cubin");
    *module =
        &device().modules.emplace_back(parseModule(image, device().memory));
  });
}
Status cuModuleLoadDataEx(void **module, const char *image, unsigned, int *,
                          void **) {
  return cuModuleLoadData(module, image);
}
Status cuModuleUnload(void *handle) {
  return withContext([&] {
    auto module = findModule(handle);
    for (uint64_t address : module->variables)
      device().memory.release(address);
    device().modules.erase(module);
  });
}
Status cuModuleGetFunction(void **function, void *module, const char *name) {
  return withContext([&] {
    for (Kernel &kernel : findModule(module)->kernels) {
      if (kernel.name == name) {
        *function = &kernel;
        return;
      }
    }
    fail(Status::NotFound, "the module has no kernel ", name);
  });
}
Status cuFuncSetAttribute(void *function, int attribute, int value) {
  enum { MaxDynamicShared = 8, SharedCarveout = 9, NonPortableCluster = 14 };
  return withContext([&] {
    Kernel &kernel = findKernel(function);
    if (attribute == MaxDynamicShared) {
      uint32_t limit =
          sharedLimit - (kernel.dynamicSharedStart() - sharedStart);
      if (uint32_t(value) > limit)
        fail(Status::InvalidValue, value,
             " bytes of dynamic shared memory; the limit is ", limit);
      kernel.maxDynamicSharedBytes = value;
    } else if (attribute == NonPortableCluster) {
      kernel.largeClusters = value;
    } else if (attribute != SharedCarveout) {
      fail(Status::NotSupported, "the simulator has no function attribute ",
           attribute);
    }
  });
}

/// A fault is reported by the next call, as on hardware.
Status cuLaunchKernelEx(const LaunchConfig *config, void *function,
                        void **parameters, void **extra) {
  return withContext([&] {
    if (extra)
      fail(Status::NotSupported,
           "the simulator takes arguments only through kernelParams");
    Launch launch = describeLaunch(*config, findKernel(function), parameters);
    try {
      execute(launch, device().memory);
    } catch (const Error &error) {
      device().fault = error;
    }
  });
}
Status cuLaunchKernel(void *function, unsigned gridX, unsigned gridY,
                      unsigned gridZ, unsigned blockX, unsigned blockY,
                      unsigned blockZ, unsigned sharedBytes, void *stream,
                      void **parameters, void **extra) {
  LaunchConfig config{
      {gridX, gridY, gridZ}, {blockX, blockY, blockZ}, sharedBytes, stream};
  return cuLaunchKernelEx(&config, function, parameters, extra);
}

// Work is done when its call returns, so streams and events hold nothing.
Status cuStreamCreate(void **stream, unsigned) {
  return withContext([&] { *stream = &device(); });
}
Status cuStreamDestroy_v2(void *) { return withContext(); }
Status cuStreamSynchronize(void *) { return withContext(); }
Status cuEventCreate(void **event, unsigned) {
  return withContext([&] { *event = &device(); });
}
Status cuEventDestroy_v2(void *) { return withContext(); }
Status cuEventRecord(void *, void *) { return withContext(); }
Status cuEventSynchronize(void *) { return withContext(); }
Status cuEventElapsedTime(float *, void *, void *) {
  return withContext(
      [] { fail(Status::NotSupported, "a simulated device has no clock"); });
}

Status cuTensorMapEncodeTiled(void *map, unsigned dataType, unsigned rank,
                              uint64_t address, const uint64_t *sizes,
                              const uint64_t *strides, const uint32_t *box,
                              const uint32_t *elementStrides,
                              unsigned interleave, unsigned swizzle,
                              unsigned l2Promotion, unsigned fill) {
  return withContext([&] {
    storeTensorMap(map, TensorMap::tiled({dataType, rank, address, sizes,
                                          strides, elementStrides, interleave,
                                          swizzle, l2Promotion, fill},
                                         box));
  });
}
Status cuTensorMapEncodeIm2col(void *map, unsigned dataType, unsigned rank,
                               uint64_t address, const uint64_t *sizes,
                               const uint64_t *strides, const int *lower,
                               const int *upper, uint32_t channels,
                               uint32_t pixels, const uint32_t *elementStrides,
                               unsigned interleave, unsigned swizzle,
                               unsigned l2Promotion, unsigned fill) {
  return withContext([&] {
    storeTensorMap(map, TensorMap::im2col({dataType, rank, address, sizes,
                                           strides, elementStrides, interleave,
                                           swizzle, l2Promotion, fill},
                                          lower, upper, channels, pixels));
  });
}

} // extern "C"
#pragma GCC visibility pop
