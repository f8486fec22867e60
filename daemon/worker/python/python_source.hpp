#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <vector>

#include "daemon/sources/source.hpp"

namespace stoker::daemon {

/// A source whose samples go to Python code. It is either a native source or a Python dataset. The caller
/// must hold the GIL.
class PythonSource {
 public:
  /// Each sample of a native source becomes a dict of its fields.
  explicit PythonSource(std::unique_ptr<Source> native);
  /// Makes a source of a Python dataset. `read` gives a sample by its id, and `count` is 0 if the dataset has
  /// no length. `origin` names the dataset in the cache directory.
  PythonSource(nanobind::object read, std::uint64_t count, std::string origin);

  [[nodiscard]] Source& source() const { return *source_; }
  /// Returns the fields of a native source. Those of a dataset are known only from its samples, so for a
  /// dataset the list is empty.
  [[nodiscard]] std::span<const proto::Field> known_fields() const;
  nanobind::object read(std::int64_t id);

 private:
  std::shared_ptr<Source> source_;
  std::vector<common::TensorView> values_;
  std::vector<nanobind::object> names_;  ///< The names of the known fields.
};

}  // namespace stoker::daemon
