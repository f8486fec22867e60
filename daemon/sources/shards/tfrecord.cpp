#include <algorithm>
#include <bit>
#include <protozero/pbf_reader.hpp>

#include "daemon/sources/file_list.hpp"
#include "daemon/sources/formats.hpp"
#include "daemon/sources/shards/crc32c.hpp"
#include "daemon/sources/shards/shard_scan.hpp"
#include "daemon/sources/shards/shard_source.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using common::BadSample;
using proto::BadSpec;
using proto::concat;
using proto::DType;
using protozero::pbf_reader;
using protozero::pbf_wire_type;

// A record is a length of 8 bytes and its checksum, then the data and theirs.
constexpr std::size_t kLengthSize = 8;
constexpr std::size_t kChecksumSize = 4;
constexpr std::size_t kHeaderSize = kLengthSize + kChecksumSize;
constexpr std::size_t kFrameSize = kHeaderSize + kChecksumSize;
constexpr std::size_t kReadSize = std::size_t{1} << 20U;

bool ends_in_checksum(std::string_view bytes) {
  const std::size_t size = bytes.size() - kChecksumSize;
  return std::rotr(crc32c(bytes.substr(0, size)), 15) + 0xa282ead8U == value_at<std::uint32_t>(bytes, size);
}

bool starts_with_header(std::string_view bytes) {
  return bytes.size() >= kHeaderSize && ends_in_checksum(bytes.substr(0, kHeaderSize));
}

std::string_view checked_data(std::string_view record) {
  if (!starts_with_header(record)) throw BadSample("the record's length does not match its checksum");
  if (!ends_in_checksum(record.substr(kHeaderSize)))
    throw BadSample("the record's data do not match their checksum");
  return record.substr(kHeaderSize, record.size() - kFrameSize);
}

/// The first three are the numbers of a Feature's fields.
enum class Kind : std::uint8_t { none, bytes, floats, integers, sequence };

/// A part's kinds have these bits, and for lists that are empty the same ones, shifted.
constexpr std::uint64_t bit(Kind kind) { return std::uint64_t{1} << static_cast<unsigned>(kind); }
constexpr unsigned kEmptyShift = 8;

[[noreturn]] void fail_to_parse() { throw BadSample("the record is not a tf.train.Example"); }

std::string_view take_bytes(pbf_reader& message) {
  if (message.wire_type() != pbf_wire_type::length_delimited) fail_to_parse();
  const protozero::data_view view = message.get_view();
  return {view.data(), view.size()};
}

/// Calls `visit` at each field numbered 1 to `last`, whose value it must take.
template <class Visit>
void each_field(std::string_view bytes, std::uint32_t last, const Visit& visit) try {
  for (pbf_reader message(bytes.data(), bytes.size()); message.next();) {
    if (message.tag() <= last) {
      visit(message);
    } else {
      message.skip();
    }
  }
} catch (const protozero::exception&) {
  fail_to_parse();
}

struct Feature {
  std::string_view name;
  std::string_view encoded;
  bool in_sequence = false;  ///< It is among the feature lists of a SequenceExample, which are its field 2.
};

/// Of features with one name, the last counts.
template <class Visit>
void each_feature(std::string_view example, const Visit& visit) {
  each_field(example, 2, [&](pbf_reader& top) {
    const bool in_sequence = top.tag() == 2;
    each_field(take_bytes(top), 1, [&](pbf_reader& map) {
      Feature feature{{}, {}, in_sequence};
      each_field(take_bytes(map), 2, [&](pbf_reader& entry) {
        std::string_view& member = entry.tag() == 1 ? feature.name : feature.encoded;
        member = take_bytes(entry);
      });
      visit(feature);
    });
  });
}

/// One feature's values. It keeps its memory from one to the next.
struct Values {
  void decode(std::string_view feature) {
    start(Kind::none);
    each_field(feature, 3, [&](pbf_reader& choice) {
      if (const auto chosen = static_cast<Kind>(choice.tag()); chosen != kind) start(chosen);
      each_field(take_bytes(choice), 1, [&](pbf_reader& list) { take(list); });
    });
  }

  [[nodiscard]] std::size_t count() const { return strings + floats.size() + integers.size(); }

  Kind kind = Kind::none;
  std::size_t strings = 0;
  std::string_view last_string;
  std::vector<float> floats;
  std::vector<std::int64_t> integers;

 private:
  void start(Kind next) {
    kind = next;
    strings = 0;
    floats.clear();
    integers.clear();
  }

