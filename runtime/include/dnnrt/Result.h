// A status with a message, and a value or such a status, without LLVM.

#ifndef DNNRT_RESULT_H
#define DNNRT_RESULT_H

#include <cassert>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace dnn::rt {

/// The values are those of dnn_status_t.
enum class ErrorCode {
  Ok,
  InvalidArgument,
  NotFound,
  BadData,
  Io,
  NoDevice,
  Driver,
  OutOfMemory,
};

class [[nodiscard]] Status {
public:
  Status() = default;
  Status(ErrorCode code, std::string message)
      : errorCode(code), text(std::move(message)) {}

  bool ok() const { return errorCode == ErrorCode::Ok; }
  ErrorCode code() const { return errorCode; }
  const std::string &message() const { return text; }

  /// The same error as "place: message". Success stays success.
  Status at(std::string_view place) const {
    return ok() ? Status()
                : Status(errorCode, std::string(place) + ": " + text);
  }

private:
  ErrorCode errorCode = ErrorCode::Ok;
  std::string text;
};

/// Joins strings and integers.
template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::string text;
  auto append = [&](const auto &part) {
    if constexpr (std::is_integral_v<std::decay_t<decltype(part)>>)
      text += std::to_string(part);
    else
      text += part;
  };
  (append(parts), ...);
  return text;
}

template <typename... Parts>
Status makeError(ErrorCode code, const Parts &...parts) {
  return Status(code, concat(parts...));
}

template <typename T>
class [[nodiscard]] Result {
public:
  template <typename U>
    requires std::is_convertible_v<U, T>
  Result(U &&result) : value(std::forward<U>(result)) {}
  Result(Status failure) : error(std::move(failure)) { assert(!error.ok()); }

  bool ok() const { return value.has_value(); }
  const Status &status() const { return error; }
  const std::string &message() const { return error.message(); }

  T &operator*() { return value.value(); }
  const T &operator*() const { return value.value(); }
  T *operator->() { return &value.value(); }
  const T *operator->() const { return &value.value(); }

private:
  std::optional<T> value;
  Status error;
};

} // namespace dnn::rt

/// Returns from the enclosing function if the Status is an error.
#define DNNRT_TRY(...)                                                         \
  do {                                                                         \
    if (::dnn::rt::Status tried = (__VA_ARGS__); !tried.ok())                  \
      return tried;                                                            \
  } while (false)

/// Declares `name` as the value of a Result, or returns its error.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define DNNRT_ASSIGN(name, ...)                                                \
  auto name##Result = (__VA_ARGS__);                                           \
  if (!name##Result.ok())                                                      \
    return name##Result.status();                                              \
  auto &name = *name##Result
// NOLINTEND(bugprone-macro-parentheses)

#endif // DNNRT_RESULT_H
