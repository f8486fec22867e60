#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/tensor.hpp"
#include "daemon/codecs/npy.hpp"
#include "daemon/sources/arrays/npz.hpp"

namespace stoker::daemon {

/// Reads the rows of a matrix that scipy.sparse.save_npz wrote in CSR format. A row's columns may be out of
/// order. The values of a repeated column are added up.
class CsrMatrix {
 public:
  /// `npz` must outlive the matrix. Throws BadSpec.
  CsrMatrix(const Npz& npz, const std::string& path);

  [[nodiscard]] std::uint64_t rows() const { return static_cast<std::uint64_t>(indptr_.size() - 1); }
  [[nodiscard]] std::int64_t width() const { return width_; }

  /// Returns the row as a sample of a sparse field, which stays valid until the next call. Throws BadSample.
  common::TensorView read(std::uint64_t row);

  /// Warns if float32 changes some of the values. The first open reads them all to find out, and keeps the
  /// answer in the cache directory. `file` is the archive.
  void warn_of_changes(const Contents& file, Cache& cache, Reporter& reporter);

 private:
  /// One of the arrays that make up the matrix.
  struct Vector {
    Vector(const Npz& npz, const std::string& archive, const std::string& name);

    [[nodiscard]] std::int64_t size() const { return values.shape[0]; }
    template <class To>
    void read(std::int64_t start, std::span<To> to, std::vector<std::byte>& scratch) const;
    [[nodiscard]] std::string damage_at(std::int64_t index) const;

    std::string path;
    std::string_view file;
    NpyValues values;
  };

  /// Fills columns_ and values_. Throws BadSample.
  void load_row(std::int64_t row);
  void sort_and_sum();
  /// Returns a warning to append to the file's name, or an empty string.
  std::string find_changes(Reporter& reporter);

  std::string path_;
  Vector indptr_;
  Vector indices_;
  Vector data_;
  std::int64_t width_ = 0;
  std::vector<std::byte> scratch_;
  std::vector<std::int64_t> columns_;
  std::vector<double> values_;
  std::vector<std::pair<std::int64_t, double>> entries_;
  std::vector<std::int32_t> sample_;
};

}  // namespace stoker::daemon