  /// Numbers may come packed or singly.
  void take(pbf_reader& list) {
    if (kind == Kind::floats && list.wire_type() == pbf_wire_type::fixed32)
      return floats.push_back(list.get_float());
    if (kind == Kind::integers && list.wire_type() == pbf_wire_type::varint)
      return integers.push_back(list.get_int64());
    const std::string_view bytes = take_bytes(list);
    if (kind == Kind::bytes) {
      last_string = bytes;
      ++strings;
    } else if (kind == Kind::floats) {
      if (bytes.size() % sizeof(float) != 0) fail_to_parse();
      const std::size_t before = floats.size();
      floats.resize(before + bytes.size() / sizeof(float));
      bytes.copy(reinterpret_cast<char*>(floats.data() + before), bytes.size());
    } else {
      for (const char *at = bytes.data(), *end = at + bytes.size(); at != end;)
        integers.push_back(static_cast<std::int64_t>(protozero::decode_varint(&at, end)));
    }
  }
};

/// Reads all of a shard, since any record may change a field's type.
class RecordScan {
 public:
  explicit RecordScan(ShardScan& scan) : scan_(scan) {}

  void run() {
    for (std::uint64_t offset = 0; offset < scan_.size();) {
      const std::string_view header = scan_.view(offset, kHeaderSize);
      offset = starts_with_header(header) ? add_record(offset, value_at<std::uint64_t>(header))
                                          : add_unframed(offset);
    }
  }

 private:
  struct Found {
    std::string_view name;
    Kind kind;
    std::size_t count;
  };

  /// Returns where the next record starts.
  std::uint64_t add_record(std::uint64_t offset, std::uint64_t length) {
    const std::uint64_t left = scan_.size() - offset;
    if (left < kFrameSize || length > left - kFrameSize) {
      scan_.add_damaged(offset, concat("the file is cut short, ", left, " bytes into a record with ", length,
                                       " bytes of data"));
      return scan_.size();
    }
    const std::uint64_t size = length + kFrameSize;
    if (length > kLargestValue) {
      scan_.add_damaged(offset,
                        "the record is larger than the limit of " + proto::format_bytes(kLargestValue));
    } else if (const std::optional<std::string> problem = count_features(scan_.view(offset, size))) {
      scan_.add_damaged(offset, *problem);
    } else {
      scan_.add(offset, static_cast<std::uint32_t>(size));
    }
    return offset + size;
  }

  /// Counts all of them, or else says what is wrong with the record.
  std::optional<std::string> count_features(std::string_view record) {
    found_.clear();
    try {
      each_feature(checked_data(record), [&](const Feature& feature) {
        if (feature.in_sequence) return found_.push_back({feature.name, Kind::sequence, 1});
        values_.decode(feature.encoded);
        found_.push_back({feature.name, values_.kind, values_.count()});
      });
    } catch (const BadSample& error) {
      return error.what();
    }
    // The scan counts the first of a name.
    std::reverse(found_.begin(), found_.end());
    for (const Found& each : found_)
      scan_.count(scan_.part_number(each.name),
                  {bit(each.kind) << (each.count == 0 ? kEmptyShift : 0), each.count, each.count});
    return std::nullopt;
  }

  /// Makes one bad sample of all up to the next sound header, and returns where that is.
  std::uint64_t add_unframed(std::uint64_t offset) {
    if (offset == 0) scan_.refuse_if_mistaken("a TFRecord file");
    const std::uint64_t next = find_header(offset + 1);
    if (offset == 0 && next == scan_.size()) refuse_file();
    scan_.add_damaged(offset,
                      next - offset < kHeaderSize && next == scan_.size()
                          ? "the file is cut short within a record's length"
                          : concat("the record's length does not match its checksum, so the ", next - offset,
                                   " bytes up to the next record or the end are lost"));
    return next;
  }

  std::uint64_t find_header(std::uint64_t offset) {
    for (; offset + kHeaderSize <= scan_.size(); ++offset) {
      const std::string_view header = scan_.view(offset, kHeaderSize);
      if (value_at<std::uint64_t>(header) <= kLargestValue && starts_with_header(header)) return offset;
    }
    return scan_.size();
  }

  [[noreturn]] void refuse_file() {
    const std::string_view start = scan_.view(0, 2);
    if (start.size() == 2 && start[0] == 0x78 && (0x7800 + static_cast<std::uint8_t>(start[1])) % 31 == 0)
      throw BadSpec(scan_.path() +
                    " is compressed as ZLIB, which is not supported: write it as GZIP, or raw");
    throw BadSpec(scan_.place(0) + " has no length that matches its checksum: is it a TFRecord file?");
  }

  ShardScan& scan_;
  Values values_;
  std::vector<Found> found_;
};

// The length 559903 starts with the bytes that gzip does.
constexpr ShardFormat kTfrecord{.kind = "tfrecord",
                                .version = 2,
                                .read_size = kReadSize,
                                .is_raw = starts_with_header,
                                .scan = [](ShardScan& scan) { RecordScan(scan).run(); }};

