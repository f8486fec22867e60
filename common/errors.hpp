#pragma once

#include <stdexcept>
#include <string>

namespace stoker::common {

/// One sample cannot be read, decoded or transformed. The text says what is wrong with it, and the code that
/// catches the error adds the sample's id and name.
class BadSample : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Shared memory could not be reserved. The text says how much was needed and how much there is.
class OutOfMemory : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Stoker itself is at fault. Invalid input must never cause this error.
class Bug : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

/// Throws a std::system_error that reads "<what>: <errno's text>".
[[noreturn]] void throw_errno(const std::string& what);

[[noreturn]] void fail_check(const char* condition, const char* file, int line);

}  // namespace stoker::common

/// An assertion that stays on in release builds, and throws Bug.
#define STOKER_CHECK(condition) \
  ((condition) ? void() : ::stoker::common::fail_check(#condition, __FILE_NAME__, __LINE__))
