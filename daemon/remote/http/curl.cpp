#include "daemon/remote/http/curl.hpp"

#include <dlfcn.h>

#include "common/package_folders.hpp"
#include "daemon/remote/target.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// Version 7.75 is the oldest that has been tried.
constexpr unsigned kOldestCurl = 0x074b00;

/// Loads the Python package's own libcurl if there is one, and otherwise the system's.
void* open_curl() {
  for (const std::filesystem::path& package : common::package_folders()) {
    if (void* library = ::dlopen((package / "lib/libstoker_curl.so").c_str(), RTLD_NOW)) return library;
  }
  if (void* library = ::dlopen("libcurl.so.4", RTLD_NOW)) return library;
  throw RemoteError(proto::concat("reading an address needs libcurl (", ::dlerror(), "): install libcurl4"));
}

/// Converts to a pointer to any function.
struct Symbol {
  template <class Function>
  operator Function*() const {
    return reinterpret_cast<Function*>(address);
  }

  void* address;
};

Curl load_curl() {
  void* library = open_curl();
  const auto find = [&](const std::string& name) {
    if (void* address = ::dlsym(library, ("curl_" + name).c_str())) return Symbol{address};
    throw RemoteError("this libcurl lacks curl_" + name + ": install version 7.75 or newer");
  };
  const decltype(&curl_version_info) version_info = find("version_info");
  const decltype(&curl_global_init) global_init = find("global_init");
  if (global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) throw RemoteError("libcurl cannot start");
  if (const auto* version = version_info(CURLVERSION_FIRST); version->version_num < kOldestCurl)
    throw RemoteError(proto::concat("libcurl is at version ", version->version, ": install 7.75 or newer"));
  return {
      find("easy_init"),        find("easy_cleanup"),        find("easy_setopt"),   find("easy_getinfo"),
      find("easy_strerror"),    find("multi_init"),          find("multi_cleanup"), find("multi_setopt"),
      find("multi_add_handle"), find("multi_remove_handle"), find("multi_perform"), find("multi_poll"),
      find("multi_wakeup"),     find("multi_info_read"),     find("slist_append"),  find("slist_free_all")};
}

}  // namespace

const Curl& curl() {
  static const Curl functions = load_curl();
  return functions;
}

}  // namespace stoker::daemon
