#include <algorithm>
#include <set>

#include "daemon/sources/files/contents.hpp"
#include "daemon/sources/json/json_field.hpp"
#include "daemon/sources/json/json_lines.hpp"
#include "daemon/sources/missing.hpp"
#include "daemon/sources/shards/shard_definition.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;

// The fields and their types depend on these limits, so they must not change.
constexpr std::uint64_t kLinesForTypes = 1024;
constexpr std::uint64_t kValuesForType = 64;

/// Adds the keys of all the values inside `value` that are no objects, such as "meta.url".
void collect_json_keys(const JsonValue& value, const std::string& key, std::set<std::string>& keys,
                       int depth = 0) {
  const bool is_object = value.as<JsonValue::Object>() != nullptr;
  const bool has_objects = std::ranges::any_of(
      value.inside(), [](const JsonValue& each) { return each.as<JsonValue::Object>() != nullptr; });
  if ((!is_object && !has_objects) || depth == proto::Shape::kMaxRank) {
    keys.insert(key);
    return;
  }
  for (const JsonValue& inner : value.children()) {
    if (inner.as<std::nullptr_t>() == nullptr)
      collect_json_keys(inner, is_object ? concat(key, ".", inner.name) : key, keys, depth + 1);
  }
}

class JsonLinesDecoder final : public SampleDecoder {
 public:
  JsonLinesDecoder(const proto::Arguments& arguments, ScannedSamples& samples, Reporter& reporter)
      : missing_(arguments) {
    std::vector<Selection> selections = parse_selections(arguments);
    const bool are_chosen = !selections.empty();
    if (!are_chosen) selections = select_values(samples);
    for (const Selection& selection : selections) {
      columns_.push_back(
          {selection,
           {selection.from, selection.from, JsonField::declared_type(arguments, selection.field)}});
    }
    learn_types(samples);
    std::erase_if(columns_, [&](const Column& column) {
      if (column.json.type()) return false;
      if (are_chosen) refuse_untyped(column, samples);
      reporter.warn(concat("the key \"", column.selection.from, "\" of ", samples.origin(),
                           " is left out, because ", kUntyped));
      return true;
    });
    if (columns_.empty()) throw BadSpec(samples.origin() + " has no value that Stoker reads");
    for (Column& column : columns_) add_field(column, samples, reporter);
    const SourceInfo names{.fields = fields_, .classes = {}, .origin = samples.origin()};
    missing_.check_names(names);
    if (const auto dtypes = arguments["dtypes"].members()) {
      for (const auto& [field, dtype] : *dtypes) find_field(names, field, "dtypes");
    } else if (arguments.has("dtypes")) {
      arguments.refuse("dtypes", "a mapping from field names to types");
    }
  }

  void decode(const ShardSample& sample, SampleBytes& bytes, const std::vector<bool>& wanted,
              std::span<common::TensorView> values) override {
    parse(sample, bytes);
    for (std::size_t field = 0; field < columns_.size(); ++field) {
      if (!wanted[field]) continue;
      Column& column = columns_[field];
      const bool takes_default = column.default_value && !column.json.occurs_in(document_);
      values[field] = takes_default ? column.default_value.value().view() : column.json.read(document_);
    }
  }

  std::optional<std::string_view> label(const ShardSample& sample) override {
    if (sample.damaged()) return std::nullopt;
    return label_.assign("line ").append(sample.note);
  }

  [[nodiscard]] bool drops_samples() const override { return missing_.drops(); }

  bool is_complete(const ShardSample& sample, SampleBytes& bytes) override try {
    parse(sample, bytes);
    return std::ranges::all_of(columns_, [this](Column& column) { return column.json.occurs_in(document_); });
  } catch (const JsonError&) {
    return true;  // A bad sample must not be dropped silently.
  }

  [[nodiscard]] std::string completeness_key() const override {
    std::string key;
    for (const Column& column : columns_) key += column.selection.from + '\0';
    return key;
  }

 private:
  static constexpr std::string_view kUntyped =
      "it is not a number, a text, true or false, a list of texts or lists of numbers. If its first lists "
      "are "
      "all empty, give its type in dtypes";

  struct Column {
    Selection selection;
    JsonField json;
    std::uint64_t values = 0;  ///< How many of the lines that were looked at have it.
    std::optional<DefaultValue> default_value{};
  };

  void parse(const ShardSample& sample, SampleBytes& bytes) {
    document_.parse_object(bytes.read(sample, sample.offset, sample.size, line_), "it");
  }

