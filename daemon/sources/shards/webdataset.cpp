#include <algorithm>

#include "daemon/sources/files/contents.hpp"
#include "daemon/sources/files/gzip.hpp"
#include "daemon/sources/json/json_field.hpp"
#include "daemon/sources/missing.hpp"
#include "daemon/sources/rows.hpp"
#include "daemon/sources/shards/sample_decoder.hpp"
#include "daemon/sources/shards/shard_definition.hpp"
#include "daemon/sources/shards/tar_scan.hpp"
#include "daemon/sources/tables/numbers.hpp"
#include "proto/ascii.hpp"
#include "proto/encoding.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using common::BadSample;
using proto::BadSpec;
using proto::concat;
using proto::FieldKind;
using proto::FieldType;

constexpr std::string_view kKeyField = "__key__";
constexpr std::string_view kGzipEnding = ".gz";

/// Returns the type that the WebDataset library decodes the extension to. Only the part after the last dot
/// counts.
FieldType type_of(std::string_view extension) {
  constexpr std::array<std::string_view, 5> kIntegers{"cls", "cls2", "index", "inx", "id"};
  extension.remove_prefix(extension.rfind('.') + 1);
  if (std::find(kIntegers.begin(), kIntegers.end(), extension) != kIntegers.end())
    return {FieldKind::tensor, proto::DType::int64, {}};
  const bool text = extension == "txt" || extension == "text" || extension == "transcript";
  return text ? FieldType::of_text() : FieldType::of_bytes();
}

std::string_view key_of(const ShardSample& sample) {
  return sample.note.substr(std::min(sample.size * sizeof(TarMember), sample.note.size()));
}

/// Inflates a member into `out`, which only grows. `name` is for error messages. Throws BadSample.
std::string_view inflate_member(std::string_view compressed, const std::string& name,
                                std::vector<char>& out) try {
  constexpr std::size_t kFirstSize = 4096;
  GzipReader reader(compressed, name);
  for (std::size_t size = 0; size <= kLargestValue;) {
    if (size == out.size()) out.resize(std::clamp<std::size_t>(2 * size, kFirstSize, kLargestValue + 1));
    size += reader.read(std::span(out).subspan(size)).size();
    if (size < out.size()) return {out.data(), size};
  }
  throw BadSample(concat(name, " inflates to more than the limit of ", proto::format_bytes(kLargestValue)));
} catch (const BadSpec& error) {
  throw BadSample(error.what());
}

class WebDatasetDecoder final : public SampleDecoder {
 public:
  WebDatasetDecoder(const proto::Arguments& arguments, ScannedSamples& samples, Reporter& reporter)
      : samples_(samples), missing_(arguments) {
    const std::vector<Selection> selections = parse_selections(arguments);
    for (const Selection& selection : selections) {
      const std::size_t colon = find_json_colon(selection.from);
      colon == std::string::npos ? add_field(selection, choices_for(selection), reporter)
                                 : add_json_field(selection, colon, arguments, reporter);
    }
    for (const Selection& selection : selections.empty() ? select_all(samples) : std::vector<Selection>())
      add_field(selection, {{samples.find_part(selection.from).value(), false}}, reporter);
    missing_.check_names({.fields = fields_, .classes = {}, .origin = samples.origin()});
    check_dtypes(arguments);
  }

  [[nodiscard]] bool drops_samples() const override { return missing_.drops(); }

  bool is_complete(const ShardSample& sample, SampleBytes& bytes) override {
    parsed_member_.reset();
    try {
      return std::ranges::all_of(columns_, [&](Column& column) { return has_value(sample, bytes, column); });
    } catch (const BadSample&) {
      return true;  // A member that is not JSON makes a bad sample, which must not be dropped silently.
    }
  }

  [[nodiscard]] std::string completeness_key() const override {
    std::string key;
    for (const Column& column : columns_) key += column.from + '\0';
    return std::ranges::any_of(columns_, [](const Column& column) { return column.json.has_value(); }) ? key
                                                                                                       : "";
  }

