#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/sources/missing.hpp"
#include "daemon/sources/shards/shard_index.hpp"
#include "daemon/sources/source.hpp"
#include "proto/arguments.hpp"

namespace stoker::daemon {

/// One entry of the option `fields`.
struct Selection {
  std::string field;
  std::string from;
};

/// Reads the option `fields`, which is a list of names or a mapping from new names to stored ones. The result
/// is empty if it is not given.
std::vector<Selection> parse_selections(const proto::Arguments& arguments);

/// The base of the sources that read shards.
class ShardSource : public Source {
 public:
  [[nodiscard]] const SourceInfo& info() const override { return info_; }
  std::string_view name(std::uint64_t id) override;
  void read_ahead(std::uint64_t id) override;
  void start_reading_ahead() override { shards_.start_reading_ahead(); }
  void begin_scan(Reporter& reporter) override { shards_.begin_scan(reporter); }
  void end_scan() override { shards_.end_opening(); }

 protected:
  /// Throws BadSpec, also if all samples are damaged. It warns if some are.
  ShardSource(const ShardFormat& format, const std::vector<std::string>& paths, Reporter& reporter);

  /// Returns the default name of the part's field.
  [[nodiscard]] virtual std::string field_name(const SamplePart& part) const { return part.name; }
  /// Selects every part under its default name, sorted by name.
  [[nodiscard]] std::vector<Selection> select_all() const;
  [[nodiscard]] std::optional<std::uint32_t> find_part(std::string_view name) const;
  /// Throws BadSpec for a selection that no sample has.
  [[noreturn]] void refuse_absent(const Selection& selection) const;
  /// Returns whether some sample that is not damaged lacks the part.
  [[nodiscard]] bool some_lack(const SamplePart& part) const;
  /// If some samples lack the part, warns that they will be bad samples.
  void warn_if_missing(const SamplePart& part, Reporter& reporter) const;

  /// Reads the bytes that the sample's entry covers. They stay valid until the next call. Throws BadSample.
  std::span<char> read_record(std::uint64_t id);
  /// Returns the first `size` bytes of a buffer that only grows.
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

/// Returns the field type for lists of numbers. It is a scalar if each list has one value, a vector if all
/// have the same length, and otherwise ragged.
proto::FieldType type_of_numbers(proto::DType dtype, const SamplePart::Tally& tally);

/// Returns a view of `count` values as a sample of the field. A ragged field may vary only in its first
/// dimension. Throws BadSample if `count` does not fit the field's shape.
common::TensorView view_of_numbers(const proto::Field& field, const void* values, std::size_t count);

}  // namespace stoker::daemon
