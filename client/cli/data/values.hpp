#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "client/src/queue/batch_data.hpp"

namespace stoker::cli {

/// A view of a tensor in a batch, whose values read as doubles whatever their dtype.
struct TensorValues {
  const std::byte* data = nullptr;
  proto::DType dtype = proto::DType::uint8;
  proto::Shape shape;

  [[nodiscard]] std::uint64_t size() const { return shape.elements(); }
  [[nodiscard]] bool integers() const;
  double operator[](std::uint64_t index) const;
  /// Formats a value: exactly if it is an integer, and to four digits if it is a float.
  [[nodiscard]] std::string text(std::uint64_t index) const;
  /// Returns the slice at one index of the first dimension.
  [[nodiscard]] TensorValues row(std::uint64_t index) const;
};

/// Returns the tensors that the batch has for a field: one, a sparse field's three, or one for each row.
std::vector<TensorValues> parts_of(const client::BatchData& batch, std::size_t field);

/// Summarises the finite values that were added. NaNs and infinities are only counted.
struct Statistics {
  void add(double value);
  [[nodiscard]] double mean() const { return sum / static_cast<double>(finite); }
  [[nodiscard]] double deviation() const;

  std::uint64_t finite = 0;
  std::uint64_t nans = 0;
  std::uint64_t infinities = 0;
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();
  double sum = 0;
  double first = 0;
  /// The sum of squared differences from `first`. That offset keeps large values from cancelling.
  double squares = 0;
};

/// Formats a whole number in full, and any other to four digits.
std::string number_text(double value);

}  // namespace stoker::cli
