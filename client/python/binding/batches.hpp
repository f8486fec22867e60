#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "client/python/binding/interpreter.hpp"
#include "client/src/queue/batch_data.hpp"

namespace stoker::client {

/// Python's BatchData.
struct PyBatch {
  std::shared_ptr<BatchData> data;
};

/// Makes the user's batch from a BatchData of a native queue.
class Assembler {
 public:
  /// The index of a field, and the function that makes the user's value from the binding's.
  using Conversion = std::pair<std::size_t, nb::object>;

  /// With `chosen`, `batch_type` is a tuple class and gets the fields with those indices. Otherwise it is a
  /// dict class and gets every field under its name.
  Assembler(nb::object batch_type, nb::list names, std::optional<std::vector<std::size_t>> chosen,
            std::vector<Conversion> conversions);

  nb::object operator()(nb::handle data) const;
  /// Whether a conversion is Python code, inside which a signal handler could run.
  [[nodiscard]] bool runs_python() const;

 private:
  nb::object batch_type_;
  nb::list names_;
  std::optional<std::vector<std::size_t>> chosen_;
  std::vector<Conversion> conversions_;
};

/// Adds BatchData, Extent and Assembler to the module.
void bind_batches(nb::module_& module);

}  // namespace stoker::client
