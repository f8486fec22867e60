#include "daemon/sources/tables/csv_table.hpp"

#include "daemon/sources/tables/text.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

CachedFile open_csv_payload(const CsvOptions& options, const std::string& encoding,
                            const std::string& cache_key, Cache& cache, Reporter& reporter) {
  const Contents file = open_contents(options.path, cache, reporter);
  const auto open = [&](const LabelsAreText* text_labels) {
    const auto write = [&](PayloadWriter& writer) {
      parse_csv(open_text(file, options.path, encoding, cache, reporter).bytes, options, text_labels, writer,
                reporter);
    };
    return open_parsed(options.path, file, {"csv", kCsvVersion, cache_key, write}, cache);
  };
  try {
    return open(nullptr);
  } catch (const LabelsAreText& text_labels) {
    return open(&text_labels);
  }
}

}  // namespace

CsvTable::CsvTable(const CsvOptions& options, const std::string& encoding, const std::string& cache_key,
                   Cache& cache, Reporter& reporter)
    : path_(options.path), cached_(open_csv_payload(options, encoding, cache_key, cache, reporter)) {
  PayloadReader payload(cached_.payload);
  summary_ = payload.get_last<CsvSummary>();
  rows_ = payload.take(summary_.rows_bytes);
  while (classes_.size() < summary_.classes)
    classes_.push_back({payload.get_text(), payload.get<std::uint64_t>()});
  if (!options.fields.empty()) offsets_ = payload.take(summary_.rows * sizeof(std::uint64_t));
  while (columns_.size() < options.fields.size())
    columns_.push_back({payload.get<CellTally>(), payload.get_text()});
  feature_names_ = payload.get_text();
  float_label_warning_ = payload.get_text();
  while (!payload.done()) reporter.warn(proto::concat(path_, payload.get_text()));
}

void CsvTable::split_cells(std::string_view row, std::span<std::string_view> cells) const {
  PayloadReader reader(row.substr(fixed_bytes()));
  for (std::string_view& cell : cells) cell = reader.take(reader.get<std::uint32_t>());
}

}  // namespace stoker::daemon
