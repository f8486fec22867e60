#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "daemon/sources/files/contents.hpp"
#include "daemon/sources/files/gzip.hpp"
#include "daemon/sources/missing.hpp"
#include "daemon/sources/rows.hpp"
#include "daemon/sources/shards/crc32c.hpp"
#include "daemon/sources/shards/sample_decoder.hpp"
#include "daemon/sources/shards/shard_definition.hpp"
#include "daemon/sources/shards/shard_scan.hpp"
#include "daemon/sources/shards/tf_example.hpp"
#include "proto/bytes_list.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using common::BadSample;
using proto::BadSpec;
using proto::concat;
using proto::DType;
using proto::FieldKind;
using proto::FieldType;

// A record is an 8-byte length, the checksum of the length, the data, and the checksum of the data.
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

/// A part's kinds have this bit for each kind of value that it has. For an empty list, the bit is shifted by
/// kEmptyShift.
constexpr std::uint64_t bit(FeatureKind kind) { return std::uint64_t{1} << static_cast<unsigned>(kind); }
constexpr unsigned kEmptyShift = 8;
/// The kinds of a feature list also have this bit. Its `min_values` and `max_values` count the values of one
/// step.
constexpr std::uint64_t kListBit = std::uint64_t{1} << 16U;
/// This prefixes the part name of a feature list, since a feature of the context may have the same name.
constexpr std::string_view kListPrefix = "feature_lists/";

bool is_feature_list(const SamplePart& part) { return (part.tally.kinds & kListBit) != 0; }

std::string_view feature_name(const SamplePart& part) {
  return std::string_view(part.name).substr(is_feature_list(part) ? kListPrefix.size() : 0);
}

ShardScan::Values summarise(const FeatureValues& values, bool is_list) {
  ShardScan::Values summary{is_list ? kListBit : 0, UINT64_MAX, 0};
  for (const auto& [kind, count] : values.steps) {
    summary.kinds |= bit(kind) << (count == 0 ? kEmptyShift : 0);
    summary.min_values = std::min<std::uint64_t>(summary.min_values, count);
    summary.max_values = std::max<std::uint64_t>(summary.max_values, count);
  }
  return summary;
}

/// Scans a shard. It parses every record, since any one may change a field's type.
class RecordScan {
 public:
  explicit RecordScan(ShardScan& scan) : scan_(scan) {}

  void run() {
    for (std::uint64_t offset = scan_.first_offset(); scan_.has_byte(offset);) {
      const std::string_view header = scan_.view(offset, kHeaderSize);
      offset = starts_with_header(header) ? add_record(offset, value_at<std::uint64_t>(header))
                                          : add_unframed(offset);
    }
  }

