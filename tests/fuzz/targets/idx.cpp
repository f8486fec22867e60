// An input is a byte of options, and then an IDX file, raw or gzip.

#include <algorithm>

#include "daemon/sources/files/gzip.hpp"
#include "daemon/sources/source.hpp"
#include "proto/errors.hpp"
#include "tests/daemon/sources/fixtures.hpp"
#include "tests/fuzz/save.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/support.hpp"

namespace stoker::fuzz::idx_target {
namespace {

constexpr std::uint8_t kAlsoLabels = 1;
/// Mutated gzip data seldom passes its CRC, so the target can compress a raw file itself.
constexpr std::uint8_t kAlsoCompressed = 2;

std::vector<std::string> seeds() {
  using test::counting_bytes, test::gzip, test::idx_bytes, test::IdxType;
  const std::string images = idx_bytes({2, 2, 3}, counting_bytes(12));
  const std::string plain(1, 0);
  const std::string compressed(1, kAlsoCompressed);
  const std::string labelled(1, kAlsoLabels);
  return {compressed + images,
          plain + gzip(images),
          plain + gzip(images.substr(0, 5)) + gzip(images.substr(5)) + std::string(3, 0),
          plain + idx_bytes({1, 2}, counting_bytes(16), IdxType::float64),
          compressed + idx_bytes({1, 1, 1, 1, 1, 1, 1, 2}, counting_bytes(8), IdxType::float32),
          labelled + idx_bytes({2}, "\x80\x7f", IdxType::int8),
          labelled + idx_bytes({2, 1}, counting_bytes(4), IdxType::int16),
          labelled + idx_bytes({1}, "\xff\xff\xff\xfe", IdxType::int32)};
}

/// Opens the bytes as a source. Returns null if the file is refused.
std::unique_ptr<daemon::Source> open(std::string_view bytes, bool also_labels) {
  const std::string path = save("file", bytes);
  // No directory can be made under a file, so gzip is inflated in memory and no input affects the next.
  const test::ScopedVariable cache("STOKER_CACHE_DIR", path + "/cache");
  const std::string labels = also_labels ? R"(", "labels": ")" + path : "";
  SilentReporter reporter;
  try {
    return daemon::open_source(
        proto::Document::parse(R"({"kind": "idx", "images": ")" + path + labels + "\"}"), reporter);
  } catch (const proto::BadSpec&) {
    return nullptr;
  }
}

/// Returns the first samples' values, big-endian as a file holds them. An inflated file can have too many
/// samples to read all.
std::string first_values(daemon::Source& source) {
  std::string values;
  std::vector<common::TensorView> fields(source.info().fields.size());
  for (std::uint64_t id = 0; id < std::min<std::uint64_t>(source.info().count, 64); ++id) {
    source.expect(id);
    source.read(id, fields);
    const std::span<const std::byte> image = fields[0].bytes();
    const std::size_t last = size_of(fields[0].dtype) - 1;
    for (std::size_t at = 0; at < image.size(); ++at) values += static_cast<char>(image[at ^ last]);
  }
  return values;
}

bool run(std::string_view input) {
  const std::uint8_t options = take_byte(input);
  const bool also_labels = (options & kAlsoLabels) != 0;
  const auto source = open(input, also_labels);
  const std::string values = source ? first_values(*source) : "";
  if (daemon::is_gzip(input)) return source != nullptr;
  if (source) {
    const proto::FieldType& type = source->info().fields[0].type;
    const std::size_t header = 4 + 4 * static_cast<std::size_t>(input[3]);
    STOKER_CHECK(source->info().count * type.shape.bytes(*type.dtype) == input.size() - header);
    STOKER_CHECK(input.substr(header).starts_with(values));
  }
  if ((options & kAlsoCompressed) == 0) return source != nullptr;

  const auto inflated = open(test::gzip(std::string(input)), also_labels);
  STOKER_CHECK((inflated != nullptr) == (source != nullptr));
  if (!inflated) return false;
  const daemon::SourceInfo& raw = source->info();
  STOKER_CHECK(inflated->info().fields == raw.fields && inflated->info().fingerprint == raw.fingerprint);
  STOKER_CHECK(first_values(*inflated) == values);
  return true;
}

const Target target{"idx", seeds, run};

}  // namespace

}  // namespace stoker::fuzz::idx_target
