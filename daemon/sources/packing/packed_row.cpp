#include "daemon/sources/packing/packed_row.hpp"

#include <algorithm>
#include <numeric>

#include "daemon/sources/rows.hpp"

namespace stoker::daemon {

std::vector<proto::Field> PackedRow::fields() const {
  const proto::FieldType type{
      proto::FieldKind::tensor, proto::DType::int64, {static_cast<std::int64_t>(length_)}, true};
  std::vector<proto::Field> all{{"tokens", type}, {"position_ids", type}, {"segment_ids", type}};
  if (document_fields_ > 1) all.push_back({"field_ids", type});
  return all;
}

std::uint64_t PackedRow::add(const TokenDocument& document, std::uint64_t first) {
  const std::uint64_t count = std::min(size_of(document) - first, room());
  const std::span<const std::uint32_t> rest = document.tokens().subspan(first);
  std::copy_n(rest.begin(), std::min<std::uint64_t>(count, rest.size()), rest_of(tokens));
  if (count > rest.size()) rest_of(tokens)[count - 1] = eos_.value();
  std::iota(rest_of(position_ids), rest_of(position_ids) + count, std::int64_t{0});
  std::fill_n(rest_of(segment_ids), count, ++segments_);
  // Each of the document's fields numbers all tokens from its own start on, so the last has the eos token.
  for (std::uint64_t field = 0, start = 0; document_fields_ > 1 && field < document_fields_;
       start += document.tokens_of(field++).size()) {
    std::fill(rest_of(field_ids) + (std::clamp(start, first, first + count) - first),
              rest_of(field_ids) + count, field + 1);
  }
  filled_ += count;
  return count;
}

std::span<const common::TensorView> PackedRow::finish() {
  views_.clear();
  for (std::size_t field = 0; field < values_.size() / length_; ++field) {
    std::fill_n(rest_of(static_cast<Field>(field)), room(), field == tokens ? eos_.value_or(0) : 0);
    views_.push_back({proto::DType::int64,
                      {static_cast<std::int64_t>(length_)},
                      data_of(values_.data() + field * length_)});
  }
  clear();
  return views_;
}

}  // namespace stoker::daemon