 private:
  /// Returns where the next record starts.
  std::uint64_t add_record(std::uint64_t offset, std::uint64_t length) {
    const std::uint64_t size = std::min<std::uint64_t>(length, INT64_MAX) + kFrameSize;
    if (const std::uint64_t left = scan_.reach(offset + size) - offset; left < size) {
      scan_.add_damaged(offset, concat("the file is cut short, ", left, " bytes into a record with ", length,
                                       " bytes of data"));
      return offset + left;
    }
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

  /// Counts the record's features. If the record is damaged, it counts none and returns what is wrong.
  std::optional<std::string> count_features(std::string_view record) {
    summaries_.clear();
    try {
      list_features(checked_data(record), features_);
      for (const EncodedFeature& feature : features_) {
        values_.decode(feature);
        summaries_.push_back(summarise(values_, feature.is_list));
      }
    } catch (const BadSample& error) {
      return error.what();
    }
    // The loop runs backwards, because the scan counts only the first feature of a name and the last one is
    // the valid one.
    for (std::size_t i = features_.size(); i-- > 0;) {
      part_name_.assign(features_[i].is_list ? kListPrefix : "").append(features_[i].name);
      scan_.count(scan_.part_number(part_name_), summaries_[i]);
    }
    return std::nullopt;
  }

  /// Adds all bytes up to the next valid header as one bad sample, and returns that header's offset.
  std::uint64_t add_unframed(std::uint64_t offset) {
    if (offset == 0) scan_.refuse_if_mistaken("a TFRecord file");
    const std::uint64_t next = find_header(offset + 1);
    if (offset == 0 && !scan_.has_byte(next))
      throw BadSpec(scan_.location(0) + " has no length that matches its checksum: is it a TFRecord file?");
    scan_.add_damaged(offset,
                      next - offset < kHeaderSize && !scan_.has_byte(next)
                          ? "the file is cut short within a record's length"
                          : concat("the record's length does not match its checksum, so the ", next - offset,
                                   " bytes up to the next record or the end are lost"));
    return next;
  }

  std::uint64_t find_header(std::uint64_t offset) {
    for (; scan_.has_byte(offset + kHeaderSize - 1); ++offset) {
      const std::string_view header = scan_.view(offset, kHeaderSize);
      if (value_at<std::uint64_t>(header) <= kLargestValue && starts_with_header(header)) return offset;
    }
    return scan_.reach(offset + kHeaderSize);
  }

  ShardScan& scan_;
  std::vector<EncodedFeature> features_;
  std::vector<ShardScan::Values> summaries_;
  FeatureValues values_;
  std::string part_name_;
};

/// A valid header is tested for first, because the length 559903 starts with gzip's signature, and many
/// lengths with zlib's.
bool is_compressed_tfrecord(std::string_view start) {
  return !starts_with_header(start) && (is_compressed(start) || is_zlib(start));
}

bool has_one_type(const SamplePart& part) {
  return std::popcount(part.tally.kinds % (1U << kEmptyShift)) <= 1;
}

FeatureKind kind_of(const SamplePart::Tally& tally) {
  if (tally.max_values > 0) return static_cast<FeatureKind>(std::countr_zero(tally.kinds));
  return (tally.kinds >> kEmptyShift & bit(FeatureKind::floats)) != 0 ? FeatureKind::floats
                                                                      : FeatureKind::integers;
}

DType dtype_of(FeatureKind kind) { return kind == FeatureKind::floats ? DType::float32 : DType::int64; }

FieldType type_of_feature(const SamplePart::Tally& tally) {
  if (kind_of(tally) != FeatureKind::bytes) return type_of_numbers(dtype_of(kind_of(tally)), tally);
  return tally.max_values > 1 ? FieldType::of_bytes_list() : FieldType::of_bytes();
}

/// Returns whether the shape of a feature list's field shows where each step ends.
bool shows_steps(const SamplePart::Tally& tally) {
  const bool no_steps = tally.min_values == UINT64_MAX;
  return no_steps || (tally.min_values == tally.max_values && tally.max_values > 0 &&
                      (tally.max_values == 1 || kind_of(tally) != FeatureKind::bytes));
}

FieldType type_of_feature_list(const SamplePart::Tally& tally) {
  if (kind_of(tally) == FeatureKind::bytes) return FieldType::of_bytes_list();
  FieldType type{FieldKind::ragged, dtype_of(kind_of(tally)), {proto::kVaries}};
  if (shows_steps(tally) && tally.max_values > 1)
    type.shape = {proto::kVaries, static_cast<std::int64_t>(tally.max_values)};
  return type;
}

class TfRecordDecoder final : public SampleDecoder {
 public:
  TfRecordDecoder(const proto::Arguments& arguments, ScannedSamples& samples, Reporter& reporter)
      : samples_(samples),
        missing_(arguments),
        skips_(reporter.skips_bad_samples()),
        may_lack_fields_(samples.are_only_the_first()) {
    if (samples.parts().empty()) throw BadSpec(concat("no record of ", samples.origin(), " has a feature"));
    std::vector<Selection> selections = parse_selections(arguments);
    if (selections.empty()) selections = all_features();
    for (const Selection& selection : selections) add_field(selection, reporter);
    check_field_names();
    missing_.check_names({.fields = fields_, .classes = {}, .origin = samples.origin()});
    if (sometimes_missing_.empty()) return;
    reporter.warn(concat("some records of ", samples.origin(), " have no value for ",
                         proto::alternatives(sometimes_missing_),
                         ". Such a field comes as a list, in which those records are empty"));
  }

  void decode(const ShardSample& sample, SampleBytes& bytes, const std::vector<bool>& /*wanted*/,
              std::span<common::TensorView> fields) override {
    parse_record(sample, bytes);
    std::size_t field = 0;
    for (Column& column : columns_) {
      fields[field] = value_of(column, fields_[field]);
      if (column.has_counts) fields[++field] = count_steps(column);
      ++field;
    }
  }

  [[nodiscard]] bool drops_samples() const override { return missing_.drops() && may_lack_fields_; }

  bool is_complete(const ShardSample& sample, SampleBytes& bytes) override {
    parse_record(sample, bytes);
    return std::ranges::none_of(columns_, &Column::is_missing);
  }

