#include <algorithm>

#include "common/random.hpp"
#include "daemon/sources/definition.hpp"
#include "daemon/sources/files/file_list.hpp"
#include "daemon/sources/rows.hpp"
#include "daemon/sources/tables/csv_labels.hpp"
#include "daemon/sources/tables/csv_request.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;
using proto::DType;

std::vector<CsvTable> open_csv_tables(const CsvRequest& request, Reporter& reporter) {
  Cache cache(reporter);
  CsvOptions options = request.options;
  std::vector<CsvTable> tables;
  for (const std::string& path : request.paths) {
    if (!tables.empty()) reporter.progress("opening " + path);
    options.path = path;
    const CsvTable& table =
        tables.emplace_back(options, request.encoding, request.cache_key, cache, reporter);
    const CsvTable& first = tables.front();
    const bool named = !table.feature_names().empty() && !first.feature_names().empty();
    if (table.summary().features != first.summary().features ||
        (named && table.feature_names() != first.feature_names())) {
      throw BadSpec(concat("the columns of ", path, " differ from those of ", first.path(),
                           ", or are in another order: choose them by name, with columns or fields"));
    }
  }
  return tables;
}

/// Gives the rows of one or more files. Its fields are those of the option `fields`, then the features, and
/// then the label.
class CsvSource final : public Source {
 public:
  CsvSource(const CsvRequest& request, Reporter& reporter)
      : tables_(open_csv_tables(request, reporter)),
        cells_(request.fields.size()),
        features_(tables_[0].summary().features),
        requires_features_(request.missing.requires_all()) {
    for (const CsvTable& table : tables_)
      first_ids_.push_back(std::exchange(info_.count, info_.count + table.summary().rows));
    for (const CsvFieldRequest& field : request.fields) {
      fields_.emplace_back(field, tables_, fields_.size(), request.missing, reporter);
      info_.fields.push_back(fields_.back().field());
    }
    if (!features_.empty()) {
      info_.fields.push_back(
          {"features", {proto::FieldKind::tensor, DType::float32, {std::ssize(features_)}}});
      default_features_ = request.missing.default_for(info_.fields.back());
    }
    if (request.options.label) {
      labels_.emplace(tables_, request.classes, request.missing, reporter);
      info_.fields.push_back(labels_->field());
      info_.classes = labels_->labelling().names;
    }
    if (request.classes && info_.classes.empty())
      throw BadSpec("csv: classes needs a label column of text, which " + tables_[0].path() + " lacks");
    info_.origin = origin_of(request.paths);
    info_.fingerprint = fingerprint(request.classes.has_value());
    request.missing.check_names(info_);
    all_fields_.assign(info_.fields.size(), true);
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }

  std::string_view name(std::uint64_t id) override {
    if (id >= info_.count) return {};
    const Row row = find_row(id);
    return name_.format(tables_[row.table].path(), "line", row.start().line);
  }

  [[nodiscard]] std::optional<std::int64_t> label_of(const std::string& class_name) const override {
    const bool chosen = labels_ && labels_->labelling().chosen.contains(class_name);
    return chosen ? labels_->labelling().chosen.at(class_name) : Source::label_of(class_name);
  }

  void expect(std::uint64_t id) override { prefetch(find_row(id).bytes.data(), tables_[0].fixed_bytes()); }

  void read(std::uint64_t id, std::span<common::TensorView> fields) override {
    read_fields(id, all_fields_, fields);
  }

  void read_fields(std::uint64_t id, const std::vector<bool>& wanted,
                   std::span<common::TensorView> fields) override {
    STOKER_CHECK(id < info_.count && fields.size() == info_.fields.size());
    const Row row = find_row(id);
    if (!cells_.empty()) tables_[row.table].split_cells(row.bytes, cells_);
    std::size_t field = 0;
    for (; field < fields_.size(); ++field) {
      if (wanted[field]) fields[field] = fields_[field].read(cells_[field]);
    }
    if (!features_.empty() && wanted[field])
      fields[field] = {DType::float32, info_.fields[field].type.shape, data_of(read_features(row))};
    if (labels_ && wanted[fields.size() - 1]) fields.back() = labels_->read(row.table, row.start().label);
  }

