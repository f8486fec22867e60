#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

struct z_stream_s;

namespace stoker::daemon {

inline bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

/// One pair of arbitrary bytes in 2,000 passes this test, so it can only tell zlib from a format that has a
/// signature of its own.
bool is_zlib(std::string_view bytes);

/// Inflates a gzip file of one or more members, or as many zlib streams. Zeros may follow them.
class GzipReader {
 public:
  /// `compressed` must outlive the reader. `path` is for errors.
  GzipReader(std::string_view compressed, std::string path);
  ~GzipReader();

  /// Fills `buffer`, of under 4 GiB, or at the end of the file a part of it, and returns what it filled.
  /// Throws BadSpec where the file is cut or damaged. A checksum is tested when its member ends.
  std::string_view read(std::span<char> buffer);

 private:
  void start_next_member();

  std::string_view rest_;
  std::string path_;
  std::string_view format_;  ///< "gzip" or "zlib"
  std::unique_ptr<z_stream_s> stream_;
  bool ended_ = false;
};

}  // namespace stoker::daemon
