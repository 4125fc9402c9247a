// Tells this build of the compiler from any other.

#include "BuildIdentity.h"

#include "dnn/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

#include <link.h>

namespace dnn::driver {
namespace fs = llvm::sys::fs;

/// The notes of a loaded object if they hold a build id, else its file's size
/// and time.
static std::string identify(const dl_phdr_info &object) {
  for (const ElfW(Phdr) &segment :
       ArrayRef(object.dlpi_phdr, object.dlpi_phnum)) {
    StringRef notes(
        reinterpret_cast<const char *>(object.dlpi_addr + segment.p_vaddr),
        segment.p_type == PT_NOTE ? segment.p_memsz : 0);
    if (notes.contains(StringRef("\3\0\0\0GNU\0", 8))) // NT_GNU_BUILD_ID
      return notes.str();
  }
  fs::file_status status;
  // An object that cannot be told from others shares the cache with none.
  if (fs::status(*object.dlpi_name ? object.dlpi_name : "/proc/self/exe",
                 status))
    return std::to_string(llvm::sys::Process::GetRandomNumber());
  return std::to_string(status.getSize()) + " " +
         std::to_string(
             status.getLastModificationTime().time_since_epoch().count());
}

std::string getBuildIdentity() {
  std::string identity = DNN_VERSION " " LLVM_VERSION_STRING;
  dl_iterate_phdr(
      [](dl_phdr_info *object, size_t, void *text) {
        auto here =
            reinterpret_cast<uintptr_t>(&getBuildIdentity) - object->dlpi_addr;
        bool holdsThisCode =
            llvm::any_of(ArrayRef(object->dlpi_phdr, object->dlpi_phnum),
                         [&](const auto &segment) {
                           return here - segment.p_vaddr < segment.p_memsz;
                         });
        StringRef name = llvm::sys::path::filename(object->dlpi_name);
        if (holdsThisCode || name.starts_with("libLLVM") ||
            name.starts_with("libMLIR"))
          *static_cast<std::string *>(text) += identify(*object);
        return 0;
      },
      &identity);
  return identity;
}

} // namespace dnn::driver
