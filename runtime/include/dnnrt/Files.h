// Whole-file reads and atomic writes. Errors name the path.

#ifndef DNNRT_FILES_H
#define DNNRT_FILES_H

#include "dnnrt/Result.h"

#include <cstdint>
#include <initializer_list>

namespace dnn::rt {

Result<std::string> readFile(const std::string &path, int64_t maxBytes);

/// Writes the parts in order. On failure, `path` is left as it was.
Status writeFile(const std::string &path,
                 std::initializer_list<std::string_view> parts);

} // namespace dnn::rt

#endif // DNNRT_FILES_H
