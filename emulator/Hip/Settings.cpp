// The functions of dnnemu.h that steer launches and read their counters.

#include "Hip/Api.h"

#include <algorithm>
#include <cstring>

namespace dnn::emu {

extern "C" {

int dnnemu_version() { return 1; }

void dnnemu_counters_reset() { threadState().counters = {}; }

void dnnemu_counters_read(dnnemu_counters *counters, size_t size) {
  std::memset(counters, 0, size);
  std::memcpy(counters, &threadState().counters,
              std::min(size, sizeof *counters));
}

void dnnemu_workgroups_sample(uint64_t limit) {
  threadState().settings.chosen.clear();
  threadState().settings.sampleLimit = limit;
}

void dnnemu_workgroups_choose(const int64_t *indices, size_t count) {
  threadState().settings.chosen.assign(indices, indices + count);
  threadState().settings.sampleLimit = 0;
}

void dnnemu_budget_set(uint64_t instructions) {
  threadState().settings.budget = instructions ? instructions : defaultBudget;
}

} // extern "C"

} // namespace dnn::emu
