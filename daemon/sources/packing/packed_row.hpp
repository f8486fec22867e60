#pragma once

#include <optional>
#include <vector>

#include "daemon/sources/packing/document_reader.hpp"

namespace stoker::daemon {

/// One row of `pack`, while documents are added to it.
class PackedRow {
 public:
  /// `document_fields` is the number of fields that make a document.
  PackedRow(std::uint64_t length, std::optional<std::uint32_t> eos, std::size_t document_fields)
      : length_(length),
        eos_(eos),
        document_fields_(document_fields),
        values_(length * (document_fields > 1 ? 4 : 3)) {}

  [[nodiscard]] std::vector<proto::Field> fields() const;
  [[nodiscard]] std::uint64_t length() const { return length_; }
  [[nodiscard]] std::uint64_t room() const { return length_ - filled_; }
  [[nodiscard]] bool empty() const { return filled_ == 0; }
  /// Returns a good document's number of tokens, with the one that ends it.
  [[nodiscard]] std::uint64_t size_of(const TokenDocument& document) const {
    return document.tokens().size() + (eos_ ? 1 : 0);
  }

  void clear() { filled_ = segments_ = 0; }
  /// Adds as many of a document's tokens from `first` on as fit, as a new segment. Returns their number.
  std::uint64_t add(const TokenDocument& document, std::uint64_t first);
  /// Pads the row, and returns its fields. They stay valid until the next add(), which starts another row.
  std::span<const common::TensorView> finish();

 private:
  enum Field : std::uint8_t { tokens, position_ids, segment_ids, field_ids };

  std::int64_t* rest_of(Field field) { return values_.data() + field * length_ + filled_; }

  std::uint64_t length_;
  std::optional<std::uint32_t> eos_;
  std::size_t document_fields_;
  std::vector<std::int64_t> values_;  ///< It has each field in turn.
  std::uint64_t filled_ = 0;
  std::uint64_t segments_ = 0;
  std::vector<common::TensorView> views_;
};

}  // namespace stoker::daemon
