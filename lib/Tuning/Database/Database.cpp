// Opens a perf database of any kind.

#include "dnn/Tuning/Database.h"

#include "dnn/Support/Error.h"
#include "dnn/Tuning/UserDatabase.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace dnn;

namespace {

constexpr char kShippedRecords[] =
#include "ShippedRecords.inc"
    ;

} // namespace

llvm::Expected<std::unique_ptr<Database>> dnn::openDatabase(StringRef path) {
  if (UserDatabase::isSqliteFile(path))
    return UserDatabase::openForReading(path);
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(
      path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!file)
    return makeError("{0}: {1}", path, file.getError().message());

  // PowerShell's `>` writes UTF-16.
  ArrayRef<char> bytes((*file)->getBufferStart(), (*file)->getBufferSize());
  if (llvm::hasUTF16ByteOrderMark(bytes)) {
    std::string text;
    if (bytes.size() % 2 != 0 || !llvm::convertUTF16ToUTF8String(bytes, text))
      return makeError("{0}: the file is not valid UTF-16", path);
    *file = llvm::MemoryBuffer::getMemBufferCopy(text);
  }
  if ((*file)->getBuffer().take_front(4096).contains('\0'))
    return makeError("{0}: not a perf database, as text or SQLite", path);
  return openTextDatabase(std::move(*file), path);
}

std::unique_ptr<Database> dnn::openShippedDatabase() {
  StringRef text(kShippedRecords, sizeof(kShippedRecords) - 1);
  return llvm::cantFail(
      openTextDatabase(llvm::MemoryBuffer::getMemBuffer(text), "perfdb"));
}
