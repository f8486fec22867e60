#pragma once

// Tables that are text: their encodings and their lines.

#include <string>
#include <string_view>

#include "daemon/sources/files/contents.hpp"

namespace stoker::daemon {

struct DecodedText {
  Mapping converted;
  std::string_view bytes;  ///< Inside `converted`, or inside the file.
};

/// The file's text, with no byte-order mark. Where `encoding` is given, or the file is UTF-16 or UTF-32, it
/// is converted to UTF-8 in the cache directory. Throws BadSpec, also if the file is known to be something
/// else.
DecodedText open_text(const Contents& file, const std::string& path, const std::string& encoding,
                      Cache& cache, Reporter& reporter);

/// Reports how far a pass over a text has come, once in a MiB.
class TextProgress {
 public:
  TextProgress(std::string_view text, const std::string& path, Reporter& reporter)
      : text_(text), path_(path), reporter_(reporter) {}

  void reach(const char* at) {
    const auto mebibytes = static_cast<std::size_t>(at - text_.data()) >> 20U;
    if (mebibytes != reported_) report(mebibytes);
  }

 private:
  void report(std::size_t mebibytes);

  std::string_view text_;
  const std::string& path_;
  Reporter& reporter_;
  std::size_t reported_ = 0;
};

/// In quotes, and shortened, for a message.
std::string excerpt(std::string_view text);

}  // namespace stoker::daemon
