// Puts a bundle into a program: an object file or library, and its C header.

#ifndef DNNRT_EMBED_H
#define DNNRT_EMBED_H

#include "dnnrt/Entry.h"

namespace dnn::rt {

/// `text` as a C identifier: other characters become underscores.
std::string makeIdentifier(std::string_view text);

/// A relocatable ELF file for this machine. It holds only data, under symbols
/// that begin with `prefix`, which must be an identifier.
std::string makeObject(std::string_view bundle, std::string_view prefix);

/// An ar archive of that object.
std::string makeStaticLibrary(std::string_view bundle, std::string_view prefix);

/// A C99 header for that object, with a typed function `<prefix>_<name>` and a
/// function `<prefix>_<name>_workspace_size` for each entry.
std::string makeHeader(const std::vector<Entry> &entries,
                       std::string_view prefix);

} // namespace dnn::rt

#endif // DNNRT_EMBED_H
