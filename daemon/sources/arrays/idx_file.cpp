#include "daemon/sources/arrays/idx_file.hpp"

#include <array>
#include <vector>

#include "daemon/cache/bytes.hpp"
#include "daemon/cache/hash.hpp"
#include "daemon/sources/files/data_file.hpp"
#include "daemon/sources/files/gzip.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;
using proto::DType;
using proto::format_bytes;

constexpr std::uint64_t kLargestInflated = std::uint64_t{16} << 30U;

struct Header {
  DType dtype;
  proto::Shape shape;

  [[nodiscard]] std::size_t size() const { return 4 + 4 * shape.rank(); }
  [[nodiscard]] std::uint64_t data_size() const { return shape.bytes(dtype); }
};

/// Identifies the gzip file that a cached copy was inflated from. It precedes the copy in the payload.
struct GzipVersion {
  Stamp stamp;
  std::uint64_t sampled_hash;
};

std::optional<DType> element_type(char code) {
  constexpr std::array<std::pair<char, DType>, 6> kTypes{{{0x08, DType::uint8},
                                                          {0x09, DType::int8},
                                                          {0x0b, DType::int16},
                                                          {0x0c, DType::int32},
                                                          {0x0d, DType::float32},
                                                          {0x0e, DType::float64}}};
  for (const auto& [known, dtype] : kTypes) {
    if (known == code) return dtype;
  }
  return std::nullopt;
}

[[noreturn]] void refuse_other_format(std::string_view start, const std::string& path) {
  if (start.empty()) throw BadSpec(path + " is empty once inflated: download it again");
  if (const auto description = describe_mistaken_file(start)) {
    throw BadSpec(concat(path, " is not an IDX file; it is ", *description));
  }
  throw BadSpec(concat(path, " is not an IDX file: it begins with \"", proto::printable(start.substr(0, 8)),
                       "\", not with two zero bytes, an element type and a rank"));
}

Header parse_header(std::string_view start, const std::string& path) {
  const bool plausible = start.size() >= 4 && start[0] == 0 && start[1] == 0 && start[3] != 0;
  const std::optional<DType> dtype = plausible ? element_type(start[2]) : std::nullopt;
  if (!dtype) refuse_other_format(start, path);
  const std::size_t rank = static_cast<unsigned char>(start[3]);
  if (rank > proto::Shape::kMaxRank) {
    throw BadSpec(
        concat(path, " has ", rank, " dimensions, and the most allowed is ", proto::Shape::kMaxRank));
  }
  if (start.size() < 4 + 4 * rank) throw BadSpec(path + " ends inside its header: download it again");
  std::vector<std::int64_t> dims(rank);
  for (std::size_t i = 0; i < 4 * rank; ++i) {
    dims[i / 4] = dims[i / 4] * 256 + static_cast<unsigned char>(start[4 + i]);
  }
  const Header header{*dtype, proto::Shape(dims)};
  if (dims[0] == 0) throw BadSpec(concat(path, " has no samples: its shape is ", to_string(header.shape)));
  if (header.data_size() == 0) {
    throw BadSpec(concat(path, " has samples with no values: its shape is ", to_string(header.shape)));
  }
  return header;
}

/// `file_size` includes the header.
void check_size(const Header& header, std::uint64_t file_size, const std::string& path) {
  const std::uint64_t found = file_size - header.size();
  if (found == header.data_size()) return;
  const std::string declared =
      concat(name(header.dtype), " ", to_string(header.shape), " takes ", header.data_size(), " bytes");
  if (found < header.data_size()) {
    throw BadSpec(concat(path, " is shorter than its header says: ", declared, ", but ", found,
                         " follow. Is the download complete?"));
  }
  throw BadSpec(concat(path, " is longer than its header says: ", declared, ", but more follow"));
}

void inflate(std::string_view compressed, const Header& header, const std::string& path, const Append& append,
             Reporter& reporter) {
  const std::uint64_t expected = header.size() + header.data_size();
  GzipReader reader(compressed, path);
  std::vector<char> buffer(std::size_t{1} << 20U);
  std::uint64_t size = 0;
  while (true) {
    reporter.progress(concat("inflating ", path, ": ", format_bytes(size), " of ", format_bytes(expected)));
    const std::string_view piece = reader.read(buffer);
    size += piece.size();
    if (piece.empty() || size > expected) break;
    append(piece);
  }
  check_size(header, size, path);
}

IdxFile view(const Header& header, Contents contents) {
  return {header.dtype, header.shape, contents.bytes.substr(header.size()), sampled_hash(contents.bytes),
          std::move(contents)};
}

IdxFile open_gzip(const Contents& file, const std::string& path, Cache& cache, Reporter& reporter) {
  const std::string_view compressed = file.bytes;
  std::array<char, 512> start{};
  const Header header = parse_header(GzipReader(compressed, path).read(start), path);
  if (header.data_size() > kLargestInflated) {
    throw BadSpec(concat(path, " would inflate to ", format_bytes(header.data_size()), ", and the limit is ",
                         format_bytes(kLargestInflated), ": decompress it first, since a raw file has none"));
  }
  const GzipVersion made_from{file.state.stamp, file.state.sampled_hash};
  const auto usable = [&](std::string_view payload) {
    return payload.starts_with(bytes_of(made_from)) &&
           payload.size() == sizeof(made_from) + header.size() + header.data_size();
  };
  const auto build = [&](const Append& append) {
    append(bytes_of(made_from));
    inflate(compressed, header, path, append, reporter);
  };
  CachedFile cached =
      cache.open_or_build({.kind = "idx", .path = path, .version = 1, .usable = usable, .build = build});
  return view(header,
              {std::move(cached.mapping), cached.payload.substr(sizeof(made_from)), file.state, true});
}

}  // namespace

bool is_idx_file(std::string_view bytes) {
  if (bytes.size() < 4 || bytes[0] != 0 || bytes[1] != 0) return false;
  try {
    check_size(parse_header(bytes, {}), bytes.size(), {});
  } catch (const BadSpec&) {
    return false;
  }
  return true;
}

IdxFile open_idx_file(const std::string& path, Cache& cache, Reporter& reporter) {
  Contents file = map_contents(path, reporter);
  if (is_gzip(file.bytes)) return open_gzip(file, path, cache, reporter);
  const Header header = parse_header(file.bytes, path);
  check_size(header, file.bytes.size(), path);
  return view(header, std::move(file));
}

}  // namespace stoker::daemon
