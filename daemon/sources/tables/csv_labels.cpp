#include "daemon/sources/tables/csv_labels.hpp"

#include <algorithm>
#include <numeric>

#include "daemon/sources/rows.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

using proto::BadSpec;
using proto::concat;
using proto::DType;

CsvLabels::CsvLabels(std::span<const CsvTable> tables, const std::optional<ClassMap>& chosen,
                     const MissingOption& missing, Reporter& reporter)
    : labels_(tables.size()) {
  const auto with_text =
      std::ranges::find_if(tables, [](const CsvTable& each) { return !each.classes().empty(); });
  const bool fractions =
      std::ranges::any_of(tables, [](const CsvTable& each) { return each.summary().fractions > 0; });
  const proto::Document given = missing["label"];
  for (const CsvTable& table : tables) {
    const LineTally& unlabelled = table.summary().unlabelled;
    if (with_text != tables.end() && table.classes().empty() && unlabelled.count < table.summary().rows) {
      throw BadSpec(concat("the labels of ", with_text->path(), " are text, but those of ", table.path(),
                           " are numbers: are they parts of one table?"));
    }
    if (fractions && !table.float_label_warning().empty())
      reporter.warn(concat(table.path(), table.float_label_warning()));
    if (unlabelled.count > 0 && !missing.drops() && given.is_null())
      reporter.warn(concat(table.path(), ": rows with no label are bad samples: ", unlabelled.text()));
  }
  if (fractions) field_.type.dtype = DType::float32;
  if (with_text != tables.end()) default_class_ = merge_classes(tables, chosen, given.text());
  if (!default_class_) default_number_ = missing.default_for(field_);
}

std::optional<std::int64_t> CsvLabels::merge_classes(std::span<const CsvTable> tables,
                                                     const std::optional<ClassMap>& chosen,
                                                     const std::optional<std::string>& extra) {
  std::vector<std::string> names;
  for (const CsvTable& table : tables) {
    for (const CsvTable::Class& each : table.classes()) names.emplace_back(each.name);
  }
  if (extra) names.push_back(*extra);
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  if (chosen) {
    labelling_ =
        label_by_choice(names, *chosen, tables[0].path() + (tables.size() > 1 ? ", or a later file," : ""));
  } else {
    labelling_ = {names, std::vector<std::int64_t>(names.size())};
    std::iota(labelling_.labels.begin(), labelling_.labels.end(), 0);
  }
  const auto label_of = [&](std::string_view name) {
    return labelling_.labels[std::lower_bound(names.begin(), names.end(), name) - names.begin()];
  };
  for (std::size_t table = 0; table < tables.size(); ++table) {
    labels_[table].resize(tables[table].classes().size());
    for (const auto& [name, index] : tables[table].classes()) labels_[table].at(index) = label_of(name);
  }
  return extra ? std::optional(label_of(*extra)) : std::nullopt;
}

common::TensorView CsvLabels::read(std::size_t table, double label) {
  if (std::isnan(label)) {
    if (default_class_) return {DType::int64, {}, data_of(&*default_class_)};
    if (default_number_) return default_number_->view();
    throw common::BadSample("its label is missing: fill it in, or set on_error=\"skip\"");
  }
  if (field_.type.dtype == DType::float32) {
    fraction_ = static_cast<float>(label);
    return {DType::float32, {}, data_of(&fraction_)};
  }
  const std::vector<std::int64_t>& classes = labels_[table];
  whole_ = classes.empty() ? static_cast<std::int64_t>(label) : classes.at(static_cast<std::size_t>(label));
  return {DType::int64, {}, data_of(&whole_)};
}

}  // namespace stoker::daemon