  /// Parses one line after another for as long as `goes_on` says, and calls `visit` for each that is valid.
  void look_at_lines(ScannedSamples& samples, const std::function<bool(std::uint64_t id)>& goes_on,
                     const std::function<void()>& visit) {
    for (std::uint64_t id = 0; id < samples.count() && goes_on(id); ++id) {
      const ShardSample sample = samples.sample(id);
      if (sample.damaged()) continue;
      parse(sample, samples);
      visit();
    }
  }

  /// Selects every key. An object gives the values that it has in the first line where it occurs.
  std::vector<Selection> select_values(ScannedSamples& samples) {
    std::set<std::string, std::less<>> unseen;
    for (const Selection& each : select_all(samples)) unseen.insert(each.from);
    std::set<std::string> keys;
    look_at_lines(
        samples, [&](std::uint64_t) { return !unseen.empty(); },
        [&] {
          for (const JsonValue& member : document_.root().children()) {
            if (member.as<std::nullptr_t>() == nullptr && unseen.erase(std::string(member.name)) > 0)
              collect_json_keys(member, std::string(member.name), keys);
          }
        });
    std::vector<Selection> selections;
    for (const std::string& key : keys) {
      if (!key.empty()) selections.push_back({key, key});
    }
    return selections;
  }

  static SamplePart::Tally tally_of(const Column& column, const ScannedSamples& samples) {
    const std::optional<std::uint32_t> part = samples.find_part(column.selection.from);
    return part ? samples.parts()[*part].tally : SamplePart::Tally();
  }

  void learn_types(ScannedSamples& samples) {
    const auto goes_on = [&](std::uint64_t id) {
      return std::ranges::any_of(columns_, [&](const Column& column) {
        return id < kLinesForTypes ? column.values < kValuesForType
                                   : column.values == 0 && tally_of(column, samples).samples > 0;
      });
    };
    look_at_lines(samples, goes_on, [this] {
      for (Column& column : columns_) column.values += column.json.learn_from(document_) ? 1 : 0;
    });
    // The scan has seen all the lines' numbers.
    for (Column& column : columns_) {
      const std::uint64_t kinds = column.json.type() ? tally_of(column, samples).kinds : 0;
      if ((kinds & kJsonLargeIntegerKind) != 0) column.json.learn_type(JsonField::Type::large_integer);
      if ((kinds & kJsonRealKind) != 0) column.json.learn_type(JsonField::Type::real);
    }
  }

  [[noreturn]] static void refuse_untyped(const Column& column, const ScannedSamples& samples) {
    const std::string& key = column.selection.from;
    if (column.values > 0) {
      throw BadSpec(concat("fields: \"", key, "\" of ", samples.origin(), " cannot be read, because ",
                           kUntyped, ". If it holds objects, name a value inside them, as in \"", key,
                           ".name\""));
    }
    if (key.find('.') == std::string::npos && !samples.are_only_the_first())
      refuse_absent(column.selection, select_all(samples), samples);
    throw BadSpec(concat("fields: no early line of ", samples.origin(), " has a value for \"", key,
                         "\". Check its spelling; or, if only later lines have it, give its type in dtypes"));
  }

  void add_field(Column& column, const ScannedSamples& samples, Reporter& reporter) {
    fields_.push_back({column.selection.field, column.json.type().value()});
    column.default_value = missing_.default_for(fields_.back());
    if (column.values == 0) {
      reporter.warn(concat("no early line of ", samples.origin(), " has \"", column.selection.from,
                           "\": check its spelling"));
    } else if (const auto part = samples.find_part(column.selection.from);
               part && !column.default_value && !missing_.drops()) {
      samples.warn_if_missing(samples.parts()[*part], reporter);
    }
  }

  MissingOption missing_;
  std::vector<Column> columns_;
  JsonDocument document_;
  std::vector<char> line_;
  std::string label_;
};

constexpr ShardFormat kJsonLines{.kind = "jsonl",
                                 .version = 1,
                                 .read_size = std::size_t{1} << 20U,
                                 .is_compressed = is_compressed,
                                 .scan = scan_json_lines,
                                 .paths_option = "paths",
                                 .make_decoder = make_decoder<JsonLinesDecoder>};

}  // namespace

SourceDefinition define_jsonl() {
  return define_shards<kJsonLines>(
      {"jsonl",
       "Reads JSON Lines, with a field for each key.",
       {Parameter::paths_or_addresses("paths"), Parameter::structure("fields").optional(),
        Parameter::structure("missing").optional(), Parameter::structure("dtypes").optional()}});
}

}  // namespace stoker::daemon
