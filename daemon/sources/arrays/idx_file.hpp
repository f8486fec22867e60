#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "daemon/sources/files/contents.hpp"
#include "proto/field.hpp"

namespace stoker::daemon {

/// One array in the format of MNIST's files.
struct IdxFile {
  proto::DType dtype;
  proto::Shape shape;       ///< The first dimension counts samples. No dimension is zero.
  std::string_view values;  ///< The values are big-endian, and not aligned.
  std::uint64_t fingerprint;
  Contents contents;  ///< Owns the bytes of `values`.
};

/// Returns whether the bytes have an IDX header, and exactly the data that it declares.
bool is_idx_file(std::string_view bytes);

/// Maps a raw file, or the cache's inflated copy of a gzip file. Throws BadSpec, which names the path.
IdxFile open_idx_file(const std::string& path, Cache& cache, Reporter& reporter);

}  // namespace stoker::daemon
