// Splits PTX text into tokens.
#pragma once

#include "Error.h"

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace ptxsim {

/// Tokens are words (with their dots and `::`), strings and single signs.
class Lexer {
public:
  explicit Lexer(std::string_view text) : rest(text) { next(); }

  std::string_view peek() const { return token; }
  unsigned line() const { return tokenLine; }

  std::string_view next() {
    std::string_view previous = token;
    skipBlanks();
    size_t length = 0;
    if (rest.starts_with('"'))
      length = std::min(rest.find('"', 1), rest.size() - 1) + 1;
    else
      while (length < rest.size() &&
             (isWord(rest[length]) || rest.substr(length, 2) == "::"))
        length += rest[length] == ':' ? 2 : 1;
    token = rest.substr(0, std::max<size_t>(length, 1));
    rest.remove_prefix(token.size());
    return previous;
  }

  bool accept(std::string_view expected) {
    if (token != expected)
      return false;
    next();
    return true;
  }

  void expect(const char *expected) {
    if (!accept(expected))
      reject(join("expected '", expected, "'"));
  }

  void skipLine() {
    for (unsigned start = tokenLine; tokenLine == start && !token.empty();)
      next();
  }

  void skipPast(const char *last) {
    while (token != last && !token.empty())
      next();
    expect(last);
  }

  bool atNumber() const {
    return token == "-" || (!token.empty() && std::isdigit(token[0]));
  }

  /// An integer, or the bits of a float written as 0f... or 0d...
  int64_t number() {
    bool negative = accept("-");
    std::string digits(token);
    bool isFloat =
        digits.size() > 2 && digits[0] == '0' && std::strchr("fFdD", digits[1]);
    char *end = nullptr;
    uint64_t value = std::strtoull(digits.c_str() + (isFloat ? 2 : 0), &end,
                                   isFloat ? 16 : 0);
    if (digits.empty() || (*end && *end != 'U') || (negative && isFloat))
      reject("expected an integer or a hexadecimal float");
    next();
    return negative ? -value : value;
  }

  [[noreturn]] void reject(const std::string &why) const {
    fail(Status::InvalidPtx, "PTX line ", tokenLine, ": ", why, " at '",
         std::string(token), "'");
  }

private:
  static bool isWord(char c) {
    return std::isalnum(static_cast<unsigned char>(c)) || c == '_' ||
           c == '$' || c == '%' || c == '.';
  }

  void skipBlanks() {
    while (!rest.empty()) {
      size_t length = 1;
      if (rest.starts_with("//"))
        length = std::min(rest.find('\n'), rest.size());
      else if (rest.starts_with("/*"))
        length = std::min(rest.find("*/", 2), rest.size() - 2) + 2;
      else if (!std::isspace(static_cast<unsigned char>(rest[0])))
        return;
      for (char c : rest.substr(0, length))
        tokenLine += c == '\n';
      rest.remove_prefix(length);
    }
  }

  std::string_view rest, token;
  unsigned tokenLine = 1;
};

} // namespace ptxsim
