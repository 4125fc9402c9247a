// Compiles in parallel, and reports as if it did not.

#include "dnn/Driver/Compile.h"

#include "llvm/Support/CrashRecoveryContext.h"

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

namespace dnn::driver {
using llvm::Expected;

static Expected<Compiled>
compileSafely(function_ref<Expected<Compiled>()> compile) {
  std::optional<Expected<Compiled>> result;
  llvm::CrashRecoveryContext recovery;
  if (!recovery.RunSafely([&] { result.emplace(compile()); }))
    return llvm::createStringError(
        "the compiler crashed; this is a bug in dnn-gen");
  return std::move(*result);
}

void compileInOrder(size_t count, unsigned threads,
                    function_ref<Expected<Compiled>(size_t)> compile,
                    function_ref<bool(size_t, Expected<Compiled>)> consume) {
  // Bounds the memory of results that wait for a slow consumer.
  const size_t lead = size_t{16} * threads;
  std::mutex mutex;
  std::condition_variable changed;
  std::map<size_t, Expected<Compiled>> ready;
  size_t started = 0, consumed = 0;

  auto work = [&] {
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(
          lock, [&] { return started == count || started < consumed + lead; });
      if (started == count)
        return;
      size_t index = started++;
      lock.unlock();
      Expected<Compiled> result = compileSafely([&] { return compile(index); });
      lock.lock();
      ready.emplace(index, std::move(result));
      changed.notify_all();
    }
  };

  llvm::CrashRecoveryContext::Enable();
  std::vector<std::thread> workers;
  while (workers.size() < std::min<size_t>(threads, count))
    workers.emplace_back(work);
  for (size_t index = 0; index < count; ++index) {
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return ready.contains(index); });
    auto node = ready.extract(index);
    lock.unlock();
    bool more = consume(index, std::move(node.mapped()));
    lock.lock();
    ++consumed;
    if (!more)
      started = count;
    changed.notify_all();
    if (!more)
      break;
  }
  for (std::thread &worker : workers)
    worker.join();
  llvm::CrashRecoveryContext::Disable();
  for (auto &[index, result] : ready)
    llvm::consumeError(result.takeError());
}

} // namespace dnn::driver
