#include <algorithm>
#include <cmath>

#include "daemon/sources/files/contents.hpp"
#include "daemon/sources/rows.hpp"
#include "daemon/sources/shards/sample_decoder.hpp"
#include "daemon/sources/shards/shard_definition.hpp"
#include "daemon/sources/shards/shard_scan.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using common::BadSample;
using proto::concat;
using proto::DType;

constexpr std::string_view kMagic = "\x0a\x23\xd7\xce";

/// A record consists of one or more pieces. The writer splits it wherever the magic number occurs at a
/// multiple of 4, and drops that occurrence. A piece is the magic number, a word with its role and length,
/// and data padded to 4 bytes.
struct Piece {
  static constexpr std::size_t kHeaderSize = 8;

  /// Parses a piece's header. Returns nothing unless it is valid, and is a record's first piece exactly if
  /// `first` is true.
  static std::optional<Piece> at(std::string_view bytes, bool first) {
    enum Role : std::uint8_t { whole, start, middle, end };
    if (bytes.size() < kHeaderSize || !bytes.starts_with(kMagic)) return std::nullopt;
    const auto word = value_at<std::uint32_t>(bytes, kMagic.size());
    const std::uint32_t role = word >> 29U;
    if (role > end || first != (role <= start)) return std::nullopt;
    return Piece{word % (1U << 29U), role == whole || role == end};
  }

  [[nodiscard]] std::size_t stored_size() const { return kHeaderSize + (std::size_t{length} + 3) / 4 * 4; }

  std::uint32_t length;
  bool last;
};

/// The start of a record. Its list of labels follows, and then the image.
struct ImageHeader {
  std::uint32_t listed;  ///< The length of the list of labels. If it is 0, `label` is used.
  float label;
  std::array<std::uint64_t, 2> id;

  [[nodiscard]] std::uint64_t image_start() const { return sizeof(*this) + listed * sizeof(float); }
};
static_assert(sizeof(ImageHeader) == 24);

constexpr std::string_view kNoImageHeader = "the record is too short for an image's header and labels";

struct RecordSpan {
  std::uint64_t end;     ///< The offset of the record's end in the file.
  std::uint64_t length;  ///< The record's length once its pieces are joined.
};

/// Measures the record at `offset`. Returns nothing unless all of it is there.
std::optional<RecordSpan> measure(ShardScan& scan, std::uint64_t offset) {
  for (RecordSpan span{offset, 0};; span.length += kMagic.size()) {
    const std::optional<Piece> piece = Piece::at(scan.view(span.end, Piece::kHeaderSize), span.end == offset);
    if (!piece || !scan.has_byte(span.end + piece->stored_size() - 1)) return std::nullopt;
    span = {span.end + piece->stored_size(), span.length + piece->length};
    if (piece->last) return span;
  }
}

/// Returns the offset of the first record after `offset`, or the file's size if there is none.
std::uint64_t find_next(ShardScan& scan, std::uint64_t offset) {
  for (offset += 4; scan.has_byte(offset); offset += 4) {
    if (Piece::at(scan.view(offset, Piece::kHeaderSize), true)) return offset;
  }
  return scan.reach(offset);
}

void add_record(ShardScan& scan, std::uint64_t offset, const RecordSpan& span) {
  if (span.end - offset > kLargestValue)
    return scan.add_damaged(offset,
                            "the record is larger than the limit of " + proto::format_bytes(kLargestValue));
  if (span.length < sizeof(ImageHeader)) return scan.add_damaged(offset, kNoImageHeader);
  // Even if the first piece is empty, these are the first 4 bytes of the joined record.
  const ImageHeader header{value_at<std::uint32_t>(scan.view(offset + Piece::kHeaderSize, 4)), 0, {}};
  if (span.length < header.image_start()) return scan.add_damaged(offset, kNoImageHeader);
  if (span.length == header.image_start())
    return scan.leave_out(offset, "the record has labels but no image");
  const std::uint32_t labels = std::max(header.listed, 1U);
  scan.count(scan.part_number("label"), {.min_values = labels, .max_values = labels});
  scan.add(offset, static_cast<std::uint32_t>(span.end - offset));
}

/// Adds all bytes up to the next record as one bad sample, and returns that record's offset.
std::uint64_t add_unframed(ShardScan& scan, std::uint64_t offset) {
  const bool has_magic = kMagic.starts_with(scan.view(offset, kMagic.size()));
  if (offset == 0 && !has_magic) scan.refuse_if_mistaken("a RecordIO file");
  const std::uint64_t next = find_next(scan, offset);
  if (offset == 0 && !has_magic && !scan.has_byte(next))
    throw proto::BadSpec(scan.location(0) + " lacks RecordIO's magic number: is it the .rec file?");
  if (has_magic && !scan.has_byte(next)) {
    scan.add_damaged(offset, concat("the file is cut short, ", next - offset, " bytes into a record"));
  } else {
    scan.add_damaged(offset,
                     concat("the record's ", has_magic ? "length" : "magic number", " is wrong, so the ",
                            next - offset, " bytes up to the next record or the end are lost"));
  }
  return next;
}