  [[nodiscard]] std::optional<std::string_view> key(const ShardSample& sample) const override {
    return key_of(sample);
  }

  void for_each_range(const ShardSample& sample, const VisitRange& visit) const override {
    for (const Column& column : columns_) {
      const std::optional<Found> found = find_member(sample, column);
      if (found && found->member.size <= kLargestValue) visit(found->member.offset, found->member.size);
    }
  }

  void decode(const ShardSample& sample, SampleBytes& bytes, const std::vector<bool>& wanted,
              std::span<common::TensorView> fields) override {
    parsed_member_.reset();
    for (std::size_t field = 0; field < fields.size(); ++field) {
      Column& column = columns_[field];
      if (!wanted[field]) continue;
      if (column.choices.empty()) {
        fields[field] = convert(key_of(sample), fields_[field].type, column);
      } else if (column.default_value && !has_value(sample, bytes, column)) {
        fields[field] = column.default_value->view();
      } else if (column.json) {
        fields[field] = column.json->read(parse_member(sample, bytes, column));
      } else {
        fields[field] = convert(read_member(sample, bytes, column), fields_[field].type, column);
      }
    }
  }

 private:
  /// An extension that a field may be read from.
  struct Choice {
    std::uint32_t part;
    bool compressed;  ///< Whether the extension is the requested one followed by ".gz".
  };
  struct Found {
    TarMember member{};
    bool compressed = false;
  };
  struct Column {
    std::string from;
    /// The first choice that a sample has is used. The key's column has no choices.
    std::vector<Choice> choices;
    std::optional<DefaultValue> default_value;
    std::optional<JsonField> json{};  ///< It is set if the field is one value of a JSON member.
    std::vector<char> stored{};       ///< This member and the following ones hold the current sample's value.
    std::vector<char> inflated{};
    std::int64_t integer = 0;
  };

  [[nodiscard]] std::vector<Choice> choices_for(const Selection& selection) const {
    std::vector<Choice> choices;
    if (selection.from == kKeyField) return choices;
    const std::string names = proto::lowered(selection.from);
    for (const bool compressed : {false, true}) {
      for (std::size_t start = 0, end = 0; start < names.size(); start = end + 1) {
        end = std::min(names.find(';', start), names.size());
        if (const auto part =
                samples_.expect_part(concat(names.substr(start, end - start), compressed ? kGzipEnding : "")))
          choices.push_back({*part, compressed});
      }
    }
    const auto occurs = [&](const Choice& choice) { return samples_.parts()[choice.part].tally.samples > 0; };
    // A field that a stream's first samples lack is probably misspelt, unless `missing` provides for it.
    const bool provided_for = missing_.drops() || !missing_[selection.field].is_null();
    if (choices.empty() || (!provided_for && std::ranges::none_of(choices, occurs)))
      refuse_absent(selection, select_all(samples_), samples_);
    return choices;
  }

  [[nodiscard]] FieldType type_of_choice(const Choice& choice) const {
    const std::string_view name = samples_.parts()[choice.part].name;
    return type_of(name.substr(0, name.size() - (choice.compressed ? kGzipEnding.size() : 0)));
  }

  void add_field(const Selection& selection, std::vector<Choice> choices, Reporter& reporter) {
    const FieldType type = choices.empty() ? FieldType::of_text() : type_of_choice(choices[0]);
    for (const Choice& choice : choices) {
      if (type_of_choice(choice) == type) continue;
      throw BadSpec(
          concat("fields: \"", selection.from,
                 "\" mixes extensions of different types (integer, text, bytes): give each a field"));
    }
    if (!choices.empty()) check_coverage(selection, choices, reporter);
    fields_.push_back({selection.field, type});
    columns_.push_back({selection.from, std::move(choices), missing_.default_for(fields_.back())});
  }