  [[nodiscard]] std::string completeness_key() const override {
    std::string features;
    for (const auto& [key, encoded] : wanted_) features += concat(key.first, key.second, '\0');
    return features;
  }

 private:
  /// Maps each wanted feature to its encoded bytes in the current record. The key is whether it is a feature
  /// list, and its name.
  using Wanted = std::map<std::pair<bool, std::string_view>, std::string_view>;

  struct Column {
    Wanted::const_iterator feature;
    FeatureKind kind;
    bool has_counts;  ///< Whether a second field says how many of the values each step has.
    /// The number of values that each step must have. It is 0 if any number will do.
    std::size_t step_size;
    bool may_be_empty;  ///< Whether the field is a list, so that an empty list is a value of it.
    std::optional<DefaultValue> default_value;
    FeatureValues values{};
    std::string strings{};
    std::vector<std::int64_t> counts{};

    /// Returns whether the current record lacks the field.
    [[nodiscard]] bool is_missing() const {
      return values.count() == 0 && (!may_be_empty || feature->second.data() == nullptr);
    }
  };

  /// Decodes the values of each column. Throws BadSample.
  void parse_record(const ShardSample& sample, SampleBytes& bytes) {
    list_features(checked_data(bytes.read(sample, sample.offset, sample.size, record_)), features_);
    for (auto& [key, encoded] : wanted_) encoded = {};
    for (const EncodedFeature& feature : features_) {
      const auto found = wanted_.find({feature.is_list, feature.name});
      if (found != wanted_.end()) found->second = feature.encoded;
    }
    for (Column& column : columns_) {
      const auto& [key, encoded] = *column.feature;
      column.values.decode({key.second, encoded, key.first});
    }
  }

  [[nodiscard]] std::string field_name(const SamplePart& part) const {
    return samples_.find_part(feature_name(part)) ? part.name : std::string(feature_name(part));
  }

  [[nodiscard]] std::vector<Selection> all_features() const {
    return select_all(samples_, std::bind_front(&TfRecordDecoder::field_name, this));
  }

  [[nodiscard]] const SamplePart& part_for(const Selection& selection) const {
    std::optional<std::uint32_t> number = samples_.find_part(selection.from);
    if (!number) number = samples_.find_part(concat(kListPrefix, selection.from));
    if (!number) refuse_absent(selection, all_features(), samples_);
    const SamplePart& part = samples_.parts()[*number];
    if (has_one_type(part)) return part;
    const std::vector<Selection> all = all_features();
    std::vector<std::string_view> usable;
    for (const Selection& each : all) {
      if (has_one_type(samples_.parts()[samples_.find_part(each.from).value()]))
        usable.emplace_back(each.field);
    }
    throw BadSpec(concat("\"", field_name(part), "\" in ", samples_.origin(),
                         " has values of different types in different records",
                         usable.empty() ? "" : ": choose with fields among " + proto::alternatives(usable)));
  }

  void add_field(const Selection& selection, Reporter& reporter) {
    const SamplePart& part = part_for(selection);
    const bool is_list = is_feature_list(part);
    const bool has_default = !missing_[selection.field].is_null();
    const bool has_rule = has_default || missing_.requires_all();
    const FieldType type = is_list    ? type_of_feature_list(part.tally)
                           : has_rule ? type_of_feature(part.tally)
                                      : choose_type(part, reporter);
    if (missing_.requires_all() && !missing_.drops()) samples_.warn_if_missing(part, reporter);
    const bool may_be_empty = type.kind == FieldKind::ragged || type.kind == FieldKind::bytes_list;
    may_lack_fields_ =
        may_lack_fields_ || samples_.some_lack(part) || (!may_be_empty && part.tally.min_values == 0);
    fields_.push_back({selection.field, type});
    std::optional<DefaultValue> default_value = missing_.default_for(fields_.back());
    const bool has_counts = is_list && !shows_steps(part.tally);
    if (has_counts && (has_default || !missing_[selection.field + "_counts"].is_null())) {
      throw BadSpec(concat("missing: the steps of \"", selection.field, "\" differ in length, so it cannot ",
                           "have a default. Without one, it is empty in the records that lack it"));
    }
    if (has_counts)
      fields_.push_back({selection.field + "_counts", {FieldKind::ragged, DType::int64, {proto::kVaries}}});
    const bool has_fixed_steps = is_list ? !has_counts : type.kind == FieldKind::bytes;
    const std::size_t step_size = has_fixed_steps ? std::max<std::size_t>(part.tally.max_values, 1) : 0;
    columns_.push_back({wanted_.try_emplace({is_list, feature_name(part)}).first, kind_of(part.tally),
                        has_counts, step_size, may_be_empty, std::move(default_value)});
  }

