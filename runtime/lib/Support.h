// Small helpers that the runtime's source files share.

#ifndef DNNRT_SUPPORT_H
#define DNNRT_SUPPORT_H

#include "dnnrt/Result.h"

#include <cstdint>
#include <vector>

namespace dnn::rt {

template <typename... Parts>
Status invalid(const Parts &...parts) {
  return makeError(ErrorCode::InvalidArgument, parts...);
}

template <typename... Parts>
Status badData(const Parts &...parts) {
  return makeError(ErrorCode::BadData, parts...);
}

template <typename Range>
std::string join(const Range &items, std::string_view separator) {
  std::string text;
  bool first = true;
  for (const auto &item : items)
    text += concat(std::exchange(first, false) ? "" : separator, item);
  return text;
}

/// `text` in quotes, with control characters escaped so that it is one line.
inline std::string quote(std::string_view text) {
  std::string result = "'";
  for (unsigned char c : text.substr(0, 400)) {
    if (c >= ' ' && c != 0x7f)
      result += char(c);
    else
      result += {'\\', 'x', "01234567"[c >> 4], "0123456789abcdef"[c & 15]};
  }
  return result + (text.size() > 400 ? "...'" : "'");
}

/// The bytes that a strided tensor spans. An error if the rank, an extent or a
/// stride is out of range, or if the size or the element count passes 2^48.
Result<int64_t> getCheckedByteSize(int width, const std::vector<int64_t> &shape,
                                   const std::vector<int64_t> &strides);

template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

/// Calls a function at the end of a scope.
template <typename Function>
class AtExit {
public:
  explicit AtExit(Function function) : function(std::move(function)) {}
  AtExit(const AtExit &) = delete;
  ~AtExit() { function(); }

private:
  Function function;
};

} // namespace dnn::rt

#endif // DNNRT_SUPPORT_H
