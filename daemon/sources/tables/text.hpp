#pragma once

// Opening the text of a CSV, LIBSVM or COCO file.

#include <string>
#include <string_view>

#include "daemon/sources/files/contents.hpp"

namespace stoker::daemon {

struct DecodedText {
  MappedFile converted;
  std::string_view bytes;  ///< The text lies inside `converted`, or inside the file.
};

/// Returns the file's text without a byte-order mark. If `encoding` is given, or the file is UTF-16 or
/// UTF-32, the text is converted to UTF-8 in the cache directory. Throws BadSpec, also if the file is
/// recognisably not text.
DecodedText open_text(const Contents& file, const std::string& path, const std::string& encoding,
                      Cache& cache, Reporter& reporter);

/// Reports the progress of a pass over a text, once for each MiB.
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

/// Returns the text in quotes and shortened, for a message.
std::string excerpt(std::string_view text);

}  // namespace stoker::daemon
