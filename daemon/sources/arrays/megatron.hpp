#pragma once

#include <memory>
#include <optional>
#include <string>

#include "daemon/sources/files/contents.hpp"
#include "daemon/sources/source.hpp"

namespace stoker::daemon {

/// A pair of Megatron's files. The .bin has sequences of tokens back to back, and the .idx describes them.
struct MegatronFiles {
  std::string index_path;
  std::unique_ptr<DataFile> index;
  std::string data_path;
  Contents data;
  proto::DType dtype;
  /// These three arrays lie in the index, and are not aligned.
  std::string_view lengths;    ///< Each sequence's number of tokens, as uint32.
  std::string_view starts;     ///< Each sequence's offset in the .bin, as uint64.
  std::string_view documents;  ///< Each document's first sequence, and then the sequence count, as uint64.
};

/// Megatron names a pair of .bin and .idx files by their common prefix. Returns that prefix if `path` is the
/// prefix or one of the two files.
std::optional<std::string> megatron_prefix(const std::string& path);

/// Throws BadSpec.
MegatronFiles open_megatron(const std::string& prefix, Reporter& reporter);

/// Returns a source that has a sample for each document of the files. Throws BadSpec.
std::unique_ptr<Source> make_megatron_documents(std::vector<MegatronFiles> files, std::string origin);

}  // namespace stoker::daemon
