#include "proto/file_names.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "proto/ascii.hpp"

namespace stoker::proto {

bool has_extension_among(std::string_view name, std::span<const std::string_view> extensions) {
  const std::string lower = lowered(name);
  return std::ranges::any_of(extensions,
                             [&](std::string_view extension) { return lower.ends_with(extension); });
}

std::optional<std::string_view> source_for_name(const std::filesystem::path& file) {
  static constexpr std::array<std::string_view, 4> kCompressions{".gz", ".bz2", ".xz", ".zst"};
  static constexpr auto kKindsByExtension = std::to_array<std::pair<std::string_view, std::string_view>>({
      {".rec", "recordio"},
      {".parquet", "parquet"},
      {".pq", "parquet"},
      {".arrow", "arrow"},
      {".arrows", "arrow"},
      {".feather", "arrow"},
      {".jsonl", "jsonl"},
      {".ndjson", "jsonl"},
      {".npy", "npy"},
      {".npz", "npy"},
      {".csv", "csv"},
      {".tsv", "csv"},
      {".libsvm", "libsvm"},
      {".svm", "libsvm"},
      {".svmlight", "libsvm"},
      {".bin", "tokens"},
  });
  const bool compressed = std::ranges::count(kCompressions, file.extension().string()) > 0;
  const std::filesystem::path name = compressed ? file.stem() : file.filename();
  if (name.extension() == ".tar" || name.extension() == ".tgz") return "webdataset";
  // Corpora such as C4 and Dolma name their lines so, and nobody compresses a spec file.
  if (compressed && name.extension() == ".json") return "jsonl";
  // A shard's number or another extension may follow that of a TFRecord file.
  if (name.string().find(".tfrec") != std::string::npos) return "tfrecord";
  for (const auto& [extension, kind] : kKindsByExtension) {
    if (name.extension() == extension) return kind;
  }
  return std::nullopt;
}

}  // namespace stoker::proto
