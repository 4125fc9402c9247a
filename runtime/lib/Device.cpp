// Chooses among the back ends, and matches targets to devices.

#include "dnnrt/Device.h"

#include "DriverLibrary.h"
#include "Support.h"

#include <dlfcn.h>
#include <unistd.h>

namespace dnn::rt {

/// Loading HIP takes a while, which a machine without AMD's kernel driver (or
/// WSL's) can be spared when HIP was not asked for by name.
static Result<std::unique_ptr<Device>> probeHip(int ordinal) {
  if (getEnvironment("DNN_HIP_LIBRARY").empty() &&
      access("/dev/kfd", F_OK) != 0 && access("/dev/dxg", F_OK) != 0)
    return makeError(ErrorCode::NoDevice,
                     "no AMD GPU: there is no /dev/kfd (for the emulator, set "
                     "DNN_HIP_LIBRARY to the path of libdnnemu.so)");
  return Device::openHip(ordinal);
}

Result<std::unique_ptr<Device>> Device::openAny(int ordinal) {
  if (!getEnvironment("DNN_HIP_LIBRARY").empty())
    return openHip(ordinal);
  auto cuda = openCuda(ordinal);
  if (cuda.ok() || !getEnvironment("DNN_CUDA_LIBRARY").empty())
    return cuda;
  auto hip = probeHip(ordinal);
  if (hip.ok())
    return hip;
  return makeError(ErrorCode::NoDevice, hip.message(), "; ", cuda.message());
}

Result<std::unique_ptr<Device>> Device::openFor(std::string_view target) {
  std::vector<std::string> others;
  for (int ordinal = 0;; ++ordinal) {
    auto device =
        target.starts_with("sm_") ? openCuda(ordinal) : probeHip(ordinal);
    if (!device.ok() && ordinal == 0)
      return device;
    if (!device.ok())
      return makeError(ErrorCode::NoDevice, "no device runs ", target,
                       " code; this machine has ", join(others, ", "));
    if ((*device)->canRun(target))
      return device;
    others.push_back((*device)->info.targetId);
  }
}

bool Device::canRun(std::string_view target) const {
  size_t end = target.find(':');
  if (target.substr(0, end) != info.target)
    return false;
  // A feature that the code names must be set the same way on the device.
  while (end != std::string_view::npos) {
    target.remove_prefix(end);
    end = target.find(':', 1);
    if (info.targetId.find(target.substr(0, end)) == std::string::npos)
      return false;
  }
  return true;
}

Result<size_t> Device::chooseEntry(const std::vector<Entry> &entries,
                                   const std::vector<size_t> &among) const {
  std::optional<size_t> best;
  for (size_t index : among)
    if (canRun(entries[index].target) &&
        (!best || entries[index].target.size() > entries[*best].target.size()))
      best = index;
  if (best)
    return *best;
  std::vector<std::string> targets;
  targets.reserve(among.size());
  for (size_t index : among)
    targets.push_back(entries[index].target);
  return makeError(ErrorCode::NotFound, "entry ",
                   quote(entries[among.at(0)].name), " has no code for ",
                   info.targetId, ", only for ", join(targets, ", "));
}

void *Device::findSymbol(const char *name) const {
  return dlsym(library, name);
}

} // namespace dnn::rt