  /// Returns whether the row has a value for every field and every feature.
  bool is_complete(std::uint64_t id) {
    const Row row = find_row(id);
    tables_[row.table].split_cells(row.bytes, cells_);
    for (std::size_t field = 0; field < fields_.size(); ++field) {
      if (fields_[field].lacks_value(cells_[field])) return false;
    }
    return !std::isnan(row.start().label) && first_missing_feature(row) == features_.size();
  }

 private:
  struct Row {
    std::size_t table;
    std::string_view bytes;

    [[nodiscard]] CsvRow start() const { return value_at<CsvRow>(bytes); }
    [[nodiscard]] const float* features() const {
      return reinterpret_cast<const float*>(bytes.data() + sizeof(CsvRow));
    }
  };

  [[nodiscard]] Row find_row(std::uint64_t id) const {
    const std::size_t table = range_holding(first_ids_, id);
    return {table, tables_[table].row(id - first_ids_[table])};
  }

  /// Returns the number of features if none is missing.
  [[nodiscard]] std::size_t first_missing_feature(const Row& row) const {
    const std::span stored(row.features(), features_.size());
    return std::ranges::find_if(stored, [](float value) { return std::isnan(value); }) - stored.begin();
  }

  const float* read_features(const Row& row) {
    const float* stored = row.features();
    if (!requires_features_ && !default_features_) return stored;
    const std::size_t first_missing = first_missing_feature(row);
    if (first_missing == features_.size()) return stored;
    if (!default_features_) {
      throw common::BadSample(
          concat("its feature at position ", first_missing, " is missing: fill it in, or ", kMissingRemedy));
    }
    const auto* defaults = reinterpret_cast<const float*>(default_features_->view().data);
    for (std::size_t i = 0; i < features_.size(); ++i)
      features_[i] = std::isnan(stored[i]) ? defaults[i] : stored[i];
    return features_.data();
  }

  /// Saved states hold the result, so for one file it must stay that file's hash, with any chosen labels.
  [[nodiscard]] std::uint64_t fingerprint(bool labels_are_chosen) const {
    std::uint64_t value = 0;
    for (std::size_t table = 0; table < tables_.size(); ++table) {
      const std::uint64_t rows = tables_[table].summary().hash;
      value = table == 0 ? rows : common::derive(value, rows);
      if (!labels_are_chosen || !labels_) continue;
      for (const std::int64_t label : labels_->labels_in(table)) value = common::derive(value, label);
    }
    return value;
  }

  std::vector<CsvTable> tables_;
  std::vector<std::uint64_t> first_ids_;  ///< The id of each file's first row.
  std::vector<CsvField> fields_;
  std::vector<std::string_view> cells_;
  std::vector<float> features_;  ///< The features of the current row, if some of them are defaults.
  bool requires_features_;
  std::optional<DefaultValue> default_features_;
  std::optional<CsvLabels> labels_;
  std::vector<bool> all_fields_;
  SourceInfo info_;
  RowName name_;
};

std::unique_ptr<Source> open_csv(const proto::Arguments& arguments, Reporter& reporter) {
  const CsvRequest request(arguments);
  auto source = std::make_unique<CsvSource>(request, reporter);
  if (!request.missing.drops()) return source;
  const auto is_complete = std::bind_front(&CsvSource::is_complete, source.get());
  return drop_incomplete(std::move(source), is_complete, reporter);
}

}  // namespace

SourceDefinition define_csv() {
  return {.schema = {"csv",
                     "Reads the rows of a table in one or more CSV files.",
                     {Parameter::paths("paths").optional(), Parameter::structure("label").optional(),
                      Parameter::structure("columns").optional(), Parameter::structure("fields").optional(),
                      Parameter::structure("dtypes").optional(), Parameter::structure("missing").optional(),
                      Parameter::structure("classes").optional(), Parameter::text("delimiter").optional(),
                      Parameter::text("decimal").optional(), Parameter::text("encoding").optional(),
                      Parameter::integer("header_line", 0, 1'000'000).optional(),
                      Parameter::path("path").optional()}},
          .open = open_csv};
}

}  // namespace stoker::daemon
