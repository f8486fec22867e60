#include "daemon/sources/tables/csv_request.hpp"

#include <algorithm>
#include <set>

#include "daemon/sources/files/file_list.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;

CsvColumn read_column(const proto::Document& value, const proto::Arguments& arguments,
                      std::string_view option, std::string_view expected) {
  if (const auto name = value.text()) return *name;
  const std::int64_t position = value.integer().value_or(-1);
  if (position < 0) arguments.refuse(option, expected);
  return static_cast<std::size_t>(position);
}

CsvOptions read_options(const proto::Arguments& arguments) {
  CsvOptions options;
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

std::vector<std::string> read_csv_paths(const proto::Arguments& arguments) {
  if (!arguments.has("path")) return list_files(arguments, "paths");
  if (arguments.has("paths")) throw BadSpec("csv: give paths or path, but not both");
  return {arguments.path("path")};
}

/// Adds the option `fields` to the request, whose label and features must have been read.
void read_csv_fields(const proto::Arguments& arguments, CsvRequest& request) {
  constexpr std::string_view kExpected =
      "a list of different names, or a mapping from new names to names or positions";
  const proto::Document given = arguments["fields"];
  auto entries = given.members().value_or(std::vector<std::pair<std::string, proto::Document>>());
  if (!given.members()) {
    for (const proto::Document& item : given.list().value_or(std::vector{given}))
      entries.emplace_back(item.text().value_or(""), item);
  }
  if (entries.empty()) arguments.refuse("fields", kExpected);
  CsvOptions& options = request.options;
  std::set<std::string_view> names;
  for (const auto& [name, from] : entries) {
    if (name.empty() || !names.insert(name).second) arguments.refuse("fields", kExpected);
    const CsvColumn column = read_column(from, arguments, "fields", kExpected);
    if (name == "label" && column == options.label) continue;
    if ((name == "label" && options.label) || (name == "features" && !options.columns.empty())) {
      throw BadSpec(concat("csv: the option ", name == "label" ? "label" : "columns", " makes the field \"",
                           name, "\", so fields cannot: give that column another name with a mapping"));
    }
    options.fields.push_back(column);
    request.fields.push_back({name});
  }
}

void read_csv_dtypes(const proto::Arguments& arguments, std::vector<CsvFieldRequest>& fields) {
  constexpr std::string_view kExpected = R"(a mapping from names in fields to "int64", "float64" or "str")";
  const auto members = arguments["dtypes"].members();
  if (!members) arguments.refuse("dtypes", kExpected);
  for (const auto& [name, dtype] : *members) {
    const auto field = std::ranges::find(fields, name, &CsvFieldRequest::name);
    if (field == fields.end()) arguments.refuse("dtypes", kExpected);
    if (dtype.text() == "str") field->type = proto::FieldType::of_text();
    if (dtype.text() == "int64") field->type = {proto::FieldKind::tensor, proto::DType::int64, {}};
    if (dtype.text() == "float64") field->type = {proto::FieldKind::tensor, proto::DType::float64, {}};
    if (!field->type) arguments.refuse("dtypes", kExpected);
  }
}

}  // namespace

CsvRequest::CsvRequest(const proto::Arguments& arguments)
    : paths(read_csv_paths(arguments)),
      options(read_options(arguments)),
      encoding(arguments.has("encoding") ? arguments.text("encoding") : ""),
      classes(parse_classes(arguments)),
      missing(arguments) {
  options.takes_all_columns = !arguments.has("columns") && !arguments.has("fields");
  if (arguments.has("fields")) read_csv_fields(arguments, *this);
  if (arguments.has("dtypes")) read_csv_dtypes(arguments, fields);
  for (const char* option :
       {"label", "columns", "fields", "delimiter", "decimal", "encoding", "header_line"}) {
    if (arguments.has(option)) cache_key.append(option).append(arguments[option].pack());
  }
}

}  // namespace stoker::daemon
