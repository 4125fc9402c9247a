// How much memory this process may use.

#include "dnn/Support/MemoryLimit.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"

#include <sys/resource.h>
#include <unistd.h>

using namespace llvm;

static std::string readOrEmpty(const Twine &path) {
  auto file = MemoryBuffer::getFileAsStream(path);
  return file ? (*file)->getBuffer().trim().str() : "";
}

/// The least number in `file` of `group` and the groups above it. A container
/// sees its own group at the top, whatever its name.
static uint64_t readGroupLimit(const Twine &mount, StringRef group,
                               StringRef file) {
  uint64_t least = UINT64_MAX;
  for (;; group = group.take_front(group.rfind('/'))) {
    if (uint64_t bytes = 0;
        to_integer(readOrEmpty(mount + group + "/" + file), bytes, 10))
      least = std::min(least, bytes);
    if (!group.contains('/'))
      return least;
  }
}

uint64_t dnn::getMemoryLimit(StringRef root) {
  uint64_t least = uint64_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  for (auto resource : {RLIMIT_AS, RLIMIT_DATA})
    if (rlimit limit{}; getrlimit(resource, &limit) == 0)
      least = std::min<uint64_t>(least, limit.rlim_cur);

  // Each line is ID:CONTROLLERS:GROUP, with no controllers in version 2.
  std::string groups = readOrEmpty(root + "/proc/self/cgroup");
  for (StringRef line : split(groups, '\n')) {
    auto [controllers, group] = line.split(':').second.split(':');
    if (controllers.empty())
      least = std::min(
          least, readGroupLimit(root + "/sys/fs/cgroup", group, "memory.max"));
    else if (controllers == "memory")
      least = std::min(least, readGroupLimit(root + "/sys/fs/cgroup/memory",
                                             group, "memory.limit_in_bytes"));
  }
  return least;
}