  /// Returns where the colon is in a name such as "json:similarity", or npos if the name is only an
  /// extension.
  [[nodiscard]] std::size_t find_json_colon(std::string_view from) const {
    const std::string lowered = proto::lowered(from);
    const std::size_t found = lowered.find("json:");
    return found == std::string::npos || samples_.find_part(lowered) ? std::string::npos : found + 4;
  }

  void add_json_field(const Selection& selection, std::size_t colon, const proto::Arguments& arguments,
                      Reporter& reporter) {
    const std::optional<JsonField::Type> declared = JsonField::declared_type(arguments, selection.field);
    Column column{selection.from, choices_for({selection.field, selection.from.substr(0, colon)}),
                  std::nullopt, JsonField(selection.from.substr(colon + 1), selection.from, declared)};
    // The field's type depends on these limits, so they must not change.
    constexpr std::uint64_t kMostSamples = 1024;
    const std::uint64_t wanted_values = declared ? 1 : 64;
    std::uint64_t values = 0;
    std::string first_fault;
    for (std::uint64_t id = 0; id < std::min(samples_.count(), kMostSamples) && values < wanted_values;
         ++id) {
      const ShardSample sample = samples_.sample(id);
      parsed_member_.reset();
      try {
        if (find_member(sample, column) && column.json->learn_from(parse_member(sample, samples_, column)))
          ++values;
      } catch (const BadSample& error) {
        if (first_fault.empty()) first_fault = concat(" (in \"", key_of(sample), "\", ", error.what(), ")");
      }
    }
    const std::optional<FieldType> type = column.json->type();
    if (!type && values > 0) {
      throw BadSpec(concat("fields: \"", selection.from,
                           "\" is not a number, a text, true or false, a list of texts or lists of numbers. ",
                           "Name a value inside it, as in \"json:meta.width\", or read the whole member as "
                           "bytes. If its first lists are all empty, give its type in dtypes"));
    }
    if (!type) {
      throw BadSpec(concat(
          "fields: no early sample of ", samples_.origin(), " has a value for \"", selection.from, "\"",
          first_fault, ". Check its spelling; or, if only later samples have it, give its type in dtypes"));
    }
    if (values == 0) warn_of_spelling(selection, reporter);
    fields_.push_back({selection.field, *type});
    column.default_value = missing_.default_for(fields_.back());
    columns_.push_back(std::move(column));
  }

  /// Warns of a field that no early sample has, since a default for it would hide a misspelt name.
  void warn_of_spelling(const Selection& selection, Reporter& reporter) const {
    reporter.warn(concat("no early sample of ", samples_.origin(), " has \"", selection.from,
                         "\": check its spelling, unless only later samples have it"));
  }

  void check_dtypes(const proto::Arguments& arguments) const {
    const auto names_json_field = [&](const auto& entry) {
      const auto field = std::ranges::find(fields_, entry.first, &proto::Field::name);
      return field != fields_.end() && columns_[field - fields_.begin()].json;
    };
    const auto entries = arguments["dtypes"].members();
    if (arguments.has("dtypes") && !(entries && std::ranges::all_of(*entries, names_json_field)))
      arguments.refuse("dtypes", "a mapping to types from the names of fields that are taken from JSON");
  }

  /// Warns if there are too few members for the samples, or if files that only share a key may have been
  /// taken for one sample.
  void check_coverage(const Selection& selection, const std::vector<Choice>& choices,
                      Reporter& reporter) const {
    SamplePart::Tally all;
    for (const Choice& choice : choices) all.add(samples_.parts()[choice.part].tally);
    if (all.samples == 0) warn_of_spelling(selection, reporter);
    if (!missing_.drops() && missing_[selection.field].is_null())
      samples_.warn_if_missing({selection.from, all}, reporter);
    if (all.samples <= samples_.count() || (all.kinds & kScatteredKind) == 0) return;
    reporter.warn(concat(samples_.origin(), " has ", all.samples, " members for \"", selection.from,
                         "\" but ", samples_.count(),
                         " samples: members with one key are one sample wherever they lie in a ",
                         "shard, and only one of them is read. If they are different samples, rename them"));
  }

