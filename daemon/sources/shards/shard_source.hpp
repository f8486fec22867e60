#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/sources/shards/shard_index.hpp"
#include "daemon/sources/source.hpp"
#include "proto/arguments.hpp"

namespace stoker::daemon {

/// One entry of the option `fields`.
struct Selection {
  std::string field;
  std::string from;
};

/// Reads `fields`: a list of names, or a mapping from new names to those. Empty if it is left out.
std::vector<Selection> parse_selections(const proto::Arguments& arguments);

/// What the sources of shards have in common.
class ShardSource : public Source {
 public:
  [[nodiscard]] const SourceInfo& info() const override { return info_; }
  std::string_view name(std::uint64_t id) override;
  void read_ahead(std::uint64_t id) override;
  void start_reading_ahead() override { shards_.start_reading_ahead(); }

 protected:
  /// Throws BadSpec, also where no sample is sound. It warns where some are damaged.
  ShardSource(const ShardFormat& format, const std::vector<std::string>& paths, Reporter& reporter);

  /// What the part's field is called, unless the user renames it.
  [[nodiscard]] virtual std::string field_name(const Part& part) const { return part.name; }
  /// Each part under its field's name, in the order of those.
  [[nodiscard]] std::vector<Selection> select_all() const;
  [[nodiscard]] std::optional<std::uint32_t> find_part(std::string_view name) const;
  /// Throws BadSpec for a selection that no sample has.
  [[noreturn]] void refuse_absent(const Selection& selection) const;
  /// Warns that samples without the part will be bad ones, if there are such.
  void warn_if_lacked(const Part& part, Reporter& reporter) const;

  /// The bytes that the sample's entry covers, which last until the next call. Throws BadSample.
  std::span<char> read_record(std::uint64_t id);
  /// The first `size` bytes of a buffer that only grows.
  std::span<char> room(std::size_t size);

  SourceInfo info_;
  Shards shards_;
  ShardIndex index_;
  std::string name_;

 private:
  std::vector<char> buffer_;
};

inline common::TensorView view_of_bytes(std::string_view bytes) {
  return {proto::DType::uint8, {std::ssize(bytes)}, reinterpret_cast<const std::byte*>(bytes.data())};
}

/// For lists of numbers: a scalar if each has one value, a vector if all have one length, and else ragged.
proto::FieldType type_of_numbers(proto::DType dtype, const Part::Tally& tally);

/// `count` values as a sample of that type, of which a ragged one varies only in its first dimension. Throws
/// BadSample if the type has another number.
common::TensorView view_of_numbers(const proto::Field& field, const void* values, std::size_t count);

}  // namespace stoker::daemon
