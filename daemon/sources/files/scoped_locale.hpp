#pragma once

#include <clocale>

namespace stoker::daemon {

/// Sets the thread's locale until the end of the scope. libarchive converts file names by the locale, and a
/// Python worker runs in the user's.
class ScopedLocale {
 public:
  explicit ScopedLocale(const char* name)
      : own_(::newlocale(LC_CTYPE_MASK, name, nullptr)), before_(::uselocale(own_)) {}
  ScopedLocale(const ScopedLocale&) = delete;
  ScopedLocale& operator=(const ScopedLocale&) = delete;
  ~ScopedLocale() {
    ::uselocale(before_);
    if (own_ != nullptr) ::freelocale(own_);
  }

 private:
  locale_t own_;
  locale_t before_;
};

}  // namespace stoker::daemon
