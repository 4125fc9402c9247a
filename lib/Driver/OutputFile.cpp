// Gathers compiled entries into the form that --emit names.

#include "OutputFile.h"

#include "dnn/Support/AtomicFile.h"
#include "dnn/Support/Error.h"
#include "dnn/Support/Status.h"
#include "dnnrt/Bundle.h"
#include "dnnrt/Embed.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace dnn::driver {
using llvm::Error;
namespace fs = llvm::sys::fs;

namespace {

bool hasHeader(OutputForm form) { return form >= OutputForm::Object; }
bool isPerEntry(OutputForm form) {
  return form == OutputForm::Hsaco || isText(form);
}

std::string getHeaderPath(StringRef path) {
  SmallString<128> header(path);
  llvm::sys::path::replace_extension(header, "h");
  return header.str().str();
}

/// NAME.TARGET, with what is unsafe in a file name or a comment as %XX.
std::string getLabel(const rt::Entry &entry) {
  std::string label;
  for (char c : entry.name + "." + entry.target)
    if (llvm::isAlnum(c) || StringRef("_+-").contains(c) ||
        (c == '.' && !label.empty()))
      label += c;
    else
      label += "%" + llvm::toHex(StringRef(&c, 1));
  return label;
}

bool isGfx(const rt::Entry &entry) { return entry.target.starts_with("gfx"); }

Error writeFolder(OutputForm form, StringRef folder,
                  ArrayRef<Compiled> results) {
  std::vector<FileContents> files;
  for (const Compiled &compiled : results) {
    const rt::Entry &entry = compiled.entry;
    std::string stem = (folder + "/" + getLabel(entry)).str();
    if (isText(form)) {
      StringRef extension = form == OutputForm::Mlir   ? ".mlir"
                            : form == OutputForm::Llvm ? ".ll"
                            : isGfx(entry)             ? ".s"
                                                       : ".ptx";
      files.push_back({stem + extension.str(), compiled.text});
      continue;
    }
    for (auto [index, code] : llvm::enumerate(entry.codeObjects)) {
      static constexpr const char *extensions[] = {".hsaco", ".cubin", ".ptx"};
      std::string path = stem + (index ? "." + std::to_string(index) : "") +
                         extensions[static_cast<int>(code.format)];
      files.push_back({path, code.bytes});
    }
  }
  return writeFilesAtomically(files);
}

Error writeBundled(OutputForm form, StringRef path,
                   const std::vector<rt::Entry> &entries) {
  rt::Result<std::string> bytes = rt::writeBundle(entries);
  if (!bytes.ok())
    return withPlace(path, toError(bytes));
  if (!hasHeader(form))
    return writeFileAtomically(path, *bytes);

  StringRef stem = llvm::sys::path::stem(path);
  if (form == OutputForm::Static && stem.size() > 3)
    stem.consume_front("lib");
  std::string prefix = rt::makeIdentifier(stem);
  std::string header = rt::makeHeader(entries, prefix);
  std::string binary = form == OutputForm::Object
                           ? rt::makeObject(*bytes, prefix)
                           : rt::makeStaticLibrary(*bytes, prefix);
  // The output comes last, so that a build system never sees it newer than a
  // header that does not go with it.
  return writeFilesAtomically(
      {{getHeaderPath(path), header}, {path.str(), binary}});
}

} // namespace

CodeOptions::Stage getLastStage(OutputForm form) {
  switch (form) {
  case OutputForm::Assembly:
    return CodeOptions::Stage::Assembly;
  case OutputForm::Llvm:
    return CodeOptions::Stage::Llvm;
  case OutputForm::Mlir:
    return CodeOptions::Stage::Mlir;
  default:
    return CodeOptions::Stage::Binary;
  }
}

std::string formatText(OutputForm form, const Compiled &compiled,
                       bool several) {
  if (!several)
    return compiled.text;
  std::string label = getLabel(compiled.entry) + "\n";
  if (form == OutputForm::Mlir) // --split-input-file cuts at the dashes.
    return "// " + label + compiled.text + "\n// -----\n";
  bool semicolon = form == OutputForm::Llvm || isGfx(compiled.entry);
  return (semicolon ? "; " : "// ") + label + compiled.text;
}

Error checkOutput(OutputForm form, StringRef path, size_t count) {
  bool isFolder = fs::is_directory(path);
  if (isFolder && !isPerEntry(form))
    return makeError("{0}: is a folder, but this form is one file", path);
  if (form == OutputForm::Hsaco && count > 1 && !isFolder)
    return makeError("{0}: a code object holds one entry for one target, but "
                     "there are {1}; give a folder, or --emit bundle",
                     path, count);
  if (hasHeader(form) && getHeaderPath(path) == path)
    return makeError("{0}: the header would have the same name", path);
  if (fs::exists(path) && !isFolder && !fs::is_regular_file(path))
    return Error::success(); // A device or a pipe is written in place.
  StringRef folder = isFolder ? path : llvm::sys::path::parent_path(path);
  if (std::error_code error =
          fs::access(folder.empty() ? "." : folder, fs::AccessMode::Write))
    return makeError("cannot write {0}: {1}", path, error.message());
  return Error::success();
}

Error writeOutput(OutputForm form, StringRef path,
                  std::vector<Compiled> results) {
  if (fs::is_directory(path))
    return writeFolder(form, path, results);
  if (isText(form)) {
    std::string text;
    for (const Compiled &compiled : results)
      text += formatText(form, compiled, results.size() > 1);
    return writeFileAtomically(path, text);
  }
  if (form == OutputForm::Hsaco) {
    const std::vector<rt::CodeObject> &code = results.front().entry.codeObjects;
    if (code.size() != 1)
      return makeError("{0}: the entry has {1} code objects; give a folder",
                       path, code.size());
    return writeFileAtomically(path, code.front().bytes);
  }
  std::vector<rt::Entry> entries;
  entries.reserve(results.size());
  for (Compiled &compiled : results)
    entries.push_back(std::move(compiled.entry));
  return writeBundled(form, path, entries);
}

} // namespace dnn::driver
