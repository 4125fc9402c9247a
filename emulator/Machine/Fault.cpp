// Formats and throws faults.

#include "Machine/Fault.h"

#include <cstdarg>
#include <cstdio>

namespace dnn::emu {

[[gnu::format(printf, 1, 0)]] static std::string formatList(const char *format,
                                                            va_list arguments) {
  char text[2048];
  std::vsnprintf(text, sizeof text, format, arguments);
  return text;
}

std::string formatted(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::string text = formatList(format, arguments);
  va_end(arguments);
  return text;
}

void fail(Status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::string text = formatList(format, arguments);
  va_end(arguments);
  throw Fault{status, std::move(text)};
}

void failLane(Status status, unsigned lane, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::string text = formatList(format, arguments);
  va_end(arguments);
  throw Fault{status, std::move(text), int(lane)};
}

} // namespace dnn::emu