  void check_field_names() const {
    std::set<std::string_view> names;
    for (const proto::Field& field : fields_) {
      if (names.insert(field.name).second) continue;
      throw BadSpec(concat("two fields of ", samples_.origin(), " would be named \"", field.name,
                           "\": rename one with a mapping in fields"));
    }
  }

  /// Returns the type of a plain feature's field. Normally the type allows a record with no value to be
  /// empty. If bad samples are skipped, the field keeps the type of the other records, and such a record is a
  /// bad sample.
  FieldType choose_type(const SamplePart& part, Reporter& reporter) {
    const FieldType type = type_of_feature(part.tally);
    const bool missing = samples_.some_lack(part) || part.tally.min_values == 0;
    if (!missing || type.kind == FieldKind::ragged || type.kind == FieldKind::bytes_list) return type;
    if (skips_) {
      samples_.warn_if_missing(part, reporter);
      return type;
    }
    sometimes_missing_.emplace_back(part.name);
    return type.kind == FieldKind::bytes ? type : FieldType{FieldKind::ragged, type.dtype, {proto::kVaries}};
  }

  common::TensorView value_of(Column& column, const proto::Field& field) const {
    const std::string_view name = column.feature->first.second;
    const FeatureValues& values = column.values;
    const FieldKind kind = field.type.kind;
    if (column.is_missing()) {
      if (column.default_value) return column.default_value->view();
      if (missing_.requires_all() || kind == FieldKind::tensor || (kind == FieldKind::bytes && skips_))
        throw BadSample(concat("the record has no value for \"", name, "\""));
    }
    // These checks fail only where the types were chosen from the first samples of a stream.
    for (const FeatureValues::Step& step : values.steps) {
      if (step.count > 0 && step.kind != column.kind)
        throw BadSample(concat("its \"", name, "\" has values of another type than in ", samples_.origin()));
      const bool is_list = column.feature->first.first;
      if (column.step_size != 0 && step.count != column.step_size && (is_list || step.count > 0)) {
        throw BadSample(concat("its \"", name, "\" has ", step.count,
                               is_list ? " values in a step" : " values", ", and not ", column.step_size,
                               " as in ", samples_.origin()));
      }
    }
    if (kind == FieldKind::bytes) return view_of_bytes(values.strings.empty() ? "" : values.strings.back());
    if (kind == FieldKind::bytes_list) {
      column.strings.clear();
      for (const std::string_view string : values.strings)
        proto::append_to_bytes_list(string, column.strings);
      return view_of_bytes(column.strings);
    }
    if (column.kind == FeatureKind::floats)
      return view_of_numbers(field, values.floats.data(), values.count());
    return view_of_numbers(field, values.integers.data(), values.count());
  }

  static common::TensorView count_steps(Column& column) {
    column.counts.clear();
    for (const FeatureValues::Step& step : column.values.steps)
      column.counts.push_back(static_cast<std::int64_t>(step.count));
    return {DType::int64, {std::ssize(column.counts)}, data_of(column.counts.data())};
  }

  const ScannedSamples& samples_;
  MissingOption missing_;
  bool skips_;
  bool may_lack_fields_;
  std::vector<char> record_;
  /// The features that come as lists only because some records lack a value.
  std::vector<std::string_view> sometimes_missing_;
  std::vector<EncodedFeature> features_;  ///< The features of the current record.
  Wanted wanted_;
  std::vector<Column> columns_;
};

constexpr ShardFormat kTfrecord{.kind = "tfrecord",
                                .version = 3,
                                .read_size = kReadSize,
                                .is_compressed = is_compressed_tfrecord,
                                .scan = [](ShardScan& scan) { RecordScan(scan).run(); },
                                .paths_option = "paths",
                                .make_decoder = make_decoder<TfRecordDecoder>};

}  // namespace

SourceDefinition define_tfrecord() {
  return define_shards<kTfrecord>(
      {"tfrecord",
       "Reads tf.train.Example or SequenceExample records.",
       {Parameter::paths_or_addresses("paths"), Parameter::structure("fields").optional(),
        Parameter::structure("missing").optional()}});
}

}  // namespace stoker::daemon
