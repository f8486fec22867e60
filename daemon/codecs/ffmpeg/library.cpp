#include "daemon/codecs/ffmpeg/library.hpp"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <utility>
#include <vector>

#include "common/package_folders.hpp"
#include "proto/text.hpp"

namespace stoker::daemon::ffmpeg {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFolderVariable = "STOKER_FFMPEG";

/// The libraries of one installation. libavcodec and libavutil are reached through libavformat.
using Handles = std::array<void*, 3>;

/// Returns the folders to look in. An empty path stands for the loader's own search.
std::vector<fs::path> library_folders() {
  if (const char* chosen = std::getenv(kFolderVariable); chosen != nullptr && *chosen != '\0')
    return {chosen};
  std::vector<fs::path> folders;
  for (const fs::path& python : common::python_libraries()) folders.push_back(python.parent_path());
  folders.emplace_back();
  return folders;
}

Library bind_functions(const Abi& abi, const Handles& handles) {
  const auto find = [&]<class Function>(const char* name, Function*& function) {
    for (void* handle : handles) {
      if (function == nullptr) function = reinterpret_cast<Function*>(::dlsym(handle, name));
    }
    return function != nullptr;
  };
  const auto require = [&](const char* name, auto& function) {
    if (!find(name, function))
      throw Unavailable(proto::concat("FFmpeg lacks ", name, ": install a version from 5.1 to 9"));
  };
  Library functions{abi};
#define STOKER_BIND_FUNCTION(name) require(#name, functions.name);
  STOKER_FFMPEG_FUNCTIONS(STOKER_BIND_FUNCTION)
#undef STOKER_BIND_FUNCTION
  find("av_stream_get_side_data", functions.av_stream_get_side_data);
  return functions;
}

Library load_library() {
  std::string failure;
  const auto open = [&](const fs::path& folder, std::string_view name, int version) {
    const fs::path file = folder / proto::concat("lib", name, ".so.", version);
    void* handle = ::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle != nullptr) return handle;
    // A library that is there but cannot be loaded is worth a mention. One that is absent is not.
    const std::string error = ::dlerror();
    if (failure.empty() && !error.starts_with(file.string() + ": cannot open")) failure = " (" + error + ")";
    return handle;
  };
  const std::vector<fs::path> folders = library_folders();
  for (const fs::path& folder : folders) {
    for (const Abi& abi : kAbis) {
      void* const avformat = open(folder, "avformat", abi.avformat);
      if (avformat == nullptr) continue;
      const Handles handles{avformat, open(folder, "swscale", abi.swscale),
                            open(folder, "swresample", abi.swresample)};
      if (handles[1] != nullptr && handles[2] != nullptr) return bind_functions(abi, handles);
    }
  }
  throw Unavailable(proto::concat(
      "the libraries of FFmpeg 5.1 to 9 cannot be loaded",
      folders.back().empty() ? "" : proto::concat(" from ", kFolderVariable, "=", folders.back().string()),
      failure, ": install the package ffmpeg with apt or conda, or set ", kFolderVariable,
      " to the folder that has libavformat"));
}

}  // namespace

const Library& library() {
  static const Library functions = load_library();
  return functions;
}

void Free::operator()(AVIOContext* context) const {
  library().av_free(context->buffer);
  library().avio_context_free(&context);
}

thread_local ErrorLog* ErrorLog::current_ = nullptr;

ErrorLog::ErrorLog(const void* sender) : outer_(current_), sender_(sender) {
  // Other code in the process may use the same FFmpeg, and may have set a callback of its own since last
  // time.
  library().av_log_set_callback(record);
  current_ = this;
}

void ErrorLog::record(void* sender, int level, const char* format, va_list arguments) {
  ErrorLog* const log = current_;
  if (log == nullptr || level > AV_LOG_ERROR || !log->first_.empty()) return;
  if (log->sender_ != nullptr && log->sender_ != sender) return;
  std::array<char, 200> line{};
  if (std::vsnprintf(line.data(), line.size(), format, arguments) < 0) return;
  const std::string_view text(line.data());
  log->first_ = proto::printable(text.substr(0, text.find_last_not_of(" .!\n") + 1));
}

std::string ErrorLog::explain(int code) const {
  if (!first_.empty()) return first_;
  std::array<char, AV_ERROR_MAX_STRING_SIZE> text{};
  library().av_strerror(code, text.data(), text.size());
  return text.data();
}

}  // namespace stoker::daemon::ffmpeg
