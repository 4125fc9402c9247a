// Whole-file reads and atomic writes on POSIX.

#include "dnnrt/Files.h"

#include "Support.h"

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <sys/stat.h>
#include <system_error>
#include <unistd.h>

namespace dnn::rt {

static Status ioError(const char *verb, const std::string &path) {
  int error = errno;
  return makeError(ErrorCode::Io, "cannot ", verb, " ", quote(path), ": ",
                   std::generic_category().message(error));
}

Result<std::string> readFile(const std::string &path, int64_t maxBytes) {
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0)
    return ioError("open", path);
  AtExit closeFile([&] { close(file); });
  struct stat info{};
  int64_t statedSize =
      fstat(file, &info) == 0 && S_ISREG(info.st_mode) ? info.st_size : 0;
  std::string bytes;
  // A pipe has no stated size, so read until the end in any case.
  for (int64_t size = 0; std::max(size, statedSize) <= maxBytes;) {
    try {
      if (size == int64_t(bytes.size()))
        bytes.resize(
            std::min(std::max(statedSize, 2 * size) + 4096, maxBytes + 1));
    } catch (const std::bad_alloc &) {
      return makeError(ErrorCode::OutOfMemory, "no memory to read the ",
                       std::max(size, statedSize), " bytes of ", quote(path));
    }
    ssize_t count = read(file, bytes.data() + size, bytes.size() - size);
    if (count < 0 && errno != EINTR)
      return ioError("read", path);
    if (count == 0) {
      bytes.resize(size);
      return bytes;
    }
    size += std::max<ssize_t>(count, 0);
  }
  return badData(quote(path), " is above the limit of ", maxBytes, " bytes");
}

static bool writeAll(int file, std::initializer_list<std::string_view> parts) {
  for (std::string_view part : parts) {
    while (!part.empty()) {
      ssize_t count = write(file, part.data(), part.size());
      if (count < 0 && errno != EINTR)
        return false;
      part.remove_prefix(std::max<ssize_t>(count, 0));
    }
  }
  return true;
}

Status writeFile(const std::string &path,
                 std::initializer_list<std::string_view> parts) {
  // A device or a pipe is written in place, and a link keeps pointing.
  struct stat info{};
  bool exists = stat(path.c_str(), &info) == 0;
  bool inPlace = exists && !S_ISREG(info.st_mode);
  char resolved[PATH_MAX];
  std::string destination =
      !inPlace && realpath(path.c_str(), resolved) ? resolved : path;
  static std::atomic<int> serial;
  std::string written =
      inPlace ? path : concat(destination, ".", getpid(), "-", serial++, "~");

  int file = open(written.c_str(),
                  O_WRONLY | O_CLOEXEC | (inPlace ? 0 : O_CREAT | O_EXCL),
                  exists ? info.st_mode & 0777 : 0666);
  if (file < 0)
    return ioError("write", path);
  Status status;
  if (!writeAll(file, parts) || (!inPlace && fsync(file) != 0))
    status = ioError("write", path);
  if (close(file) != 0 && status.ok())
    status = ioError("write", path);
  if (inPlace)
    return status;
  if (status.ok() && rename(written.c_str(), destination.c_str()) != 0)
    status = ioError("write", path);
  if (!status.ok())
    unlink(written.c_str());
  return status;
}

} // namespace dnn::rt
