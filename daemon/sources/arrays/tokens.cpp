#include <optional>
#include <set>

#include "daemon/cache/bytes.hpp"
#include "daemon/cache/hash.hpp"
#include "daemon/changed_values.hpp"
#include "daemon/codecs/npy.hpp"
#include "daemon/sources/arrays/idx_file.hpp"
#include "daemon/sources/arrays/megatron.hpp"
#include "daemon/sources/definition.hpp"
#include "daemon/sources/files/contents.hpp"
#include "daemon/sources/files/data_file.hpp"
#include "daemon/sources/files/file_list.hpp"
#include "daemon/sources/files/gzip.hpp"
#include "daemon/sources/parts_read.hpp"
#include "daemon/sources/rows.hpp"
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
  std::string_view tokens;  ///< The tokens lie inside `contents`.
  DType dtype = DType::uint8;

  [[nodiscard]] std::uint64_t count() const { return tokens.size() / size_of(dtype); }
};

TokenFile open_megatron_tokens(const std::string& prefix, Reporter& reporter) {
  MegatronFiles files = open_megatron(prefix, reporter);
  const std::string_view tokens = files.data.bytes;
  return {files.data_path, std::move(files.data), tokens, files.dtype};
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

/// llm.c's files start with 256 int32s: a magic number, a version, the number of tokens, and zeros. Returns
/// whether the file has such a header.
bool take_llmc_header(TokenFile& file) {
  struct Variant {
    std::uint32_t magic;
    std::uint32_t version;
    DType dtype;
  };
  constexpr std::array kVariants{Variant{20240520, 1, DType::uint16}, Variant{20240801, 7, DType::uint32}};
  constexpr std::uint32_t kEvaluationMagic = 20240522;
  constexpr std::size_t kHeader = 1024;
  const std::string_view bytes = file.tokens;
  if (bytes.size() < 12) return false;
  const auto [magic, version, count] = value_at<std::array<std::uint32_t, 3>>(bytes);
  // Two tokens of a flat file can equal a magic number by chance, so the version or the zeros must match too.
  const bool padded = bytes.size() >= kHeader && bytes.find_first_not_of('\0', 16) >= kHeader;
  if (magic == kEvaluationMagic && padded)
    throw BadSpec(file.path + " is llm.c's file of multiple-choice examples, not of tokens: leave it out");
  const auto* variant = std::ranges::find(kVariants, magic, &Variant::magic);
  if (variant == kVariants.end() || (version != variant->version && !padded)) return false;
  if (version != variant->version) {
    throw BadSpec(concat(file.path, " has llm.c's header of version ", version, ", and only ",
                         variant->version, " is supported: cut off its first ", kHeader,
                         " bytes, and set file_dtype"));
  }
  if (const std::uint64_t end = kHeader + count * size_of(variant->dtype); bytes.size() != end) {
    throw BadSpec(
        concat(file.path, " ends at byte ", bytes.size(), ", but its llm.c header counts ", count, " ",
               name(variant->dtype), " tokens, which end at byte ", end, ": ",
               bytes.size() < end ? "is it cut short?" : "are they wider, or were several files joined?"));
  }
  file.dtype = variant->dtype;
  file.tokens = bytes.substr(kHeader);
  return true;
}

/// Describes a file whose start looks like another format, although it could be tokens.
std::optional<std::string_view> describe_unlikely_tokens(std::string_view bytes, DType dtype) {
  constexpr std::array kFormats{
      FileSignature{0, "LITPKDS", "a packed dataset of LitGPT, whose header takes 24 bytes"},
      FileSignature{0, "MMIDIDX\0\0"sv, "Megatron's index"},
      FileSignature{0, "\x89HDF\r\n\x1a\n", "HDF5"},
      FileSignature{0, "PAR1\x15", "Parquet"},
      FileSignature{0, "ARROW1\0\0"sv, "Arrow"},
      FileSignature{6, "\0\0\x10\0\0\0\0\0\x0a\0"sv, "Arrow"},
      FileSignature{4, "\0\0\0\0{\""sv, "safetensors"},
      FileSignature{0, "GGUF", "GGUF"},
      FileSignature{0, "SQLite format 3", "an SQLite database"},
      FileSignature{0, "\x80\x04\x95", "a pickle"},
      FileSignature{0, "\x80\x05\x95", "a pickle"},
      FileSignature{0, "\x80\x02\x8a\x0a", "a pickle"},
      FileSignature{0, "\x04\x22\x4d\x18", "compressed with LZ4"},
      FileSignature{0, "7z\xbc\xaf", "a 7-Zip archive"},
      FileSignature{0, "\x0a\x23\xd7\xce", "RecordIO"},
      FileSignature{8, "WAVEfmt ", "a WAV clip"},
  };
  if (const auto format = match_signature(kFormats, bytes)) return format;
  if (is_idx_file(bytes)) return "an IDX file";
  const auto is_text = [](char c) { return (c >= ' ' && c <= '~') || c == '\n' || c == '\r' || c == '\t'; };
  const bool text = bytes.size() >= 32 && std::ranges::all_of(bytes.substr(0, 128), is_text);
  return text && size_of(dtype) > 1 ? std::optional("text") : std::nullopt;
}

/// Refuses a file with no header that is plainly something else, and warns of one that may be.
void check_is_flat(const TokenFile& file, bool has_dtype, Reporter& reporter) {
  // One token can equal gzip's short signature by chance.
  const bool chance = is_gzip(file.tokens) && !is_compressed(file.tokens);
  const auto mistaken = chance ? std::nullopt : describe_mistaken_file(file.tokens);
  // One-byte tokens can match any signature.
  if (mistaken && size_of(file.dtype) > 1) throw BadSpec(concat(file.path, " is ", *mistaken));
  const auto seeming = mistaken ? mistaken : describe_unlikely_tokens(file.tokens, file.dtype);
  if (!seeming) return;
  const std::string_view remedy = mistaken ? "" : ": save its tokens with numpy.save";
  if (!has_dtype)
    throw BadSpec(concat(file.path, " is not a file of tokens; it seems to be ", *seeming, remedy));
  reporter.warn(
      concat("every byte of ", file.path, " is read as tokens, but it seems to be ", *seeming, remedy));
}

TokenFile open_flat(const std::string& path, std::optional<DType> dtype, Cache& cache, Reporter& reporter) {
  TokenFile file{path, open_contents(path, cache, reporter), {}, dtype.value_or(DType::uint16)};
  file.tokens = file.contents.bytes;
  if (file.tokens.starts_with(kNpyMagic)) {
    take_npy_header(file);
    return file;
  }
  if (take_llmc_header(file)) return file;
  check_is_flat(file, dtype.has_value(), reporter);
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
  /// Each file must be long enough for one window.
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
    return name_.format(file.path, "token", token);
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
    if (file.dtype == DType::uint64 && !wrapped_.given()) warn_if_wrapped(file, token);
    fields[0] = {DType::int64, info_.fields[0].type.shape, data_of(window_.data())};
  }

  bool confirm_reads() override {
    return files_read_.confirm([this](std::size_t file) { return files_[file].contents.confirm(); });
  }

 private:
  void warn_if_wrapped(const TokenFile& file, std::uint64_t first) {
    const auto negative = std::ranges::find_if(window_, [](std::int64_t token) { return token < 0; });
    if (negative == window_.end()) return;
    wrapped_.give(
        concat(file.path, ", token ", first + (negative - window_.begin()), ": ",
               describe_change(number_text(static_cast<std::uint64_t>(*negative)), *negative, DType::int64),
               ". If the file's dtype is right, read it with npy, which keeps uint64"));
  }

  [[nodiscard]] std::pair<const TokenFile&, std::uint64_t> locate(std::uint64_t id) const {
    const std::size_t index = range_holding(first_ids_, id);
    return {files_[index], (id - first_ids_[index]) * stride_};
  }

  std::vector<TokenFile> files_;
  PartsRead files_read_;
  std::vector<std::uint64_t> first_ids_;
  std::uint64_t stride_;
  std::vector<std::int64_t> window_;
  SourceInfo info_;
  RowName name_;
  SampleWarning wrapped_;
};

