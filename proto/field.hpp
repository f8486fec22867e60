#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace stoker::proto {

enum class DType : std::uint8_t {
  uint8,
  int8,
  uint16,
  int16,
  uint32,
  int32,
  uint64,
  int64,
  float16,
  bfloat16,
  float32,
  float64,
  boolean,
};

/// NumPy's name for each DType, in the order of the enumeration.
inline constexpr std::array<std::string_view, 13> kDTypeNames{
    "uint8", "int8",    "uint16",   "int16",   "uint32",  "int32", "uint64",
    "int64", "float16", "bfloat16", "float32", "float64", "bool"};

constexpr std::string_view name(DType dtype) { return kDTypeNames.at(static_cast<std::size_t>(dtype)); }

/// The size of one value in bytes, in the order of DType.
inline constexpr std::array<std::size_t, kDTypeNames.size()> kDTypeSizes{1, 1, 2, 2, 4, 4, 8,
                                                                         8, 2, 2, 4, 8, 1};

constexpr std::size_t size_of(DType dtype) { return kDTypeSizes.at(static_cast<std::size_t>(dtype)); }

/// Stands for a dimension that differs from sample to sample.
inline constexpr std::int64_t kVaries = -1;

/// A tensor's dimensions. It never allocates, and may be copied through shared memory.
class Shape {
 public:
  static constexpr std::size_t kMaxRank = 8;

  Shape() = default;
  Shape(std::initializer_list<std::int64_t> dims) : Shape(std::span(dims.begin(), dims.size())) {}
  /// Throws BadSpec if there are more than kMaxRank dimensions.
  explicit Shape(std::span<const std::int64_t> dims);

  [[nodiscard]] std::size_t rank() const { return rank_; }
  [[nodiscard]] std::span<const std::int64_t> dims() const { return {dims_.data(), rank_}; }
  std::int64_t operator[](std::size_t axis) const { return dims_[axis]; }
  std::int64_t& operator[](std::size_t axis) { return dims_[axis]; }

  /// Returns whether every dimension is known, which means that none is kVaries.
  [[nodiscard]] bool known() const;
  /// Returns the size of a tensor of this shape, which must be known. On overflow it returns the largest
  /// value, so that a huge shape cannot pass a size check.
  [[nodiscard]] std::uint64_t bytes(DType dtype) const;
  [[nodiscard]] std::uint64_t elements() const { return bytes(DType::uint8); }
  /// Returns the shape of `rows` tensors of this shape, stacked along a new first axis.
  [[nodiscard]] Shape stacked(std::int64_t rows) const;

  bool operator==(const Shape&) const = default;

 private:
  std::array<std::int64_t, kMaxRank> dims_{};
  std::size_t rank_ = 0;
};

/// Returns text such as "(28, 28, 1)", with "?" for a dimension that varies.
std::string to_string(const Shape& shape);

enum class FieldKind : std::uint8_t {
  tensor,  ///< A batch stacks the samples, which must agree in dtype and shape.
  bytes,   ///< A sample is uint8 of shape (length,), and a batch is a list of them.
  object,  ///< The field is a Python worker's whole batch, in any number of parts.
  text,    ///< The same as `bytes`, but the bytes are UTF-8.
  ragged,  ///< Samples differ in shape, usually in their first dimension, and a batch is a list of them.
  /// A sample stands for a float32 row of shape (columns,) that is mostly zeros. It is stored as int32 of
  /// shape (2, count): the column indices in rising order, and then the bits of the values. A batch is a CSR
  /// matrix, made of indptr, indices and data.
  sparse,
  /// A sample is a list of byte strings, packed as bytes_list.hpp says, and a batch is a list of those.
  bytes_list,
};

inline constexpr std::array<std::string_view, 7> kFieldKindNames{"tensor", "bytes",  "object",    "text",
                                                                 "ragged", "sparse", "bytes_list"};

constexpr std::string_view name(FieldKind kind) { return kFieldKindNames.at(static_cast<std::size_t>(kind)); }

/// Returns whether a batch of this kind is a list with one tensor for each row.
constexpr bool is_list(FieldKind kind) {
  return kind == FieldKind::bytes || kind == FieldKind::text || kind == FieldKind::ragged ||
         kind == FieldKind::bytes_list;
}

/// Says whether a field of bytes holds a file's path in place of its contents, and which file that is.
enum class PathOf : std::uint8_t {
  none,
  sample,  ///< Messages call the sample by this file's name.
  other_file,
};

/// Describes one field of one sample, as far as that is known when the queue opens.
struct FieldType {
  FieldKind kind = FieldKind::tensor;
  std::optional<DType> dtype;  ///< It is absent if the dtype depends on the sample.
  Shape shape;
  /// Whether the first dimension is known to be time. In the fields of an opened queue, it means that batches
  /// are time-major: that dimension comes before the rows.
  bool sequence = false;
  /// It is set only in a worker, and only for the input of an op that opens files itself.
  PathOf path = PathOf::none;

  static FieldType of_bytes() { return {FieldKind::bytes, DType::uint8, {kVaries}}; }
  static FieldType of_text() { return {FieldKind::text, DType::uint8, {kVaries}}; }
  static FieldType of_bytes_list() { return {FieldKind::bytes_list, DType::uint8, {kVaries, kVaries}}; }
  /// Returns whether every sample has the same, known size.
  [[nodiscard]] bool fixed() const { return kind == FieldKind::tensor && dtype && shape.known(); }
  /// Returns the shape of a batch of `rows` tensors that each have the shape `sample`.
  [[nodiscard]] Shape batched(const Shape& sample, std::int64_t rows) const;
  bool operator==(const FieldType&) const = default;
};

/// Returns text such as "uint8 (28, 28, 1)" or "bytes".
std::string to_string(const FieldType& type);

struct Field {
  std::string name;
  FieldType type;

  bool operator==(const Field&) const = default;
};

/// Returns whether every field is fixed. A batch's layout is then known in advance, so several workers can
/// fill one batch.
bool all_fixed(std::span<const Field> fields);

}  // namespace stoker::proto
