#include <filesystem>
#include <optional>
#include <set>

#include "daemon/cache/bytes.hpp"
#include "daemon/codecs/npy.hpp"
#include "daemon/sources/data_file.hpp"
#include "daemon/sources/file_list.hpp"
#include "daemon/sources/formats.hpp"
#include "daemon/sources/gzip.hpp"
#include "daemon/sources/parts_read.hpp"
#include "daemon/sources/tables/payload.hpp"
#include "daemon/sources/tables/rows.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using namespace std::string_view_literals;
using proto::BadSpec;
using proto::concat;
using proto::DType;

struct TokenFile {
  std::string path;
  Contents contents;
  std::string_view tokens;  ///< Inside `contents`.
  DType dtype = DType::uint8;

  [[nodiscard]] std::uint64_t count() const { return tokens.size() / size_of(dtype); }
};

bool exists(const std::string& path) {
  std::error_code error;
  return std::filesystem::is_regular_file(path, error);
}

/// Megatron's name for a pair of files, if `path` is that or one of the two.
std::optional<std::string> megatron_prefix(const std::string& path) {
  std::string stem = path.substr(0, path.rfind('.'));
  if (path.ends_with(".idx") || (path.ends_with(".bin") && exists(stem + ".idx"))) return stem;
  return !exists(path) && exists(path + ".idx") ? std::optional(path) : std::nullopt;
}

/// Sequences lie back to back in the .bin, so the index is needed only for their dtype and their end.
TokenFile open_megatron(const std::string& prefix, Reporter& reporter) {
  const std::string path = prefix + ".idx";
  const DataFile file(path, reporter);
  const std::string_view bytes = file.bytes();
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
  const auto last_length = PayloadReader(index.take(4 * sequences)).get_last<std::uint32_t>();
  const auto last_start = PayloadReader(index.take(8 * sequences)).get_last<std::uint64_t>();

  TokenFile data{prefix + ".bin", map_contents(prefix + ".bin", reporter), {}, kCodes.at(code - 1)};
  data.tokens = data.contents.bytes;
  const std::uint64_t end = last_start + last_length * size_of(data.dtype);
  if (end != data.tokens.size()) {
    throw BadSpec(concat(data.path, " ends at byte ", data.tokens.size(), ", but by ", path,
                         " it ends at byte ", end, ": is it cut short, or are they from different runs?"));
  }
  return data;
}

void take_npy_header(TokenFile& file) {
  const std::vector<NpyColumn> columns = parse_npy_file(file.tokens, file.path);
  const NpyValues& values = columns[0].values;
  if (columns.size() > 1 || columns[0].strings || !is_integer(values.dtype) || values.swapped ||
      !values.contiguous()) {
    throw BadSpec(file.path + " must hold little-endian integers in C order, to be read as tokens");
  }
  file.dtype = values.dtype;
  file.tokens = {values.data, values.shape.bytes(values.dtype)};
}

TokenFile open_flat(const std::string& path, std::optional<DType> dtype, Cache& cache, Reporter& reporter) {
  TokenFile file{path, open_contents(path, cache, reporter), {}, dtype.value_or(DType::uint16)};
  file.tokens = file.contents.bytes;
  if (file.tokens.starts_with(kNpyMagic)) {
    take_npy_header(file);
    return file;
  }
  // Tokens of one byte can spell anything, and one wider token can spell gzip's short signature.
  const auto mistaken = describe_mistaken_file(file.tokens);
  if (mistaken && size_of(file.dtype) > 1 && !is_gzip(file.tokens))
    throw BadSpec(concat(path, " is ", *mistaken));
  if (!dtype)
    throw BadSpec(path + " has no .idx beside it to give its tokens' type: set file_dtype, as \"uint16\"");
  if (file.tokens.size() % size_of(*dtype) != 0) {
    throw BadSpec(concat(path, " ends at byte ", file.tokens.size(), ", in the middle of a ", name(*dtype),
                         " token: is it cut short, or is file_dtype wrong?"));
  }
  return file;
}