/// Leaves out each .idx whose .bin is named too, since a glob finds both files of a pair.
std::vector<std::string> without_second_of_pairs(const std::vector<std::string>& paths) {
  const std::set<std::string_view> named(paths.begin(), paths.end());
  std::vector<std::string> kept;
  std::ranges::copy_if(paths, std::back_inserter(kept), [&](const std::string& path) {
    return !path.ends_with(".idx") || !named.contains(megatron_prefix(path).value() + ".bin");
  });
  return kept;
}

std::unique_ptr<Source> open_token_documents(const proto::Arguments& arguments, Reporter& reporter) {
  for (const std::string_view option : {"length", "stride", "file_dtype"}) {
    if (arguments.has(option)) throw BadSpec(concat("tokens: ", option, " cannot be used with documents"));
  }
  const std::vector<std::string> paths = list_files(arguments, "paths");
  std::vector<MegatronFiles> files;
  for (const std::string& path : without_second_of_pairs(paths)) {
    reporter.progress("opening " + path);
    const std::optional<std::string> prefix = megatron_prefix(path);
    if (!prefix)
      throw BadSpec(concat("tokens: documents needs Megatron's index, but ", path, " has no .idx beside it"));
    files.push_back(open_megatron(*prefix, reporter));
  }
  return make_megatron_documents(std::move(files), origin_of(paths));
}

std::unique_ptr<Source> open_tokens(const proto::Arguments& arguments, Reporter& reporter) {
  if (arguments.flag("documents")) return open_token_documents(arguments, reporter);
  const std::int64_t length = arguments.integer("length");
  const std::int64_t stride = arguments.has("stride") ? arguments.integer("stride") : length;
  std::optional<DType> dtype;
  if (arguments.has("file_dtype")) dtype = static_cast<DType>(arguments.choice("file_dtype"));
  const std::vector<std::string> paths = list_files(arguments, "paths");
  Cache cache(reporter);
  std::vector<TokenFile> files;
  std::string too_short;
  std::size_t short_files = 0;
  for (const std::string& path : without_second_of_pairs(paths)) {
    reporter.progress("opening " + path);
    const std::optional<std::string> prefix = megatron_prefix(path);
    TokenFile file =
        prefix ? open_megatron_tokens(*prefix, reporter) : open_flat(path, dtype, cache, reporter);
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

}  // namespace

SourceDefinition define_tokens() {
  const auto integers = std::span(proto::kDTypeNames).first(static_cast<std::size_t>(DType::int64) + 1);
  return {
      .schema = {"tokens",
                 "Reads windows of tokens from Megatron's, llm.c's or flat files, or Megatron's documents.",
                 {Parameter::paths("paths"),
                  Parameter::integer("length", 1, std::int64_t{1} << 28U).optional(),
                  Parameter::integer("stride", 1, INT64_MAX).optional(),
                  Parameter::choice("file_dtype", {integers.begin(), integers.end()}).optional(),
                  Parameter::flag("documents").by_default(false)}},
      .open = open_tokens};
}

}  // namespace stoker::daemon
