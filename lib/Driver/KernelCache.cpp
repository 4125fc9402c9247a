// Keeps compiled entries on disk, by content.

#include "dnn/Driver/KernelCache.h"

#include "BuildIdentity.h"
#include "dnn/Driver/Console.h"
#include "dnn/Support/AtomicFile.h"
#include "dnn/Support/Status.h"
#include "dnnrt/Bundle.h"
#include "dnnrt/Files.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

#include <cstdio>
#include <sys/time.h>

namespace dnn::driver {
namespace fs = llvm::sys::fs;

namespace {

constexpr uint64_t kDefaultLimit = uint64_t{256} << 20;
constexpr size_t kKeyDigits = 40;
constexpr StringRef kEntryExtension = ".dnnb", kShortcutExtension = ".ref";
constexpr char kKeyNote[] = "cache_key";

std::string getVariable(StringRef name) {
  return llvm::sys::Process::GetEnv(name).value_or("");
}

uint64_t getLimit() {
  std::string text = getVariable("DNN_CACHE_LIMIT");
  if (text.empty())
    return kDefaultLimit;
  StringRef rest = text;
  uint64_t number = 0;
  if (!rest.consumeInteger(10, number) && rest.size() <= 1) {
    size_t unit =
        rest.empty() ? 0 : StringRef("BKMG").find_insensitive(rest[0]);
    if (unit != StringRef::npos)
      return llvm::SaturatingMultiply(number, uint64_t{1} << 10 * unit);
  }
  reportWarning("DNN_CACHE_LIMIT is '" + text +
                "', not a size such as 500M or 2G; using 256M");
  return kDefaultLimit;
}

} // namespace

KernelCache::~KernelCache() {
  if (bytesSinceTrim)
    trim();
}

std::string KernelCache::getDefaultRoot() {
  if (std::string root = getVariable("DNN_CACHE_DIR"); !root.empty())
    return root;
  // The XDG specification says to ignore a relative path.
  if (std::string xdg = getVariable("XDG_CACHE_HOME"); xdg.starts_with("/"))
    return xdg + "/dnn-gen";
  std::string home = getVariable("HOME");
  return home.empty() ? "" : home + "/.cache/dnn-gen";
}

std::unique_ptr<KernelCache> KernelCache::openDefault() {
  std::string root = getDefaultRoot();
  if (root.empty())
    reportWarning("kernels are not cached: set HOME or DNN_CACHE_DIR");
  return std::make_unique<KernelCache>(root.empty() ? "" : root + "/kernels",
                                       getLimit());
}

std::string KernelCache::makeKey(ArrayRef<StringRef> parts) {
  static const std::string identity = getBuildIdentity();
  llvm::BLAKE3 hash;
  hash.update(identity);
  for (StringRef part : parts) {
    hash.update(std::to_string(part.size()) + ":");
    hash.update(part);
  }
  return llvm::toHex(hash.final<kKeyDigits / 2>(), /*LowerCase=*/true);
}

std::string KernelCache::getPath(StringRef key, StringRef extension) const {
  return (folder + "/" + key + extension).str();
}

llvm::Expected<rt::Entry> KernelCache::read(const std::string &path) {
  rt::Result<std::string> bytes = rt::readFile(path, rt::maxBundleBytes);
  if (!bytes.ok())
    return toError(bytes);
  rt::Result<std::vector<rt::Entry>> entries = rt::readBundle(*bytes);
  if (!entries.ok())
    return toError(entries);
  std::pair<std::string, std::string> key(kKeyNote,
                                          llvm::sys::path::stem(path));
  if (entries->size() != 1 || entries->front().notes.empty() ||
      entries->front().notes.back() != key)
    return llvm::createStringError("it holds another entry than its name says");
  entries->front().notes.pop_back();
  return std::move(entries->front());
}

std::optional<rt::Entry> KernelCache::load(StringRef key) const {
  if (folder.empty())
    return std::nullopt;
  std::string path = getPath(key, kEntryExtension);
  if (!fs::exists(path))
    return std::nullopt;
  llvm::Expected<rt::Entry> entry = read(path);
  if (entry) {
    utimes(path.c_str(), nullptr); // Marks the use, for trim().
    return std::move(*entry);
  }
  llvm::consumeError(entry.takeError());
  // Another process may have trimmed it away meanwhile.
  if (fs::exists(path))
    reportWarning("a damaged kernel in " + folder + " is compiled again");
  return std::nullopt;
}

void KernelCache::store(StringRef key, rt::Entry entry) {
  entry.notes.emplace_back(kKeyNote, key);
  rt::Result<std::string> bytes =
      rt::writeBundle({std::move(entry)}, /*level=*/3);
  if (!bytes.ok())
    return reportWarning("a kernel is not cached: " + bytes.message());
  write(getPath(key, kEntryExtension), *bytes);
}

/// A line for each field, and a digest that ties them to the request.
static std::string printShortcut(StringRef requestKey,
                                 const KernelCache::Shortcut &shortcut) {
  std::string text = shortcut.key + "\n" + shortcut.config + "\n" +
                     shortcut.configSource + "\n";
  return text + KernelCache::makeKey({requestKey, text}) + "\n";
}

std::optional<KernelCache::Shortcut>
KernelCache::loadShortcut(StringRef requestKey) const {
  if (folder.empty())
    return std::nullopt;
  std::string path = getPath(requestKey, kShortcutExtension);
  rt::Result<std::string> text = rt::readFile(path, 1 << 24);
  SmallVector<StringRef> lines;
  if (text.ok())
    StringRef(*text).split(lines, '\n');
  if (lines.size() < 3)
    return std::nullopt;
  Shortcut shortcut{lines[0].str(), lines[1].str(), lines[2].str()};
  if (printShortcut(requestKey, shortcut) != *text)
    return std::nullopt;
  utimes(path.c_str(), nullptr);
  return shortcut;
}

void KernelCache::storeShortcut(StringRef requestKey,
                                const Shortcut &shortcut) {
  write(getPath(requestKey, kShortcutExtension),
        printShortcut(requestKey, shortcut));
}

void KernelCache::write(const std::string &path, StringRef bytes) {
  if (folder.empty() || limitBytes == 0)
    return;
  llvm::Error error = llvm::errorCodeToError(fs::create_directories(folder));
  if (!error)
    error = writeFileAtomically(path, bytes, /*durable=*/false);
  if (error) {
    // The cause alone, so that this is one warning and not one for each file.
    std::string message = llvm::toString(std::move(error));
    size_t cause = message.rfind(": ");
    return reportWarning(
        "kernels are not cached in " + folder + ": " +
        message.substr(cause == std::string::npos ? 0 : cause + 2));
  }
  bytesSinceTrim += bytes.size();
  if (bytesSinceTrim > limitBytes / 8) {
    bytesSinceTrim = 0;
    trim();
  }
}

std::vector<KernelCache::File> KernelCache::list() const {
  std::vector<File> files;
  std::error_code error;
  if (folder.empty())
    return files;
  for (fs::directory_iterator file(folder, error), end; !error && file != end;
       file.increment(error)) {
    StringRef name = llvm::sys::path::filename(file->path());
    File::Kind kind = File::Entry;
    // As writeFileAtomically names them.
    if (name.starts_with(".dnn-") && name.ends_with(".tmp"))
      kind = File::Temporary;
    else if (name.substr(kKeyDigits) == kShortcutExtension)
      kind = File::Shortcut;
    else if (name.substr(kKeyDigits) != kEntryExtension)
      continue;
    if (llvm::ErrorOr<fs::basic_file_status> status = file->status())
      files.push_back({file->path(), status->getSize(),
                       status->getLastModificationTime(), kind});
  }
  llvm::sort(files, [](const File &a, const File &b) {
    return std::tie(a.lastUse, a.path) < std::tie(b.lastUse, b.path);
  });
  return files;
}

void KernelCache::trim() const {
  std::vector<File> files = list();
  auto abandoned = std::chrono::system_clock::now() - std::chrono::hours(1);
  uint64_t kept = 0;
  for (const File &file : llvm::reverse(files)) {
    bool temporary = file.kind == File::Temporary;
    kept += temporary ? 0 : file.bytes;
    // This fails, harmlessly, if another process was first.
    if (temporary ? file.lastUse < abandoned : kept > limitBytes)
      std::remove(file.path.c_str());
  }
}

} // namespace dnn::driver
