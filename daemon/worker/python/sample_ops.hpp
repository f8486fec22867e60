#pragma once

#include <nanobind/nanobind.h>

#include <deque>
#include <optional>
#include <vector>

#include "daemon/pipeline/wiring.hpp"
#include "daemon/worker/python/python_column.hpp"
#include "daemon/worker/python/python_source.hpp"

namespace stoker::daemon {

class PythonTicket;

/// The ops of every field of a Python queue. It does for samples that are Python objects what Columns does
/// for native ones. _worker.pyi describes the methods.
class SampleOps {
 public:
  /// `ops` maps each field's key to a list of its ops' options. `cache` is the spec's option of that name.
  /// Throws BadSpec.
  SampleOps(const nb::dict& ops, const PythonSource& source, bool may_defer,
            std::optional<std::uint64_t> cache, Reporter& reporter);
  SampleOps(const SampleOps&) = delete;
  SampleOps& operator=(const SampleOps&) = delete;

  nb::object apply(nb::handle sample, std::uint64_t key);
  void check_sequences(const nb::list& samples, PythonTicket& ticket) const;
  void pad(const nb::list& samples) const;
  [[nodiscard]] nb::dict ragged_fields() const;
  [[nodiscard]] nb::set time_major_fields(const nb::dict& fields) const;
  [[nodiscard]] bool may_stack_all() const;

 private:
  /// One entry of the user's ops, with all that cannot be written as JSON.
  struct Entry {
    nb::object key;  ///< The field's key, as the user gave it.
    std::vector<nb::object> functions;
    bool as_list = false;
    nb::object result_key;  ///< The field's key or position in the last sample that `apply` returned.
  };

  std::vector<proto::FieldOps> read_entries(const nb::dict& ops);
  [[nodiscard]] const proto::Field* known_field(const std::string& name) const;
  /// Copies the sample's values into `values_`, and wires its keys unless they are the last sample's.
  void read_fields(nb::handle fields);
  void connect();
  [[nodiscard]] std::string name_of(nb::handle key) const;

  std::vector<proto::Field> known_fields_;
  std::vector<Entry> entries_;  ///< Each has a request in `wiring_` and a column, at the same index.
  Wiring wiring_;
  std::deque<PythonColumn> columns_;
  nb::object fields_of_;  ///< A Python function that gives a sample's top level as a dict or a tuple.

  std::vector<nb::object> keys_;
  std::vector<nb::object> values_;
  std::optional<std::vector<Wire>> wires_;  ///< The wires for `keys_`.
  std::vector<std::size_t> kept_;           ///< The indices of the keys that the result has too.
};

}  // namespace stoker::daemon
