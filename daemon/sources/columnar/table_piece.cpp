#include "daemon/sources/columnar/table_piece.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/errors.hpp"
#include "daemon/sources/rows.hpp"
#include "proto/bytes_list.hpp"

namespace stoker::daemon {

TablePiece::TablePiece(const proto::Document& layout, std::string_view bytes)
    : rows_(layout.json().at("rows")) {
  const auto address = [&](std::int64_t offset) {
    return offset < 0 ? nullptr : bytes.substr(offset).data();
  };
  for (const nlohmann::json& given : layout.json().at("columns")) {
    Column& column = columns_.emplace_back(Column{bytes.substr(given.at(0))});
    for (const nlohmann::json& level : given.at(1)) {
      column.levels.push_back(
          {address(level.at(0)), reinterpret_cast<const std::uint64_t*>(address(level.at(1))), level.at(2)});
    }
  }
}

std::optional<common::TensorView> TablePiece::read(std::size_t column, std::uint64_t row,
                                                   const proto::Field& field, std::string& scratch) const {
  const auto& [values, levels] = columns_[column];
  if (levels.empty()) return std::nullopt;
  const proto::FieldKind kind = field.type.kind;
  common::TensorView value{field.type.dtype.value(), field.type.shape};
  std::uint64_t begin = row;
  std::uint64_t end = row + 1;
  for (std::size_t depth = 0; depth < levels.size(); ++depth) {
    const Level& level = levels[depth];
    if (level.nulls != nullptr && std::find(level.nulls + begin, level.nulls + end, 1) != level.nulls + end)
      return std::nullopt;
    const bool is_last = depth + 1 == levels.size();
    if (kind == proto::FieldKind::bytes_list && is_last) {
      scratch.clear();
      for (std::uint64_t item = begin; item < end; ++item) {
        const std::uint64_t start = level.start_of(item);
        proto::append_to_bytes_list(values.substr(start, level.start_of(item + 1) - start), scratch);
      }
      return view_of_bytes(scratch);
    }
    if (level.offsets != nullptr) {
      const std::uint64_t size = begin < end ? level.offsets[begin + 1] - level.offsets[begin] : 0;
      for (std::uint64_t item = begin + 1; item < end; ++item) {
        if (level.offsets[item + 1] - level.offsets[item] != size)
          throw common::BadSample("its \"" + field.name +
                                  "\" has lists of different lengths, which make no array");
      }
      value.shape[depth] = static_cast<std::int64_t>(size);
    }
    begin = level.start_of(begin);
    end = level.start_of(end);
  }
  STOKER_CHECK(begin <= end && end <= values.size() && end - begin == value.shape.bytes(value.dtype));
  value.data = data_of(values.data() + begin);
  return value;
}

std::uint64_t TablePiece::bytes_in(std::size_t column, std::uint64_t row) const {
  std::uint64_t end = row + 1;
  for (const Level& level : columns_[column].levels) {
    // A null counts as empty, because the room that it takes differs between writers and between decoders.
    if (level.nulls != nullptr && row < end && level.nulls[row] != 0) return 0;
    row = level.start_of(row);
    end = level.start_of(end);
  }
  return end - row;
}

}  // namespace stoker::daemon
