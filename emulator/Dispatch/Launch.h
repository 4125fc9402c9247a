// Runs a kernel over a grid.

#ifndef DNNEMU_DISPATCH_LAUNCH_H
#define DNNEMU_DISPATCH_LAUNCH_H

#include "Loader/Program.h"
#include "dnnemu/dnnemu.h"

#include <array>

namespace dnn::emu {

using Dim3 = std::array<uint32_t, 3>;

constexpr uint64_t defaultBudget = uint64_t(1) << 30;

/// What dnnemu.h lets a thread set.
struct LaunchSettings {
  uint64_t sampleLimit = 0;
  std::vector<int64_t> chosen;
  uint64_t budget = defaultBudget;
};

struct Launch {
  const Program &program;
  Dim3 grid, block;
  uint32_t dynamicLdsBytes;
  /// The kernel's argument segment; runLaunch adds the hidden arguments.
  std::vector<uint8_t> arguments;
};

/// Throws a Fault for a launch that HIP refuses, and for the lowest workgroup
/// that faults. Adds to `counters`.
void runLaunch(Launch &launch, const LaunchSettings &settings,
               dnnemu_counters &counters);

} // namespace dnn::emu

#endif // DNNEMU_DISPATCH_LAUNCH_H