void scan_records(ShardScan& scan) {
  for (std::uint64_t offset = scan.first_offset(); scan.has_byte(offset);) {
    const std::optional<RecordSpan> span = measure(scan, offset);
    // There is no checksum. So a length is known to be wrong only if no record starts where it ends, and one
    // starts before that.
    const auto ends_at_record = [&] { return kMagic.starts_with(scan.view(span->end, kMagic.size())); };
    if (span && (ends_at_record() || find_next(scan, offset) >= span->end)) {
      add_record(scan, offset, *span);
      offset = span->end;
    } else {
      offset = add_unframed(scan, offset);
    }
  }
}

/// Returns a record's data. The pieces of a record that has several are joined in `joined`.
std::string_view join(std::string_view stored, std::string& joined) {
  joined.clear();
  for (bool first = true;; first = false) {
    const std::optional<Piece> piece = Piece::at(stored, first);
    if (!piece || piece->stored_size() > stored.size())
      throw BadSample("the record's header has changed since the file was indexed");
    const std::string_view data = stored.substr(Piece::kHeaderSize, piece->length);
    if (first && piece->last) return data;
    joined.append(first ? "" : kMagic).append(data);
    if (piece->last) return joined;
    stored.remove_prefix(piece->stored_size());
  }
}

constexpr std::array kLabelDTypes{DType::int64, DType::int32,   DType::int16,  DType::int8,
                                  DType::uint8, DType::float32, DType::float64};

template <class Value>
void put(Value value, std::byte* out) {
  std::memcpy(out, &value, sizeof(value));
}

void convert(float label, DType dtype, std::byte* out) {
  if (dtype == DType::float32) return put(label, out);
  if (dtype == DType::float64) return put<double>(label, out);
  const float limit = dtype == DType::uint8 ? 256 : std::ldexp(1.F, static_cast<int>(8 * size_of(dtype) - 1));
  if (label != std::floor(label) || label >= limit || label < (dtype == DType::uint8 ? 0 : -limit)) {
    throw BadSample(
        concat("its label ", label, " does not fit ", name(dtype), ": set label_dtype=\"float32\""));
  }
  const auto whole = static_cast<std::int64_t>(label);
  std::memcpy(out, &whole, size_of(dtype));
}

class RecordIoDecoder final : public SampleDecoder {
 public:
  RecordIoDecoder(const proto::Arguments& arguments, ScannedSamples& samples, Reporter& /*reporter*/)
      : dtype_(kLabelDTypes.at(arguments.choice("label_dtype"))) {
    fields_ = {{"image", proto::FieldType::of_bytes()},
               {"label", type_of_numbers(dtype_, samples.parts().empty() ? SamplePart::Tally()
                                                                         : samples.parts()[0].tally)}};
  }

  void decode(const ShardSample& sample, SampleBytes& bytes, const std::vector<bool>& /*wanted*/,
              std::span<common::TensorView> fields) override {
    const std::string_view record = join(bytes.read(sample, sample.offset, sample.size, stored_), joined_);
    if (record.size() < sizeof(ImageHeader)) throw BadSample(std::string(kNoImageHeader));
    const auto header = value_at<ImageHeader>(record);
    if (record.size() < header.image_start()) throw BadSample(std::string(kNoImageHeader));
    const std::size_t count = std::max(header.listed, 1U);
    labels_.resize(count * size_of(dtype_));
    for (std::size_t i = 0; i < count; ++i) {
      convert(header.listed == 0 ? header.label : value_at<float>(record, sizeof(header) + i * sizeof(float)),
              dtype_, labels_.data() + i * size_of(dtype_));
    }
    fields[0] = view_of_bytes(record.substr(header.image_start()));
    fields[1] = view_of_numbers(fields_[1], labels_.data(), count);
  }

 private:
  DType dtype_;
  std::vector<char> stored_;
  std::string joined_;
  std::vector<std::byte> labels_;
};

constexpr ShardFormat kRecordio{.kind = "recordio",
                                .version = 2,
                                .read_size = 4096,
                                .is_compressed = is_compressed,
                                .scan = scan_records,
                                .paths_option = "path",
                                .make_decoder = make_decoder<RecordIoDecoder>};

}  // namespace

SourceDefinition define_recordio() {
  std::vector<std::string_view> dtypes(kLabelDTypes.size());
  std::ranges::transform(kLabelDTypes, dtypes.begin(), [](DType each) { return name(each); });
  return define_shards<kRecordio>({"recordio",
                                   "Reads images and labels from MXNet's .rec files.",
                                   {Parameter::paths_or_addresses("path"),
                                    Parameter::choice("label_dtype", dtypes).by_default("int64")}});
}

}  // namespace stoker::daemon
