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
  SampleOps(const nb::dict& ops, const BatchSignature& batch, const PythonSource& source, bool may_defer,
            std::optional<std::uint64_t> cache, Reporter& reporter);
  SampleOps(const SampleOps&) = delete;
  SampleOps& operator=(const SampleOps&) = delete;

  /// Returns such `ops` as a spec would list them, without their Python functions and without as_list.
  static std::vector<proto::FieldOps> read_chains(const nb::dict& ops);

  nb::object apply(nb::handle sample, std::uint64_t key);
  void check_sequences(const nb::list& samples, PythonTicket& ticket) const;
  void pad(const nb::list& samples) const;
  [[nodiscard]] nb::dict ragged_fields() const;
  [[nodiscard]] nb::set time_major_fields(const nb::dict& fields) const;
  [[nodiscard]] bool may_stack_all() const;
  [[nodiscard]] std::uint64_t fingerprint(std::uint64_t source) const { return wiring_.fingerprint(source); }
  /// Returns the result of read_chains for the ops that it was given.
  [[nodiscard]] const std::vector<proto::FieldOps>& chains() const { return chains_; }

 private:
  /// One entry of the user's ops, with all that cannot be written as JSON.
  struct Entry {
    nb::object key;  ///< The field's key, as the user gave it.
    std::vector<nb::object> functions;
    bool as_list = false;
    /// The field's key or position in the last sample that `apply` returned. It is null if that had no such
    /// field.
    nb::object result_key;
  };

  /// Needs only `latest_` and `made_`, so the constructor may call it as soon as those exist.
  [[nodiscard]] std::vector<Entry> read_entries(const nb::dict& ops) const;
  /// Returns whether a field is a list in every batch, or nothing if only the samples can tell.
  [[nodiscard]] std::optional<bool> is_ragged(std::size_t request) const;
  /// Returns whether another field's ops need this one's result, or its geometry.
  [[nodiscard]] bool is_needed_by_others(const FieldRequest& request) const;
  void run_column(const Wire& wire, std::uint64_t key, const nb::dict& result);
  void fill_side_input(const std::string& field);
  /// Adds the fields that the last column's Python ops have made besides its own.
  void keep_outputs(const FieldRequest& request, const nb::dict& result);
  [[nodiscard]] const proto::Field* known_field(const std::string& name) const;
  /// Copies the sample's values into `values_`, and wires its keys unless they are the last sample's.
  void read_fields(nb::handle fields);
  void connect();
  [[nodiscard]] std::string name_of(nb::handle key) const;

  std::vector<proto::Field> known_fields_;
  /// Each field's latest value in the current sample, by name, for the ops that take other fields.
  nb::dict latest_;
  /// The values that Python ops have made for other fields than their own in the current sample, by name.
  nb::dict made_;
  std::vector<Entry> entries_;  ///< Each has a request in `wiring_` and a column, at the same index.
  std::vector<proto::FieldOps> chains_;
  Wiring wiring_;
  std::deque<PythonColumn> columns_;
  nb::object fields_of_;  ///< A Python function that gives a sample's top level as a dict or a tuple.

  bool names_fields_;     ///< Whether any Python op names its inputs or outputs.
  bool tracks_latest_;    ///< Whether any op needs `latest_`.
  nb::dict output_keys_;  ///< The keys or positions of the fields in `made_`, by name.

  std::vector<std::string> names_;  ///< The name under which each of `keys_` is wired.
  std::vector<nb::object> keys_;
  std::vector<nb::object> values_;
  std::optional<std::vector<Wire>> wires_;  ///< The wires for `keys_`.
  std::vector<std::size_t> kept_;           ///< The indices of the keys that the result has too.
};

}  // namespace stoker::daemon
