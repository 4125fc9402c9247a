// The list of devices and their properties.

#include "Hip/Api.h"
#include "Machine/GlobalMemory.h"

#include "llvm/ADT/StringRef.h"

#include <cstdlib>
#include <cstring>

namespace dnn::emu {
namespace {

struct DeviceList {
  std::mutex mutex;
  std::vector<TargetId> devices;
};

DeviceList &deviceList() {
  static auto *list = new DeviceList;
  return *list;
}

/// Calls `f` with the device list, which starts as DNN_EMU_TARGET says.
template <typename F>
auto withDevices(F f) {
  auto &[mutex, devices] = deviceList();
  std::lock_guard lock(mutex);
  if (devices.empty()) {
    const char *variable = std::getenv("DNN_EMU_TARGET");
    std::vector<TargetId> listed;
    try {
      for (llvm::StringRef rest = variable && *variable ? variable : "gfx942";
           !rest.empty(); rest = rest.split(',').second)
        listed.push_back(TargetId::parse(rest.split(',').first));
    } catch (Fault &fault) {
      fault.message.insert(0, "DNN_EMU_TARGET: ");
      throw;
    }
    devices = listed;
  }
  return f(devices);
}

/// Where hipDeviceProp_t keeps the fields that the emulator fills.
struct PropertyLayout {
  size_t size, totalGlobalMem, sharedMemPerBlock, warpSize, maxThreadsPerBlock,
      maxThreadsDim, maxGridSize, major, multiProcessorCount, gcnArchName;
};
constexpr PropertyLayout hip5Layout = {792, 256, 264, 276, 280,
                                       284, 296, 328, 336, 396};
constexpr PropertyLayout hip6Layout = {1472, 288, 296, 308, 320,
                                       324,  336, 360, 388, 1160};

/// The values of hipDeviceAttribute_t.
enum Attribute {
  ComputeCapabilityMajor = 23,
  MaxBlockDimX = 26,
  MaxBlockDimY,
  MaxBlockDimZ,
  MaxGridDimX,
  MaxGridDimY,
  MaxGridDimZ,
  MaxThreadsPerBlock = 56,
  ComputeCapabilityMinor = 61,
  MultiprocessorCount = 63,
  MaxSharedMemoryPerBlock = 74,
  WarpSize = 87,
  MaxSharedMemoryPerMultiprocessor = 10002,
  PhysicalMultiProcessorCount = 10015,
};

int attributeOf(const Chip &chip, int attribute) {
  llvm::StringRef name = chip.name;
  switch (attribute) {
  case ComputeCapabilityMajor:
    return chip.isRdna() ? 10 + name[4] - '0' : 9;
  case ComputeCapabilityMinor:
    return name.drop_back().back() - '0';
  case MaxBlockDimX:
  case MaxBlockDimY:
  case MaxBlockDimZ:
  case MaxThreadsPerBlock:
    return 1024;
  case MaxGridDimX:
    return INT32_MAX;
  case MaxGridDimY:
  case MaxGridDimZ:
    return 65536;
  case MultiprocessorCount:
  case PhysicalMultiProcessorCount:
    // Like HIP, which counts RDNA's workgroup processors of two CUs.
    return int(chip.isRdna() ? chip.computeUnits / 2 : chip.computeUnits);
  case MaxSharedMemoryPerBlock:
  case MaxSharedMemoryPerMultiprocessor:
    return int(chip.ldsBytes());
  case WarpSize:
    return int(chip.waveSize());
  default:
    fail(Status::InvalidValue, "the emulator has no device attribute %d",
         attribute);
  }
}

size_t memoryOf(const Chip &chip) { return size_t(chip.memoryGiB) << 30; }
std::string nameOf(const Chip &chip) {
  return std::string("emulated ") + chip.name;
}

Status fillProperties(char *properties, int ordinal,
                      const PropertyLayout &layout) {
  return guarded([&] {
    TargetId target = deviceTarget(ordinal);
    const Chip &chip = *target.chip;
    std::memset(&required(properties), 0, layout.size);
    auto put = [&](size_t offset, auto value) {
      std::memcpy(properties + offset, &value, sizeof value);
    };
    nameOf(chip).copy(properties, 255);
    target.str().copy(properties + layout.gcnArchName, 255);
    put(layout.totalGlobalMem, memoryOf(chip));
    put(layout.sharedMemPerBlock, size_t(chip.ldsBytes()));
    put(layout.warpSize, attributeOf(chip, WarpSize));
    put(layout.maxThreadsPerBlock, attributeOf(chip, MaxThreadsPerBlock));
    put(layout.major, attributeOf(chip, ComputeCapabilityMajor));
    put(layout.major + 4, attributeOf(chip, ComputeCapabilityMinor));
    put(layout.multiProcessorCount, attributeOf(chip, MultiprocessorCount));
    for (int i = 0; i < 3; ++i) {
      put(layout.maxThreadsDim + 4 * i, attributeOf(chip, MaxBlockDimX + i));
      put(layout.maxGridSize + 4 * i, attributeOf(chip, MaxGridDimX + i));
    }
  });
}

} // namespace

TargetId deviceTarget(int ordinal) {
  return withDevices([&](auto &devices) {
    if (size_t(ordinal) >= devices.size())
      fail(Status::InvalidDevice, "there is no device %d among %zu", ordinal,
           devices.size());
    return devices[ordinal];
  });
}

extern "C" {

Status hipInit(unsigned flags) {
  return guarded([] { deviceTarget(0); });
}

Status hipRuntimeGetVersion(int *version) {
  // 6.0, which brought the R0600 layout.
  return guarded([&] { required(version) = 60000000; });
}
Status hipDriverGetVersion(int *version) {
  return hipRuntimeGetVersion(version);
}

Status hipGetDeviceCount(int *count) {
  return guarded([&] {
    required(count) =
        withDevices([](auto &devices) { return int(devices.size()); });
  });
}

Status hipGetDevice(int *device) {
  return guarded([&] { required(device) = threadState().device; });
}

Status hipSetDevice(int device) {
  return guarded([&] {
    deviceTarget(device);
    threadState().device = device;
  });
}

Status hipDeviceGet(int *device, int ordinal) {
  return guarded([&] {
    deviceTarget(ordinal);
    required(device) = ordinal;
  });
}

Status hipDeviceGetName(char *name, int length, int device) {
  return guarded([&] {
    std::snprintf(&required(name), std::max(length, 0), "%s",
                  nameOf(*deviceTarget(device).chip).c_str());
  });
}

Status hipGetDeviceProperties(char *properties, int device) {
  return fillProperties(properties, device, hip5Layout);
}
Status hipGetDevicePropertiesR0600(char *properties, int device) {
  return fillProperties(properties, device, hip6Layout);
}

Status hipDeviceGetAttribute(int *value, int attribute, int device) {
  return guarded([&] {
    required(value) = attributeOf(*deviceTarget(device).chip, attribute);
  });
}

Status hipMemGetInfo(size_t *free, size_t *total) {
  return guarded([&] {
    required(total) = memoryOf(*deviceTarget(threadState().device).chip);
    required(free) = *total - std::min<size_t>(*total, allocatedBytes());
  });
}

int dnnemu_target_select(const char *target, int *device) {
  return int(guarded([&] {
    TargetId wanted = TargetId::parse(&required(target));
    threadState().device = withDevices([&](auto &devices) {
      for (size_t i = 0; i < devices.size(); ++i)
        if (devices[i].str() == wanted.str())
          return int(i);
      devices.push_back(wanted);
      return int(devices.size() - 1);
    });
    if (device)
      *device = threadState().device;
  }));
}

} // extern "C"

} // namespace dnn::emu
