#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stoker/export.hpp>
#include <stoker/tensor.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace stoker {

/// What is known at open about one field of one sample.
struct Field {
  std::string name;
  std::optional<DType> dtype;       ///< It is empty if it depends on the file.
  std::vector<std::int64_t> shape;  ///< A dimension that varies is -1.
  bool list = false;                ///< Whether a batch has a tensor for each row, as with bytes.
  bool text = false;                ///< Whether each row's bytes are UTF-8 text.
  bool sparse = false;
  bool strings = false;  ///< Whether each row is a list of byte strings, which Batch::strings gives.
};

/// A matrix of float32 in compressed sparse rows. Row r has the values data[i] in the columns indices[i],
/// for i from indptr[r] up to indptr[r + 1]. Both of those are int32.
struct Sparse {
  Tensor indptr;
  Tensor indices;
  Tensor data;
  std::array<std::int64_t, 2> shape{};
};

/// Tensors by field name. It is cheap to copy, and each copy keeps the values alive, as a Tensor does.
class STOKER_API Batch {
 public:
  /// Returns a field's rows, stacked. Throws Error if there is no such field, or if it is a list or sparse.
  const Tensor& operator[](std::string_view field) const;
  /// Returns a list field's tensors, one for each row.
  [[nodiscard]] const std::vector<Tensor>& list(std::string_view field) const;
  [[nodiscard]] Sparse sparse(std::string_view field) const;
  /// Returns each row's byte strings. The views last as long as this batch or a copy of it.
  [[nodiscard]] std::vector<std::vector<std::string_view>> strings(std::string_view field) const;
  [[nodiscard]] bool contains(std::string_view field) const;

  /// Returns the number of rows.
  [[nodiscard]] std::size_t size() const { return ids().size(); }
  [[nodiscard]] std::uint64_t epoch() const;
  [[nodiscard]] std::uint64_t step() const;
  /// Returns the id of the sample in each row.
  [[nodiscard]] std::span<const std::int64_t> ids() const;
  /// Returns for each row 0 if it is padding or a replacement, and otherwise 1.
  [[nodiscard]] std::span<const std::uint8_t> valid() const;

 private:
  friend class Loader;
  struct Contents;
  explicit Batch(std::shared_ptr<const Contents> contents) : contents_(std::move(contents)) {}

  std::shared_ptr<const Contents> contents_;
};

}  // namespace stoker
