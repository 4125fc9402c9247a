// Keeps compiled entries on disk, by content.

#ifndef DNN_DRIVER_KERNELCACHE_H
#define DNN_DRIVER_KERNELCACHE_H

#include "dnn/Support/LLVM.h"
#include "dnnrt/Entry.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Chrono.h"
#include "llvm/Support/Error.h"

#include <atomic>

namespace dnn::driver {

/// An entry is kept as a bundle, so it is versioned and checksummed.
/// Files appear by rename and are never changed, so any number of threads and
/// processes share a cache with no lock, and a kill leaves at most a temporary
/// file for trim() to remove.
class KernelCache {
public:
  /// An empty `folder` gives a cache that holds nothing.
  KernelCache(std::string folder, uint64_t limitBytes)
      : folder(std::move(folder)), limitBytes(limitBytes) {}
  /// Trims, if this object stored anything.
  ~KernelCache();

  /// DNN_CACHE_DIR, else the XDG cache folder; empty without a home.
  static std::string getDefaultRoot();
  /// The user's cache, capped at DNN_CACHE_LIMIT.
  static std::unique_ptr<KernelCache> openDefault();

  /// A digest of `parts` and of the identity of this build of the compiler.
  static std::string makeKey(ArrayRef<StringRef> parts);

  /// A damaged file is a miss, with a warning.
  std::optional<rt::Entry> load(StringRef key) const;
  /// A failure is a warning, since the compile has its result anyway.
  void store(StringRef key, rt::Entry entry);

  /// An entry's key needs its configs, and choosing those costs about a fifth
  /// of a compile. A shortcut remembers what a request led to.
  struct Shortcut {
    std::string key, config, configSource;
  };
  std::optional<Shortcut> loadShortcut(StringRef requestKey) const;
  void storeShortcut(StringRef requestKey, const Shortcut &shortcut);

  struct File {
    enum Kind { Entry, Shortcut, Temporary };
    std::string path;
    uint64_t bytes;
    llvm::sys::TimePoint<> lastUse;
    Kind kind;
  };
  /// The files that the cache wrote, least recently used first.
  std::vector<File> list() const;
  static llvm::Expected<rt::Entry> read(const std::string &path);
  /// Removes the least recently used entries that exceed the limit.
  void trim() const;

  const std::string folder;
  const uint64_t limitBytes;

private:
  std::string getPath(StringRef key, StringRef extension) const;
  void write(const std::string &path, StringRef bytes);

  std::atomic<uint64_t> bytesSinceTrim = 0;
};

} // namespace dnn::driver

#endif // DNN_DRIVER_KERNELCACHE_H
