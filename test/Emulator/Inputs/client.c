// A HIP program, built against HIP's own headers and linked to the emulator.

#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

#define EXPECT(condition)                                                      \
  if (!(condition)) {                                                          \
    fprintf(stderr, "%s: %s\n", #condition,                                    \
            hipGetErrorString(hipGetLastError()));                             \
    exit(1);                                                                   \
  }
#define CHECK(call) EXPECT((call) == hipSuccess)

static void describe(int device) {
  hipDeviceProp_t properties;
  int processors, wave, lds, threads;
  CHECK(hipGetDeviceProperties(&properties, device))
  CHECK(hipDeviceGetAttribute(&processors,
                              hipDeviceAttributeMultiprocessorCount, device))
  CHECK(hipDeviceGetAttribute(&wave, hipDeviceAttributeWarpSize, device))
  CHECK(hipDeviceGetAttribute(&lds, hipDeviceAttributeMaxSharedMemoryPerBlock,
                              device))
  CHECK(hipDeviceGetAttribute(&threads, hipDeviceAttributeMaxThreadsPerBlock,
                              device))
  EXPECT(properties.multiProcessorCount == processors &&
         properties.warpSize == wave)
  EXPECT(properties.sharedMemPerBlock == lds &&
         properties.maxThreadsPerBlock == threads)
  printf("%s: %d processors, wave %d, %d bytes of LDS\n",
         properties.gcnArchName, processors, wave, lds);
}

int main(int argc, char **argv) {
  int count;
  CHECK(hipInit(0))
  CHECK(hipGetDeviceCount(&count))
  for (int device = 0; device < count; ++device)
    describe(device);
  EXPECT(hipSetDevice(count) == hipErrorInvalidDevice)

  hipModule_t module;
  hipFunction_t function;
  EXPECT(hipModuleLoad(&module, argv[1]) == hipErrorNoBinaryForGpu)
  CHECK(hipSetDevice(1))
  CHECK(hipModuleLoad(&module, argv[1]))
  EXPECT(hipModuleGetFunction(&function, module, "") == hipErrorNotFound)
  CHECK(hipModuleGetFunction(&function, module, "mark"))

  struct {
    void *out;
    unsigned stride;
  } arguments = {NULL, 2};
  size_t size = sizeof arguments;
  void *extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &arguments,
                   HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
  hipStream_t stream;
  hipEvent_t event;
  float time;
  int out[4];
  CHECK(hipStreamCreate(&stream))
  CHECK(hipEventCreate(&event))
  EXPECT(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, NULL,
                               extra) == hipErrorIllegalAddress)
  CHECK(hipMalloc(&arguments.out, sizeof out))
  CHECK(hipMemsetD32Async(arguments.out, 7, 4, stream))
  CHECK(
      hipModuleLaunchKernel(function, 2, 1, 1, 1, 1, 1, 0, stream, NULL, extra))
  CHECK(hipEventRecord(event, stream))
  CHECK(hipStreamSynchronize(stream))
  EXPECT(hipEventElapsedTime(&time, event, event) == hipErrorNotSupported)
  CHECK(hipMemcpy(out, arguments.out, sizeof out, hipMemcpyDeviceToHost))
  printf("%d %d %d %d\n", out[0], out[1], out[2], out[3]);
  CHECK(hipFree(arguments.out))
  EXPECT(hipFree(arguments.out) == hipErrorInvalidValue)
}