/// Why a feature cannot be a field, if it cannot.
std::optional<std::string_view> obstacle(const Part::Tally& tally) {
  const std::uint64_t kinds = tally.kinds % (1U << kEmptyShift);
  if ((kinds & bit(Kind::sequence)) != 0)
    return "is a feature list of a tf.train.SequenceExample, which is not supported";
  if (std::popcount(kinds) > 1) return "has values of different types in different records";
  if (kinds == bit(Kind::bytes) && tally.most > 1)
    return "has several byte strings in one record, which is not supported";
  return std::nullopt;
}

Kind kind_of(const Part::Tally& tally) {
  if (tally.most > 0) return static_cast<Kind>(std::countr_zero(tally.kinds));
  return (tally.kinds >> kEmptyShift & bit(Kind::floats)) != 0 ? Kind::floats : Kind::integers;
}

class TfRecord final : public ShardSource {
 public:
  TfRecord(const std::vector<std::string>& paths, std::vector<Selection> selections, Reporter& reporter)
      : ShardSource(kTfrecord, paths, reporter) {
    if (index_.parts().empty()) throw BadSpec(concat("no record of ", info_.origin, " has a feature"));
    if (selections.empty()) selections = select_all();
    for (const Selection& selection : selections) add_field(selection, reporter);
  }

  void read(std::uint64_t id, std::span<common::TensorView> fields) override {
    STOKER_CHECK(fields.size() == columns_.size());
    const std::span<char> record = read_record(id);
    for (auto& [name, encoded] : wanted_) encoded = {};
    each_feature(checked_data({record.data(), record.size()}), [&](const Feature& feature) {
      const auto found = wanted_.find(feature.name);
      if (found != wanted_.end()) found->second = feature.encoded;
    });
    for (std::size_t field = 0; field < fields.size(); ++field)
      fields[field] = decode(columns_[field], info_.fields[field]);
  }

 private:
  using Wanted = std::map<std::string_view, std::string_view>;

  struct Column {
    Wanted::const_iterator feature;
    Kind kind;
    Values values{};
  };

  void add_field(const Selection& selection, Reporter& reporter) {
    const std::optional<std::uint32_t> number = find_part(selection.from);
    if (!number) refuse_absent(selection);
    const Part& part = index_.parts()[*number];
    if (const auto why = obstacle(part.tally)) refuse_feature(part, *why);
    const Kind kind = kind_of(part.tally);
    const proto::FieldType type =
        kind == Kind::bytes
            ? proto::FieldType::of_bytes()
            : type_of_numbers(kind == Kind::floats ? DType::float32 : DType::int64, part.tally);
    if (type.kind != proto::FieldKind::ragged) warn_if_lacked(part, reporter);
    info_.fields.push_back({selection.field, type});
    columns_.push_back({wanted_.emplace(part.name, "").first, kind});
  }

  [[noreturn]] void refuse_feature(const Part& part, std::string_view why) const {
    std::vector<std::string_view> usable;
    for (const Part& each : index_.parts()) {
      if (!obstacle(each.tally)) usable.emplace_back(each.name);
    }
    std::sort(usable.begin(), usable.end());
    throw BadSpec(concat("\"", part.name, "\" in ", info_.origin, " ", why,
                         usable.empty() ? "" : ": choose with fields among " + proto::alternatives(usable)));
  }

  static common::TensorView decode(Column& column, const proto::Field& field) {
    const auto& [name, encoded] = *column.feature;
    Values& values = column.values;
    values.decode(encoded);
    if (values.count() == 0 && field.type.kind != proto::FieldKind::ragged)
      throw BadSample(concat("the record has no value for \"", name, "\""));
    if (values.count() > 0 && values.kind != column.kind)
      throw BadSample(concat("the record's \"", name, "\" has changed its type since the file was indexed"));
    if (column.kind == Kind::bytes) return view_of_bytes(values.last_string);
    if (column.kind == Kind::floats) return view_of_numbers(field, values.floats.data(), values.count());
    return view_of_numbers(field, values.integers.data(), values.count());
  }

  Wanted wanted_;  ///< From the features that fields are made of, to their encoding in the record in hand.
  std::vector<Column> columns_;
};

}  // namespace

std::unique_ptr<Source> open_tfrecord(const proto::Arguments& arguments, Reporter& reporter) {
  arguments.allow({"paths", "fields"});
  std::vector<Selection> selections = parse_selections(arguments);
  return std::make_unique<TfRecord>(list_shards(arguments, "paths", reporter), std::move(selections),
                                    reporter);
}

}  // namespace stoker::daemon
