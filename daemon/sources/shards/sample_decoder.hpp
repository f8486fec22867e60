#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/tensor.hpp"
#include "daemon/sources/shards/shard_format.hpp"
#include "proto/field.hpp"

namespace stoker::daemon {

/// Gives a decoder the bytes of a sample.
class SampleBytes {
 public:
  virtual ~SampleBytes() = default;

  /// Returns a range of the shard that lies within the sample. If the bytes have to be copied, they go into
  /// `buffer`, which only grows. Throws BadSample, FileChanged or RemoteError.
  virtual std::string_view read(const ShardSample& sample, std::uint64_t offset, std::size_t size,
                                std::vector<char>& buffer) = 0;
};

/// The samples from which a decoder chooses its fields: all of a dataset's, or the first ones of a stream.
class ScannedSamples : public SampleBytes {
 public:
  /// Returns what a message calls these samples, as in "no sample of ...".
  [[nodiscard]] virtual const std::string& origin() const = 0;
  /// Returns whether there are more samples than these, which may have other parts.
  [[nodiscard]] virtual bool are_only_the_first() const { return false; }
  [[nodiscard]] virtual std::uint64_t count() const = 0;
  [[nodiscard]] virtual std::uint64_t damaged() const = 0;
  [[nodiscard]] virtual ShardSample sample(std::uint64_t id) = 0;
  /// Returns the parts in the order of their numbers.
  [[nodiscard]] virtual const std::vector<SamplePart>& parts() const = 0;
  /// Returns the number of a part that is to be read, unless it is certain that no sample has it. This may
  /// add a part, whose tally is then empty.
  virtual std::optional<std::uint32_t> expect_part(std::string_view name) { return find_part(name); }

  [[nodiscard]] std::optional<std::uint32_t> find_part(std::string_view name) const;
  /// Returns whether some sample that is not damaged lacks the part.
  [[nodiscard]] bool some_lack(const SamplePart& part) const {
    return part.tally.samples < count() - damaged();
  }
  /// If some samples lack the part, warns that they will be bad samples.
  void warn_if_missing(const SamplePart& part, Reporter& reporter) const;
};

/// Turns the samples of one format into fields. Only one thread at a time may use it.
class SampleDecoder {
 public:
  using VisitRange = std::function<void(std::uint64_t offset, std::uint64_t size)>;

  virtual ~SampleDecoder() = default;

  [[nodiscard]] const std::vector<proto::Field>& fields() const { return fields_; }
  /// Points `values` at the fields of a sample that is not damaged. It need only set the `wanted` ones. They
  /// stay valid until the next call, and for as long as the sample's bytes do. Throws what `bytes` throws,
  /// or BadSample.
  virtual void decode(const ShardSample& sample, SampleBytes& bytes, const std::vector<bool>& wanted,
                      std::span<common::TensorView> values) = 0;
  /// Calls `visit` for each range of the shard that decode() reads.
  virtual void for_each_range(const ShardSample& sample, const VisitRange& visit) const {
    visit(sample.offset, sample.size);
  }
  /// Returns the sample's key, if the format has keys.
  [[nodiscard]] virtual std::optional<std::string_view> key(const ShardSample& /*sample*/) const {
    return std::nullopt;
  }
  /// Returns what a message adds to the sample's location. It stays valid until the next call.
  virtual std::optional<std::string_view> label(const ShardSample& sample) { return key(sample); }

  /// Returns whether `missing` is "drop", and there may be samples for it to drop.
  [[nodiscard]] virtual bool drops_samples() const { return false; }
  /// Returns whether a sample that is not damaged has every field. Throws as decode() does.
  virtual bool is_complete(const ShardSample& /*sample*/, SampleBytes& /*bytes*/) { return true; }
  /// Returns all that is_complete() depends on besides the files. It is empty if that method reads no bytes,
  /// so that its results are not worth keeping.
  [[nodiscard]] virtual std::string completeness_key() const { return {}; }

 protected:
  std::vector<proto::Field> fields_;
};

/// One entry of the option `fields`.
struct Selection {
  std::string field;
  std::string from;
};

/// Reads the option `fields`, which is a list of names or a mapping from new names to stored ones. The result
/// is empty if it is not given.
std::vector<Selection> parse_selections(const proto::Arguments& arguments);

/// Selects every part that some sample has, sorted by the name that `field_name` gives its field. Without
/// that function, a field has its part's name.
std::vector<Selection> select_all(const ScannedSamples& samples,
                                  const std::function<std::string(const SamplePart&)>& field_name = {});

/// Throws BadSpec for a selection that no sample has. The message offers the fields of `all`.
[[noreturn]] void refuse_absent(const Selection& selection, const std::vector<Selection>& all,
                                const ScannedSamples& samples);

/// Returns the field type for lists of numbers. It is a scalar if each list has one value, a vector if all
/// have the same length, and otherwise ragged.
proto::FieldType type_of_numbers(proto::DType dtype, const SamplePart::Tally& tally);

/// Returns a view of `count` values as a sample of the field. A ragged field may vary only in its first
/// dimension. Throws BadSample if `count` does not fit the field's shape.
common::TensorView view_of_numbers(const proto::Field& field, const void* values, std::size_t count);

}  // namespace stoker::daemon