class TokenSource final : public Source {
 public:
  /// Each file has a window or more.
  TokenSource(std::vector<TokenFile> files, std::int64_t length, std::uint64_t stride, std::string origin)
      : files_(std::move(files)), files_read_(files_.size()), stride_(stride), window_(length) {
    Hasher hasher;
    for (const TokenFile& file : files_) {
      first_ids_.push_back(info_.count);
      info_.count += (file.count() - length) / stride + 1;
      hasher.add(bytes_of(std::array{sampled_hash(file.tokens), file.count(), window_.size(), stride}));
    }
    info_.fields = {{"tokens", {proto::FieldKind::tensor, DType::int64, {length}, true}}};
    info_.fingerprint = hasher.value();
    info_.origin = std::move(origin);
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }

  std::string_view name(std::uint64_t id) override {
    const auto [file, token] = locate(id);
    return name_.spell(file.path, "token", token);
  }

  void expect(std::uint64_t id) override {
    const auto [file, token] = locate(id);
    prefetch(file.tokens.data() + token * size_of(file.dtype), window_.size() * size_of(file.dtype));
  }

  void read(std::uint64_t id, std::span<common::TensorView> fields) override {
    STOKER_CHECK(id < info_.count && fields.size() == 1);
    const auto [file, token] = locate(id);
    files_read_.note(&file - files_.data());
    convert_numbers(file.dtype, file.tokens.data() + token * size_of(file.dtype), std::span(window_));
    fields[0] = {DType::int64, info_.fields[0].type.shape, data_of(window_.data())};
  }

  bool confirm_reads() override {
    return files_read_.confirm([this](std::size_t file) { return files_[file].contents.confirm(); });
  }

 private:
  [[nodiscard]] std::pair<const TokenFile&, std::uint64_t> locate(std::uint64_t id) const {
    const auto index = std::ranges::upper_bound(first_ids_, id) - first_ids_.begin() - 1;
    return {files_[index], (id - first_ids_[index]) * stride_};
  }

  std::vector<TokenFile> files_;
  PartsRead files_read_;
  std::vector<std::uint64_t> first_ids_;
  std::uint64_t stride_;
  std::vector<std::int64_t> window_;
  SourceInfo info_;
  RowName name_;
};

}  // namespace

std::unique_ptr<Source> open_tokens(const proto::Arguments& arguments, Reporter& reporter) {
  arguments.allow({"paths", "length", "stride", "file_dtype"});
  const std::int64_t length = arguments.integer("length", 1, std::int64_t{1} << 28U);
  const std::int64_t stride = arguments.integer("stride", 1, INT64_MAX, length);
  std::optional<DType> dtype;
  if (arguments.has("file_dtype")) {
    const auto integers = std::span(proto::kDTypeNames).first(static_cast<std::size_t>(DType::int64) + 1);
    dtype = static_cast<DType>(arguments.choice("file_dtype", integers));
  }
  const std::vector<std::string> paths = list_files(arguments, "paths");
  const std::set<std::string_view> named(paths.begin(), paths.end());
  Cache cache(reporter);
  std::vector<TokenFile> files;
  std::string too_short;
  std::size_t short_files = 0;
  for (const std::string& path : paths) {
    reporter.progress("opening " + path);
    const std::optional<std::string> prefix = megatron_prefix(path);
    // A glob finds both files of a pair.
    if (prefix && path.ends_with(".idx") && named.contains(*prefix + ".bin")) continue;
    TokenFile file = prefix ? open_megatron(*prefix, reporter) : open_flat(path, dtype, cache, reporter);
    if (dtype && *dtype != file.dtype) {
      throw BadSpec(concat(file.path, " holds ", name(file.dtype), " tokens, not ", name(*dtype),
                           ": leave file_dtype out"));
    }
    if (file.count() >= static_cast<std::uint64_t>(length)) {
      files.push_back(std::move(file));
    } else if (short_files++ == 0) {
      too_short =
          concat(file.path, " has ", file.count(), " tokens, too few for a window of length ", length);
    }
  }
  if (short_files > 1) too_short += concat(", as have ", short_files - 1, " more files");
  if (files.empty()) throw BadSpec(too_short);
  if (short_files > 0) reporter.warn(too_short);
  return std::make_unique<TokenSource>(std::move(files), length, stride, origin_of(paths));
}

}  // namespace stoker::daemon
