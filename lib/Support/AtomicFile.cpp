// Replaces a file so that no reader, crash or full disk ever sees half of it.

#include "dnn/Support/AtomicFile.h"

#include "dnn/Support/Error.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <fcntl.h>
#include <unistd.h>

using namespace llvm;
namespace fs = llvm::sys::fs;

static std::error_code writeAll(int fd, StringRef contents) {
  while (!contents.empty()) {
    ssize_t count = sys::RetryAfterSignal(-1, ::write, fd, contents.data(),
                                          contents.size());
    if (count < 0)
      return errnoAsErrorCode();
    contents = contents.drop_front(count);
  }
  return {};
}

static std::error_code writeDirectly(StringRef path, StringRef contents) {
  int fd = ::open(path.str().c_str(), O_WRONLY | O_CLOEXEC);
  if (fd < 0)
    return errnoAsErrorCode();
  std::error_code code = writeAll(fd, contents);
  ::close(fd);
  return code;
}

static std::error_code replaceFile(StringRef path, StringRef contents,
                                   bool durable) {
  fs::file_status status;
  bool exists = !fs::status(path, status);
  if (exists && !fs::is_regular_file(status))
    return writeDirectly(path, contents);

  SmallString<128> target(path);
  if (exists)
    if (std::error_code code = fs::real_path(path, target))
      return code;

  // TempFile would fill in a '%' in the folder's name too.
  SmallString<128> temporary;
  int fd = -1;
  do {
    SmallString<32> name;
    fs::createUniquePath(".dnn-%%%%%%%%%%%%.tmp", name, /*MakeAbsolute=*/false);
    temporary = sys::path::parent_path(target);
    sys::path::append(temporary, name);
    fd = ::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                0666);
  } while (fd < 0 && (errno == EEXIST || errno == EINTR));
  if (fd < 0)
    return errnoAsErrorCode();

  std::error_code code = writeAll(fd, contents);
  if (!code && exists)
    code = fs::setPermissions(fd, status.permissions());
  if (!code && durable && ::fsync(fd) != 0)
    code = errnoAsErrorCode();
  // NFS may report a full disk only now.
  if (::close(fd) != 0 && !code)
    code = errnoAsErrorCode();
  if (!code)
    code = fs::rename(temporary, target);
  if (code)
    ::unlink(temporary.c_str());
  return code;
}

Error dnn::writeFileAtomically(StringRef path, StringRef contents,
                               bool durable) {
  if (std::error_code code = replaceFile(path, contents, durable))
    return makeError("cannot write '{0}': {1}", path, code.message());
  return Error::success();
}
