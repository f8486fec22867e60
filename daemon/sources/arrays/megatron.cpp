#include "daemon/sources/arrays/megatron.hpp"

#include <filesystem>

#include "daemon/sources/files/payload.hpp"
#include "daemon/sources/rows.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

using namespace std::string_view_literals;
using proto::BadSpec;
using proto::concat;
using proto::DType;

namespace {

bool is_existing_file(const std::string& path) {
  std::error_code error;
  return std::filesystem::is_regular_file(path, error);
}

}  // namespace

std::optional<std::string> megatron_prefix(const std::string& path) {
  std::string stem = path.substr(0, path.rfind('.'));
  if (path.ends_with(".idx") || (path.ends_with(".bin") && is_existing_file(stem + ".idx"))) return stem;
  return !is_existing_file(path) && is_existing_file(path + ".idx") ? std::optional(path) : std::nullopt;
}

MegatronFiles open_megatron(const std::string& prefix, Reporter& reporter) {
  const std::string path = prefix + ".idx";
  auto file = std::make_unique<DataFile>(path, reporter);
  const std::string_view bytes = file->bytes();
  constexpr std::string_view kMagic = "MMIDIDX\0\0"sv;
  constexpr std::uint64_t kHeader = 34;
  if (bytes.starts_with("TNTIDX"))
    throw BadSpec(path + " is a TNTIDX index: preprocess with --dataset-impl mmap");
  if (!bytes.starts_with(kMagic)) {
    throw BadSpec(concat(
        path, " is ",
        describe_mistaken_file(bytes).value_or("not Megatron's index: byte 0 does not start MMIDIDX")));
  }
  if (bytes.size() < kHeader)
    throw BadSpec(concat(path, " is cut short at byte ", bytes.size(), ", in its header"));
  PayloadReader index(bytes.substr(kMagic.size()));
  const auto version = index.get<std::uint64_t>();
  const auto code = index.get<std::uint8_t>();
  const auto sequences = index.get<std::uint64_t>();
  const auto documents = index.get<std::uint64_t>();
  if (version != 1)
    throw BadSpec(concat(path, " has version ", version, " at byte 9, and only 1 is supported"));
  constexpr std::array kCodes{DType::uint8, DType::int8,    DType::int16,   DType::int32,
                              DType::int64, DType::float64, DType::float32, DType::uint16};
  if (code < 1 || code > kCodes.size() || !is_integer(kCodes.at(code - 1))) {
    throw BadSpec(
        concat(path, " has the dtype code ", +code, " at byte 17, which is not that of an integer"));
  }
  const bool plausible = sequences > 0 && std::max(sequences, documents) < bytes.size();
  const std::uint64_t size = kHeader + 12 * sequences + 8 * documents;
  if (plausible && bytes.size() == size + sequences)
    throw BadSpec(path + " is multimodal, which is not supported");
  if (!plausible || bytes.size() != size) {
    throw BadSpec(concat(path, " is damaged or cut short: it ends at byte ", bytes.size(), ", but counts ",
                         sequences, " sequences and ", documents, " documents at byte 18"));
  }
  MegatronFiles files{path,
                      std::move(file),
                      prefix + ".bin",
                      map_contents(prefix + ".bin", reporter),
                      kCodes.at(code - 1),
                      index.take(4 * sequences),
                      index.take(8 * sequences),
                      index.take(8 * documents)};
  const std::uint64_t end = PayloadReader(files.starts).get_last<std::uint64_t>() +
                            PayloadReader(files.lengths).get_last<std::uint32_t>() * size_of(files.dtype);
  if (end != files.data.bytes.size()) {
    throw BadSpec(concat(files.data_path, " ends at byte ", files.data.bytes.size(), ", but by ", path,
                         " it ends at byte ", end, ": is it cut short, or are they from different runs?"));
  }
  return files;
}

}  // namespace stoker::daemon
