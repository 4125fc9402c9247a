// Writes and reads bundles, whose format docs/bundles.md describes.

#ifndef DNNRT_BUNDLE_H
#define DNNRT_BUNDLE_H

#include "dnnrt/Entry.h"

namespace dnn::rt {

class MappedFile;

constexpr uint32_t bundleVersion = 2;
constexpr int64_t maxBundleBytes = int64_t(1) << 32;

/// The bytes of a bundle; the same entries give the same bytes. No two entries
/// may share both name and target. `level` is zstd's; at 1, the fastest, each
/// code object is compressed without reference to the others.
Result<std::string> writeBundle(const std::vector<Entry> &entries,
                                int level = 9);

/// All entries, with their code and with copies of their constants.
Result<std::vector<Entry>> readBundle(std::string_view bytes);

/// A checked bundle whose code objects stay compressed until they are needed.
class BundleReader {
public:
  /// `bytes` must outlive the reader.
  static Result<BundleReader> open(std::string_view bytes);
  /// Only the constants stay in the file, which is mapped.
  static Result<BundleReader> openFile(const std::string &path);
  /// Fails if that file has been written to, so that they must not be read.
  Status checkUnchanged() const;

  /// The entries, with the bytes of their code objects left empty. Equal
  /// constants have the same address.
  const std::vector<Entry> &getEntries() const { return entries; }

  /// Equal code objects have the same blob, a number below getBlobCount().
  uint32_t getBlob(size_t entry, size_t codeObject) const {
    return entryBlobs[entry][codeObject];
  }
  size_t getBlobCount() const { return blobs.size(); }
  Result<std::string> decompressBlob(uint32_t blob) const;

  /// One entry with its code.
  Result<Entry> readEntry(size_t index) const;

private:
  struct Blob {
    std::string_view compressed;
    uint64_t size;
    uint8_t history;
  };
  std::vector<Entry> entries;
  std::vector<std::vector<uint32_t>> entryBlobs;
  std::vector<Blob> blobs;
  std::vector<std::shared_ptr<const std::string>> copies;
  std::shared_ptr<const MappedFile> file;
};

} // namespace dnn::rt

#endif // DNNRT_BUNDLE_H
