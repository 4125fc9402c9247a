// Many threads open, load, launch and fail at once; built with ThreadSanitizer.

#include "Fixture.h"

#include <cstdio>
#include <latch>
#include <thread>

using namespace dnn::rt::test;

int main() {
  constexpr int threadCount = 8, launchCount = 50;
  Fixture fixture;
  getMockDriver().recording = false;
  dnn_bundle_t *shared = nullptr;
  std::atomic<int> failures = 0;
  std::latch start(threadCount);

  auto work = [&](int id) {
    alignas(256) char workspace[512];
    start.arrive_and_wait();
    dnn_device_t *device = Fixture::getDevice(
        id & 1 ? DNN_BACKEND_HIP : DNN_BACKEND_CUDA, id >> 1 & 1);
    for (int i = 0; i < launchCount; ++i) {
      dnn_entry_t *entry = nullptr;
      auto launch = [&](int64_t batch) {
        return dnn_entry_launch(entry, device, nullptr, batch, fixture.operands,
                                2, workspace, sizeof workspace);
      };
      if (dnn_bundle_open_once(fixture.bytes.data(), fixture.bytes.size(),
                               &shared) ||
          dnn_bundle_find_entry(shared, device, "a", &entry) || launch(8) ||
          !launch(100 + id) ||
          !std::string_view(dnn_error_message())
               .ends_with(std::to_string(100 + id)))
        ++failures;
    }
  };
  {
    std::vector<std::jthread> threads;
    threads.reserve(threadCount);
    for (int id = 0; id < threadCount; ++id)
      threads.emplace_back(work, id);
  }
  dnn_bundle_close(shared);

  int loads = getMockDriver().loads, launches = getMockDriver().launches;
  std::printf("%d failures, %d loads, %d launches\n", failures.load(), loads,
              launches);
  return failures != 0 || loads != 4 || launches != threadCount * launchCount;
}
