#include "daemon/sources/arrays/csr_matrix.hpp"

#include <bit>

#include "daemon/sources/files/payload.hpp"
#include "daemon/sources/rows.hpp"
#include "daemon/sources/tables/float32_changes.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

using common::BadSample;
using proto::BadSpec;
using proto::concat;
using proto::DType;

CsrMatrix::Vector::Vector(const Npz& npz, const std::string& archive, const std::string& name)
    : path(concat(archive, "/", name)) {
  const Npz::Member* member = npz.find(name);
  if (member == nullptr) throw BadSpec(concat(archive, " is a sparse matrix that lacks its ", name));
  file = member->bytes;
  const NpyColumn column = parse_npy_file(file, path)[0];
  values = column.values;
  if (column.strings || values.shape.rank() != 1 ||
      (name == "data" ? values.dtype == DType::float16 : !is_integer(values.dtype))) {
    throw BadSpec(concat(path, " is ", proto::name(values.dtype), " ", to_string(values.shape),
                         ", which a CSR matrix does not have"));
  }
}

template <class To>
void CsrMatrix::Vector::read(std::int64_t start, std::span<To> to, std::vector<std::byte>& scratch) const {
  NpyValues part = values;
  part.shape[0] = std::ssize(to);
  convert_numbers(values.dtype, part.dense(scratch, start * values.strides[0]), to);
}

std::string CsrMatrix::Vector::damage_at(std::int64_t index) const {
  return concat(path, " is damaged at byte ", values.data - file.data() + index * values.strides[0], ": ");
}

CsrMatrix::CsrMatrix(const Npz& npz, const std::string& path)
    : path_(path), indptr_(npz, path, "indptr"), indices_(npz, path, "indices"), data_(npz, path, "data") {
  const Vector dims(npz, path, "shape");
  if (dims.size() != 2)
    throw BadSpec(concat(path, " is a sparse array of ", dims.size(), " dimensions, not 2"));
  std::array<std::int64_t, 2> shape{};
  dims.read<std::int64_t>(0, shape, scratch_);
  width_ = shape[1];
  if (shape[0] < 1 || shape[1] < 1 || shape[1] > INT32_MAX) {
    throw BadSpec(concat(path, " has ", shape[0], " rows and ", shape[1],
                         " columns, but must have a row, and 1 to ", INT32_MAX, " columns"));
  }
  if (indptr_.size() - 1 != shape[0] || indices_.size() != data_.size()) {
    throw BadSpec(concat(path, " is damaged: it has ", indptr_.size(), " of indptr for ", shape[0],
                         " rows, and ", indices_.size(), " indices for ", data_.size(), " values"));
  }
}

common::TensorView CsrMatrix::read(std::uint64_t row) {
  load_row(static_cast<std::int64_t>(row));
  sample_.resize(2 * columns_.size());
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    sample_[i] = static_cast<std::int32_t>(columns_[i]);
    sample_[columns_.size() + i] = std::bit_cast<std::int32_t>(static_cast<float>(values_[i]));
  }
  return {DType::int32, {2, std::ssize(columns_)}, data_of(sample_.data())};
}

void CsrMatrix::warn_of_changes(const Contents& file, Cache& cache, Reporter& reporter) {
  if (data_.values.dtype == DType::float32 || size_of(data_.values.dtype) < 4) return;
  const auto write = [&](PayloadWriter& writer) { writer.add(find_changes(reporter)); };
  const CachedFile cached = open_parsed(path_, file, {"csr", 1, "", write}, cache);
  if (!cached.payload.empty()) reporter.warn(concat(path_, cached.payload));
}

void CsrMatrix::load_row(std::int64_t row) {
  std::array<std::int64_t, 2> ends{};
  indptr_.read<std::int64_t>(row, ends, scratch_);
  const auto [start, end] = ends;
  if (start < 0 || end < start || end > indices_.size()) {
    throw BadSample(concat(indptr_.damage_at(row), "a row runs from ", start, " to ", end, " of ",
                           indices_.size(), " values"));
  }
  columns_.resize(end - start);
  values_.resize(end - start);
  indices_.read(start, std::span(columns_), scratch_);
  data_.read(start, std::span(values_), scratch_);
  const auto stray =
      std::ranges::find_if(columns_, [&](auto column) { return column < 0 || column >= width_; });
  if (stray != columns_.end()) {
    throw BadSample(concat(indices_.damage_at(start + (stray - columns_.begin())), "it has column ", *stray,
                           " of ", width_));
  }
  if (std::ranges::adjacent_find(columns_, std::greater_equal()) != columns_.end()) sort_and_sum();
}

void CsrMatrix::sort_and_sum() {
  entries_.clear();
  for (std::size_t i = 0; i < columns_.size(); ++i) entries_.emplace_back(columns_[i], values_[i]);
  std::ranges::sort(entries_, {}, &std::pair<std::int64_t, double>::first);
  columns_.clear();
  values_.clear();
  for (const auto& [column, value] : entries_) {
    if (!columns_.empty() && columns_.back() == column) {
      values_.back() += value;
    } else {
      columns_.push_back(column);
      values_.push_back(value);
    }
  }
}

std::string CsrMatrix::find_changes(Reporter& reporter) {
  const bool integers = is_integer(data_.values.dtype);
  Float32Changes changes;
  for (std::uint64_t row = 0; row < rows(); ++row) {
    if (row % 4096 == 0) reporter.progress(concat("checking ", path_, ": row ", row, " of ", rows()));
    try {
      load_row(static_cast<std::int64_t>(row));
    } catch (const BadSample&) {
      // A damaged row is reported when it is read as a sample.
      continue;
    }
    for (std::size_t i = 0; i < values_.size(); ++i) {
      const double value = values_[i];
      // From 2^53 on, converting an integer to a double may already have changed it.
      if (integers ? static_cast<float>(value) == value && std::abs(value) < 0x1p53 : !float32_changes(value))
        continue;
      changes.add(value, number_text(value), [&] { return concat(", row ", row, ", column ", columns_[i]); });
    }
  }
  return changes.empty() ? "" : changes.warning(kSparseRemedy);
}

}  // namespace stoker::daemon
