// The bundle file: a header, a compressed index, compressed code objects, and
// constants.

#include "dnnrt/Bundle.h"

#include "Checksum.h"
#include "ConstantSection.h"
#include "Support.h"
#include "dnnrt/Files.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>
#include <set>
#include <unordered_map>
#include <zstd.h>

namespace dnn::rt {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "DNNBUNDL";
constexpr uint64_t maxIndexBytes = 64 << 20, maxBlobBytes = 256 << 20;
/// The variants of an entry have much in common, so each is compressed with the
/// ones before it as its dictionary, within these limits.
constexpr size_t maxHistory = 15, maxHistoryBytes = 1 << 20;

struct Header {
  char magic[8];
  uint32_t version;
  /// Of all that follows it, up to the end of the index.
  uint32_t checksum;
  uint64_t fileSize, indexCompressedSize, indexSize;
};
constexpr size_t checkedFrom = offsetof(Header, fileSize);

Result<std::string> compress(std::string_view bytes, int level, uint64_t limit,
                             const char *what, std::string_view history = {}) {
  if (bytes.size() > limit)
    return invalid(what, " of ", bytes.size(), " bytes is above the limit of ",
                   limit);
  std::string result(ZSTD_compressBound(bytes.size()), '\0');
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(
      ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!context)
    return makeError(ErrorCode::OutOfMemory, "zstd has no memory");
  size_t size = ZSTD_compress_usingDict(
      context.get(), result.data(), result.size(), bytes.data(), bytes.size(),
      history.data(), history.size(), level);
  if (ZSTD_isError(size))
    return makeError(ErrorCode::OutOfMemory, "zstd: ", ZSTD_getErrorName(size));
  result.resize(size);
  return result;
}

Result<std::string> decompress(std::string_view bytes, uint64_t size,
                               uint64_t limit, std::string_view history = {}) {
  if (size > limit ||
      ZSTD_getFrameContentSize(bytes.data(), bytes.size()) != size)
    return badData("its stated size of ", size,
                   " bytes is wrong or above the limit of ", limit);
  std::string result(size, '\0');
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(
      ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context)
    return makeError(ErrorCode::OutOfMemory, "zstd has no memory");
  if (ZSTD_decompress_usingDict(context.get(), result.data(), size,
                                bytes.data(), bytes.size(), history.data(),
                                history.size()) != size)
    return badData("it does not decompress");
  return result;
}

Status verifyEntries(const std::vector<Entry> &entries) {
  std::set<std::pair<std::string_view, std::string_view>> seen;
  for (const Entry &entry : entries) {
    DNNRT_TRY(verifyEntry(entry));
    if (!seen.emplace(entry.name, entry.target).second)
      return invalid("two entries for ", quote(entry.target), " are named ",
                     quote(entry.name));
  }
  return {};
}

Result<Header> readHeader(std::string_view bytes) {
  if (!bytes.starts_with(magic))
    return badData("not a bundle: it does not begin with ", magic);
  Header header;
  if (bytes.size() < sizeof header)
    return badData("damaged bundle: it ends within the header, at byte ",
                   bytes.size());
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.version < 1 || header.version > bundleVersion)
    return badData("the bundle has format version ", header.version,
                   " (byte 8), but this runtime reads versions 1 to ",
                   bundleVersion);
  if (header.fileSize != bytes.size())
    return badData("damaged bundle: it has ", bytes.size(),
                   " bytes, but its header (byte 16) says ", header.fileSize);
  if (header.indexCompressedSize > bytes.size() - sizeof header)
    return badData("damaged bundle: the index size (byte 24) is past the end");
  size_t indexEnd = sizeof header + header.indexCompressedSize;
  if (crc32(bytes.substr(checkedFrom, indexEnd - checkedFrom)) !=
      header.checksum)
    return badData("damaged bundle: wrong checksum of the index (bytes 12 to ",
                   indexEnd, ")");
  return header;
}

Result<BundleIndex> readIndex(std::string_view compressed, uint64_t size,
                              uint32_t version) {
  DNNRT_ASSIGN(bytes, decompress(compressed, size, maxIndexBytes));
  ArchiveReader reader(bytes, version);
  BundleIndex index;
  reader.read(index);
  if (!reader.isComplete())
    return badData("malformed or past a limit at its byte ",
                   reader.getPosition());
  if (index.entryConstants.size() != index.entries.size())
    return badData("it does not list each entry's constants");
  for (size_t i = 0; i < index.entries.size(); ++i)
    for (uint32_t constant : index.entryConstants[i]) {
      if (constant >= index.constants.size())
        return badData("it names a constant that is not there");
      index.entries[i].constants.emplace_back();
    }
  if (Status status = verifyEntries(index.entries); !status.ok())
    return badData(status.message());
  bool linked = index.entryBlobs.size() == index.entries.size();
  for (size_t i = 0; linked && i < index.entries.size(); ++i) {
    linked = index.entryBlobs[i].size() == index.entries[i].codeObjects.size();
    for (uint32_t blob : index.entryBlobs[i])
      linked &= blob < index.blobs.size();
  }
  if (!linked)
    return badData("it names a code object that is not there");
  return index;
}

} // namespace

