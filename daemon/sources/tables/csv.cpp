#include <malloc.h>

#include "common/random.hpp"
#include "daemon/sources/definition.hpp"
#include "daemon/sources/files/file_list.hpp"
#include "daemon/sources/folders/folder_classes.hpp"
#include "daemon/sources/rows.hpp"
#include "daemon/sources/tables/csv_parser.hpp"
#include "daemon/sources/tables/text.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::DType;
using proto::FieldKind;

class CsvSource final : public Source {
 public:
  CsvSource(const CsvOptions& options, const std::optional<ClassMap>& chosen, CachedFile cached,
            Reporter& reporter)
      : path_(options.path), mapping_(std::move(cached.mapping)) {
    PayloadReader payload(cached.payload);
    const auto summary = payload.get_last<CsvSummary>();
    row_bytes_ = sizeof(CsvRow) + summary.features * sizeof(float);
    rows_ = payload.take(summary.rows * row_bytes_).data();
    labels_.resize(summary.classes);
    while (info_.classes.size() < summary.classes) {
      info_.classes.emplace_back(payload.get_text());
      labels_.at(payload.get<std::uint64_t>()) = std::ssize(info_.classes) - 1;
    }
    while (!payload.done()) reporter.warn(proto::concat(path_, payload.get_text()));
    info_.count = summary.rows;
    info_.fields.push_back(
        {"features", {FieldKind::tensor, DType::float32, {static_cast<std::int64_t>(summary.features)}}});
    if (options.label)
      info_.fields.push_back(
          {"label", {FieldKind::tensor, summary.fractions > 0 ? DType::float32 : DType::int64, {}}});
    info_.fingerprint = summary.hash;
    info_.origin = origin_of({path_});
    if (chosen) relabel(*chosen);
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }

  std::string_view name(std::uint64_t id) override {
    return id < info_.count ? name_.format(path_, "line", row(id).line) : "";
  }

  void expect(std::uint64_t id) override { prefetch(rows_ + id * row_bytes_, row_bytes_); }

  void read(std::uint64_t id, std::span<common::TensorView> fields) override {
    STOKER_CHECK(id < info_.count && fields.size() == info_.fields.size());
    fields[0] = {DType::float32, info_.fields[0].type.shape,
                 data_of(rows_ + id * row_bytes_ + sizeof(CsvRow))};
    if (fields.size() == 1) return;
    const double label = row(id).label;
    if (std::isnan(label))
      throw common::BadSample("its label is missing: fill it in, or set on_error=\"skip\"");
    if (info_.fields[1].type.dtype == DType::float32) {
      fraction_ = static_cast<float>(label);
      fields[1] = {DType::float32, {}, data_of(&fraction_)};
    } else {
      whole_ =
          labels_.empty() ? static_cast<std::int64_t>(label) : labels_.at(static_cast<std::size_t>(label));
      fields[1] = {DType::int64, {}, data_of(&whole_)};
    }
  }

 private:
  void relabel(const ClassMap& chosen) {
    if (info_.classes.empty())
      throw proto::BadSpec("csv: classes needs a label column of text, which " + path_ + " lacks");
    Labelling labelling = label_by_choice(info_.classes, chosen, path_);
    for (std::int64_t& label : labels_) {
      label = labelling.labels[label];
      info_.fingerprint = common::derive(info_.fingerprint, label);
    }
    info_.classes = std::move(labelling.names);
  }

  [[nodiscard]] CsvRow row(std::uint64_t id) const {
    return PayloadReader({rows_ + id * row_bytes_, row_bytes_}).get<CsvRow>();
  }

  std::string path_;
  MappedFile mapping_;
  const char* rows_ = nullptr;
  std::size_t row_bytes_ = 0;
  std::vector<std::int64_t> labels_;  ///< The label of each class, in the order of first appearance.
  SourceInfo info_;
  RowName name_;
  std::int64_t whole_ = 0;
  float fraction_ = 0;
};

CsvColumn read_column(const proto::Document& value, const proto::Arguments& arguments,
                      std::string_view option, std::string_view expected) {
  if (const auto name = value.text()) return *name;
  const std::int64_t position = value.integer().value_or(-1);
  if (position < 0) arguments.refuse(option, expected);
  return static_cast<std::size_t>(position);
}

CsvOptions read_options(const proto::Arguments& arguments) {
  CsvOptions options;
  options.path = arguments.path("path");
  if (arguments.has("label"))
    options.label =
        read_column(arguments["label"], arguments, "label", "a column's name, or its position from 0");
  if (arguments.has("columns")) {
    constexpr std::string_view kExpected = "a list of names, or of positions from 0";
    for (const proto::Document& column :
         arguments["columns"].list().value_or(std::vector{arguments["columns"]})) {
      options.columns.push_back(read_column(column, arguments, "columns", kExpected));
    }
    if (options.columns.empty()) arguments.refuse("columns", kExpected);
  }
  if (arguments.has("delimiter")) {
    const std::string text = arguments.text("delimiter");
    if (text.size() != 1 || text[0] == '\0' || text.find_first_of("\"\r\n") == 0) {
      arguments.refuse("delimiter", "one ASCII character other than a quote or a line's end");
    }
    options.delimiter = text[0];
  }
  if (arguments.has("decimal")) {
    const std::string text = arguments.text("decimal");
    if (text != "." && text != ",") arguments.refuse("decimal", R"("." or ",")");
    options.decimal = text[0];
  }
  if (arguments.has("header_line")) options.header_line = arguments.integer("header_line");
  return options;
}

std::unique_ptr<Source> open_csv(const proto::Arguments& arguments, Reporter& reporter) {
  const CsvOptions options = read_options(arguments);
  const std::optional<ClassMap> classes = parse_classes(arguments);
  const std::string encoding = arguments.has("encoding") ? arguments.text("encoding") : "";
  std::string given;
  for (const char* option : {"label", "columns", "delimiter", "decimal", "encoding", "header_line"}) {
    if (arguments.has(option)) given.append(option).append(arguments[option].pack());
  }
  Cache cache(reporter);
  const Contents file = open_contents(options.path, cache, reporter);
  const auto open = [&](const LabelsAreText* text_labels) {
    const auto write = [&](PayloadWriter& writer) {
      parse_csv(open_text(file, options.path, encoding, cache, reporter).bytes, options, text_labels, writer,
                reporter);
      // Returns freed memory to the system, because every worker would otherwise inherit it.
      ::malloc_trim(0);
    };
    return std::make_unique<CsvSource>(
        options, classes, open_parsed(options.path, file, {"csv", 2, given, write}, cache), reporter);
  };
  try {
    return open(nullptr);
  } catch (const LabelsAreText& text_labels) {
    return open(&text_labels);
  }
}

}  // namespace

SourceDefinition define_csv() {
  return {.schema = {"csv",
                     "Reads the rows of a table in a CSV file.",
                     {Parameter::path("path"), Parameter::structure("label").optional(),
                      Parameter::structure("columns").optional(), Parameter::structure("classes").optional(),
                      Parameter::text("delimiter").optional(), Parameter::text("decimal").optional(),
                      Parameter::text("encoding").optional(),
                      Parameter::integer("header_line", 0, 1'000'000).optional()}},
          .open = open_csv};
}

}  // namespace stoker::daemon