  static std::optional<Found> find_member(const ShardSample& sample, const Column& column) {
    for (const Choice& choice : column.choices) {
      for (std::size_t at = 0; at < sample.size; ++at) {
        const auto member = value_at<TarMember>(sample.note, at * sizeof(TarMember));
        if (member.part == choice.part) return Found{member, choice.compressed};
      }
    }
    return std::nullopt;
  }

  static Found readable_member(const ShardSample& sample, const Column& column) {
    const std::optional<Found> found = find_member(sample, column);
    if (!found) {
      throw BadSample(
          concat("it has no \"", column.from, "\". Choose with fields what to read, as in {\"image\": ",
                 "\"jpg;png\"}; or, if a sample's files lie in different shards, pack them into one"));
    }
    if (found->member.size == TarMember::kLink) {
      throw BadSample(
          concat("its \"", column.from, "\" is a link: pack it with tar --dereference --hard-dereference"));
    }
    if (found->member.size > kLargestValue) {
      throw BadSample(concat("its \"", column.from, "\" is larger than the limit of ",
                             proto::format_bytes(kLargestValue)));
    }
    return *found;
  }

  std::string_view read_member(const ShardSample& sample, SampleBytes& bytes, Column& column) const {
    const auto [member, compressed] = readable_member(sample, column);
    const std::string_view stored = bytes.read(sample, member.offset, member.size, column.stored);
    if (!compressed) return stored;
    return inflate_member(stored, concat("its \"", samples_.parts()[member.part].name, "\""),
                          column.inflated);
  }

  const JsonDocument& parse_member(const ShardSample& sample, SampleBytes& bytes, Column& column) {
    const TarMember member = readable_member(sample, column).member;
    if (parsed_member_ == member.offset) return document_;
    parsed_member_.reset();
    document_.parse(read_member(sample, bytes, column), "its \"" + samples_.parts()[member.part].name + '"');
    parsed_member_ = member.offset;
    return document_;
  }

  bool has_value(const ShardSample& sample, SampleBytes& bytes, Column& column) {
    if (column.choices.empty()) return true;
    return find_member(sample, column) &&
           (!column.json || column.json->occurs_in(parse_member(sample, bytes, column)));
  }

  static common::TensorView convert(std::string_view bytes, const FieldType& type, Column& column) {
    if (type.kind == FieldKind::text && !proto::is_utf8(bytes))
      throw BadSample(concat("its \"", column.from, "\" is not UTF-8"));
    if (type.kind != FieldKind::tensor) return view_of_bytes(bytes);
    const std::optional<std::int64_t> integer = parse_plain_integer(proto::trimmed(bytes));
    if (!integer) {
      throw BadSample(concat("its \"", column.from, "\" is not a whole number of 64 bits: \"",
                             proto::printable(bytes.substr(0, 40)), "\""));
    }
    column.integer = *integer;
    return {proto::DType::int64, {}, data_of(&column.integer)};
  }

  ScannedSamples& samples_;
  MissingOption missing_;
  std::vector<Column> columns_;
  JsonDocument document_;
  std::optional<std::uint64_t> parsed_member_;  ///< The offset of the current sample's member that it holds.
};

constexpr ShardFormat kWebdataset{.kind = "webdataset",
                                  .version = 2,
                                  .read_size = kTarReadSize,
                                  .is_compressed = is_compressed,
                                  .scan = scan_tar,
                                  .paths_option = "paths",
                                  .make_decoder = make_decoder<WebDatasetDecoder>,
                                  .has_members = true};

}  // namespace

SourceDefinition define_webdataset() {
  return define_shards<kWebdataset>(
      {"webdataset",
       "Reads tar shards, with a field for each extension.",
       {Parameter::paths_or_addresses("paths"), Parameter::structure("fields").optional(),
        Parameter::structure("missing").optional(), Parameter::structure("dtypes").optional()}});
}

}  // namespace stoker::daemon
