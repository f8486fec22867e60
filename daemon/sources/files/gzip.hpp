#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

struct z_stream_s;

namespace stoker::daemon {

inline bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

/// One in 2,000 pairs of arbitrary bytes passes this test, so it can only tell zlib from a format that has a
/// signature of its own.
bool is_zlib(std::string_view bytes);

/// Returns the next piece of a compressed file, which stays valid until the next call. It is empty at the
/// end.
using NextPiece = std::function<std::string_view()>;

/// Inflates a gzip file of one or more members, or a series of zlib streams. Zeros may follow them.
class GzipReader {
 public:
  /// `compressed` must outlive the reader. `path` is for error messages. With `more`, `compressed` is only
  /// the file's first piece.
  GzipReader(std::string_view compressed, std::string path, NextPiece more = {});
  ~GzipReader();

  /// Fills `buffer`, which must be under 4 GiB, and returns the filled part. That is shorter only at the end
  /// of the file. Throws BadSpec if the file is cut short or damaged. Each member's checksum is verified at
  /// its end.
  std::string_view read(std::span<char> buffer);

 private:
  void start_next_member();
  /// Returns whether any input is left, after fetching the next piece if that is needed.
  bool has_input();

  std::string_view rest_;
  NextPiece more_;
  std::string path_;
  std::string_view format_;  ///< The format is "gzip" or "zlib".
  std::unique_ptr<z_stream_s> stream_;
  bool ended_ = false;
};

}  // namespace stoker::daemon
