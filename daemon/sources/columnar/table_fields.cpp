#include "daemon/sources/columnar/table_fields.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/errors.hpp"
#include "daemon/sources/files/file_list.hpp"
#include "daemon/sources/shards/sample_decoder.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;
using proto::Document;

proto::FieldType type_of_column(const Document& column) {
  const std::string dtype = column["dtype"].text().value();
  const proto::Shape shape(column["shape"].json().get<std::vector<std::int64_t>>());
  if (dtype == "text" || dtype == "bytes") {
    if (shape.rank() > 0) return proto::FieldType::of_bytes_list();
    return dtype == "text" ? proto::FieldType::of_text() : proto::FieldType::of_bytes();
  }
  const auto* name = std::ranges::find(proto::kDTypeNames, dtype);
  STOKER_CHECK(name != proto::kDTypeNames.end());
  return {shape.known() ? proto::FieldKind::tensor : proto::FieldKind::ragged,
          static_cast<proto::DType>(name - proto::kDTypeNames.begin()), shape};
}

std::string name_of_column(const Document& column) { return column["name"].text().value(); }

/// Returns the names of the columns that can be read and start with `prefix`, as in "a, b or c".
std::string offer_columns(const std::vector<Document>& columns, const std::string& prefix) {
  std::vector<std::string> names;
  for (const Document& column : columns) {
    if (!column["dtype"].is_null() && name_of_column(column).starts_with(prefix))
      names.push_back(name_of_column(column));
  }
  return proto::alternatives(std::vector<std::string_view>(names.begin(), names.end()));
}

std::string describe_unreadable(const Document& column, const std::string& shown) {
  return concat("the column \"", name_of_column(column), "\" of ", shown, " has ",
                column["signature"].text().value(), ", which Stoker does not read");
}

}  // namespace

FirstTable::FirstTable(TableReader& reader, const std::vector<std::string>& paths) {
  for (;; ++number) {
    file = reader.open(paths[number]);
    const Document reply = reader.ask(file, Document(nlohmann::json{{"ask", "list"}}));
    columns = reply["columns"].list().value();
    if (reply["is_empty"].boolean() != true) return;
    if (number + 1 == paths.size()) throw BadSpec("there is no row in " + origin_of(paths));
  }
}

TableFields::TableFields(const proto::Arguments& arguments, const FirstTable& table, Reporter& reporter) {
  const std::vector<Selection> selections = parse_selections(arguments);
  const MissingOption missing(arguments);
  const TableFile& first = table.file;
  const std::vector<Document>& columns = table.columns;
  for (const auto& [field, from] : selections) {
    const auto found = std::ranges::find(columns, from, name_of_column);
    if (found == columns.end())
      throw BadSpec(concat("fields: ", first.shown, " has no column \"", from, "\"; name ",
                           offer_columns(columns, "")));
    if ((*found)["dtype"].is_null()) {
      const std::string members = offer_columns(columns, from + ".");
      throw BadSpec(concat(
          "fields: ", describe_unreadable(*found, first.shown), ": ",
          members.empty() ? "cast it to numbers, text or bytes, or to lists of those" : "name " + members));
    }
    add(field, *found);
  }
  if (selections.empty()) {
    expected_names_.emplace();
    for (const Document& column : columns) {
      expected_names_->push_back(name_of_column(column));
      if (column["is_default"].boolean() != true) continue;
      column["dtype"].is_null() ? reporter.warn(describe_unreadable(column, first.shown) +
                                                ", so it is left out: choose with fields what to read")
                                : add(name_of_column(column), column);
    }
    if (fields_.empty()) throw BadSpec(first.shown + " has no column that Stoker reads");
  }
  missing.check_names({.fields = fields_, .classes = {}, .origin = first.shown});
  for (std::size_t field = 0; field < fields_.size(); ++field)
    columns_[field].default_value = missing.default_for(fields_[field]);
  drops_rows_ = missing.drops();
  all_.assign(fields_.size(), true);
}

void TableFields::add(const std::string& field, const Document& column) {
  fields_.push_back({field, type_of_column(column)});
  columns_.push_back({name_of_column(column), column["signature"].text().value()});
  if (field == "label") column.json().at("classes").get_to(classes_);
}

Document TableFields::columns(const std::vector<bool>& wanted) const {
  nlohmann::json list = nlohmann::json::array();
  for (std::size_t field = 0; field < columns_.size(); ++field) {
    if (wanted[field])
      list.push_back(nlohmann::json::array({columns_[field].name, columns_[field].signature}));
  }
  return Document(std::move(list));
}

void TableFields::check_file(const Document& described, const std::string& shown, Reporter& reporter) {
  for (const std::size_t field : described.json().at("absent")) {
    if (drops_rows_ || columns_.at(field).default_value) continue;
    throw BadSpec(concat(shown, " has no values in the column \"", columns_[field].name,
                         "\": choose with fields what to read, or ", kMissingRemedy));
  }
  for (const std::string name : described.json().at("names")) {
    if (!expected_names_ || std::ranges::count(*expected_names_, name) > 0) continue;
    reporter.warn(
        concat(shown, " has the column \"", name, "\", which the first file lacks, so it is not read"));
    expected_names_.reset();
  }
}

void TableFields::read(const TablePiece& piece, std::uint64_t row, const std::vector<bool>& stored,
                       const std::vector<bool>& wanted, std::span<common::TensorView> values) {
  for (std::size_t field = 0, position = 0; field < columns_.size(); position += stored[field++] ? 1 : 0) {
    if (!wanted[field]) continue;
    Column& column = columns_[field];
    if (const auto value = piece.read(position, row, fields_[field], column.scratch)) {
      values[field] = *value;
    } else if (column.default_value) {
      values[field] = column.default_value->view();
    } else {
      throw common::BadSample(concat("it has a null in the column \"", column.name, "\": ", kMissingRemedy));
    }
  }
}

bool TableFields::is_complete(const TablePiece& piece, std::uint64_t row) try {
  for (std::size_t field = 0; field < columns_.size(); ++field) {
    if (!piece.read(field, row, fields_[field], columns_[field].scratch)) return false;
  }
  return true;
} catch (const common::BadSample&) {
  return true;  // A bad sample must not be dropped silently.
}

}  // namespace stoker::daemon
