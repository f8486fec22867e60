#include "proto/file_names.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "proto/ascii.hpp"

namespace stoker::proto {

std::optional<std::string_view> source_for_name(const std::filesystem::path& file) {
  static constexpr std::array<std::string_view, 4> kCompressions{".gz", ".bz2", ".xz", ".zst"};
  static constexpr auto kKindsByExtension = std::to_array<std::pair<std::string_view, std::string_view>>({
      {".tar", "webdataset"},
      {".tgz", "webdataset"},
      {".rec", "recordio"},
      {".npy", "npy"},
      {".npz", "npy"},
      {".csv", "csv"},
      {".tsv", "csv"},
      {".libsvm", "libsvm"},
      {".svm", "libsvm"},
      {".svmlight", "libsvm"},
      {".bin", "tokens"},
  });
  std::filesystem::path name = lowered(file.filename().string());
  if (std::ranges::count(kCompressions, name.extension().string()) > 0) name = name.stem();
  for (const auto& [extension, kind] : kKindsByExtension) {
    if (name.extension() == extension) return kind;
  }
  // TensorFlow Datasets puts the shard's number after the extension.
  if (name.string().find(".tfrec") != std::string::npos) return "tfrecord";
  return std::nullopt;
}

}  // namespace stoker::proto