Result<std::string> writeBundle(const std::vector<Entry> &entries, int level) {
  DNNRT_TRY(verifyEntries(entries));
  std::vector<BlobRecord> records;
  std::vector<std::vector<uint32_t>> entryBlobs;
  std::unordered_map<std::string_view, uint32_t> blobOf;
  std::string blobs;
  for (const Entry &entry : entries) {
    if (std::ranges::count(entry.constants, Constant()))
      return invalid("entry ", quote(entry.name), " has an empty constant");
    entryBlobs.emplace_back();
    std::string history;
    uint8_t count = 0;
    for (const CodeObject &code : entry.codeObjects) {
      auto [found, isNew] = blobOf.emplace(code.bytes, records.size());
      entryBlobs.back().push_back(found->second);
      if (!isNew)
        continue;
      if (level == 1 || count > maxHistory || history.size() > maxHistoryBytes)
        std::tie(history, count) = std::tuple("", 0);
      DNNRT_ASSIGN(blob, compress(code.bytes, level, maxBlobBytes,
                                  "a code object", history));
      records.push_back({uint32_t(blob.size()), uint32_t(code.bytes.size()),
                         crc32(blob), count++});
      history += code.bytes;
      blobs += blob;
    }
  }

  ConstantSectionWriter constants(entries);
  // The fields of a BundleIndex, without copying the entries into one.
  ArchiveWriter writer;
  writer.write(std::tie(records, entries, entryBlobs, constants.records,
                        constants.entryConstants));
  if (!writer.isReadable())
    return invalid("the entries take over ", maxIndexFootprint,
                   " bytes of memory, or a size expression is too long");
  DNNRT_ASSIGN(index, compress(writer.bytes, level, maxIndexBytes, "an index"));

  Header header{};
  magic.copy(header.magic, sizeof header.magic);
  header.version = bundleVersion;
  header.fileSize =
      constants.getEnd(sizeof header + index.size() + blobs.size());
  header.indexCompressedSize = index.size();
  header.indexSize = writer.bytes.size();
  if (header.fileSize > uint64_t(maxBundleBytes))
    return invalid("a bundle of ", header.fileSize,
                   " bytes is above the limit of ", maxBundleBytes);
  std::string bytes(reinterpret_cast<const char *>(&header), sizeof header);
  bytes += index;
  header.checksum = crc32(std::string_view(bytes).substr(checkedFrom));
  std::memcpy(bytes.data(), &header, sizeof header);
  bytes += blobs;
  constants.appendTo(bytes);
  return bytes;
}

Result<BundleReader> BundleReader::open(std::string_view bytes) {
  DNNRT_ASSIGN(header, readHeader(bytes));
  auto index =
      readIndex(bytes.substr(sizeof header, header.indexCompressedSize),
                header.indexSize, header.version);
  if (!index.ok())
    return index.status().at("damaged bundle: the index");

  BundleReader reader;
  size_t offset = sizeof header + header.indexCompressedSize;
  uint64_t historyBytes = 0;
  for (const BlobRecord &record : index->blobs) {
    if (record.history &&
        (reader.blobs.empty() ||
         record.history != reader.blobs.back().history + 1 ||
         record.history > maxHistory || historyBytes > maxHistoryBytes))
      return badData("damaged bundle: code object ", reader.blobs.size(),
                     " has no valid dictionary");
    historyBytes = (record.history ? historyBytes : 0) + record.size;
    std::string_view blob = bytes.substr(offset, record.compressedSize);
    if (blob.size() != record.compressedSize || crc32(blob) != record.checksum)
      return badData("damaged bundle: wrong checksum of code object ",
                     reader.blobs.size(), " (bytes ", offset, " to ",
                     offset + record.compressedSize, ")");
    reader.blobs.push_back({blob, record.size, record.history});
    offset += blob.size();
  }
  DNNRT_ASSIGN(constants, readConstantSection(bytes, offset, index->constants));
  reader.entries = std::move(index->entries);
  reader.entryBlobs = std::move(index->entryBlobs);
  for (size_t i = 0; i < reader.entries.size(); ++i)
    for (size_t j = 0; j < reader.entries[i].constants.size(); ++j)
      reader.entries[i].constants[j].bytes =
          constants[index->entryConstants[i][j]];
  return reader;
}

Result<BundleReader> BundleReader::openFile(const std::string &path) {
  DNNRT_ASSIGN(file, MappedFile::open(path, maxBundleBytes));
  Result<BundleReader> reader = open(file->getBytes());
  DNNRT_TRY(reader.status().at(path));
  for (Blob &blob : reader->blobs)
    blob.compressed = *reader->copies.emplace_back(
        std::make_shared<const std::string>(blob.compressed));
  for (Entry &entry : reader->entries)
    for (Constant &constant : entry.constants)
      constant.owner = reader->file = file;
  return reader;
}

Status BundleReader::checkUnchanged() const {
  return file ? file->checkUnchanged() : Status();
}

Result<std::string> BundleReader::decompressBlob(uint32_t blob) const {
  std::string history;
  for (uint32_t next = blob - blobs[blob].history;; ++next) {
    auto bytes = decompress(blobs[next].compressed, blobs[next].size,
                            maxBlobBytes, history);
    if (!bytes.ok())
      return bytes.status().at(concat("damaged bundle: code object ", next));
    if (next == blob)
      return bytes;
    history += *bytes;
  }
}

Result<Entry> BundleReader::readEntry(size_t index) const {
  Entry entry = entries[index];
  for (size_t i = 0; i < entry.codeObjects.size(); ++i) {
    DNNRT_ASSIGN(bytes, decompressBlob(getBlob(index, i)));
    entry.codeObjects[i].bytes = std::move(bytes);
  }
  return entry;
}

Result<std::vector<Entry>> readBundle(std::string_view bytes) {
  DNNRT_ASSIGN(reader, BundleReader::open(bytes));
  std::vector<Entry> entries;
  for (size_t i = 0; i < reader.getEntries().size(); ++i) {
    DNNRT_ASSIGN(entry, reader.readEntry(i));
    for (Constant &constant : entry.constants)
      constant = Constant::copyOf(constant.bytes);
    entries.push_back(std::move(entry));
  }
  return entries;
}

} // namespace dnn::rt
