#pragma once

#include <nanobind/nanobind.h>

#include <deque>
#include <optional>
#include <variant>
#include <vector>

#include "common/ring/activity.hpp"
#include "daemon/pipeline/chain.hpp"
#include "daemon/pipeline/wiring.hpp"
#include "daemon/worker/python/arrays.hpp"

namespace stoker::daemon {

/// Returns the module that has the parts of running a field's ops which are written in Python.
inline nb::module_ field_helpers() { return nb::module_::import_("stoker._workers.fields"); }

/// What is known about the values that reach some native steps, beyond what each value shows.
struct StepInput {
  bool channels_first = false;  ///< Whether it is an image of shape (C, H, W), or a clip of such frames.
  bool may_be_clip = false;     ///< Whether four axes mean that the first counts frames.
  proto::PathOf path = proto::PathOf::none;
};

/// Neighbouring native ops in a Python queue, which fuse into one chain. The type of their input is known
/// only from each value, so they are compiled for each type that they meet.
class NativeSteps {
 public:
  /// `draws_name` sets the draws apart from those of any other steps.
  NativeSteps(std::span<const proto::Document> ops, std::span<const proto::OpTraits> traits,
              const std::string& draws_name, const StepInput& input, ChainContext context);

  /// Makes the draws for a value, and returns the dtype and shape of its result. Throws BadSample or BadSpec.
  const common::TensorView& prepare(nb::handle value, std::uint64_t key);
  /// Writes the result of the prepared value. Throws BadSample.
  void write(std::byte* out);
  /// Returns the chain that the last value went through.
  [[nodiscard]] const Chain& chain() const { return *chain_; }
  [[nodiscard]] const std::string& field() const { return context_.field; }

 private:
  common::TensorView hold_input(nb::handle value, proto::FieldType& type);
  Chain& chain_for(const proto::FieldType& type);

  std::vector<proto::Document> ops_;
  ChainContext context_;
  StepInput known_;
  std::uint64_t key_;
  bool decodes_;
  bool takes_any_length_;
  bool moves_channels_;
  nb::object as_array_;  ///< A Python function that makes a contiguous NumPy array of a value.

  std::deque<std::pair<proto::FieldType, Chain>> chains_;
  Chain* chain_ = nullptr;
  std::optional<Buffer> input_;
  common::TensorView input_view_;
};

/// A value whose last ops are native and have not run yet. They will write straight into the value's row.
struct DeferredValue {
  NativeSteps* steps = nullptr;
  nb::object value;
  std::uint64_t key = 0;
};

/// The ops of one field of a Python queue, which may be native ops and Python functions in any order.
class PythonColumn {
 public:
  /// `functions` has the function of each of the request's ops that runs in Python, in order. `ragged` says
  /// whether the field is a list in every batch, or is nothing if only the samples can tell. `may_defer`
  /// allows the last native ops to wait for the batch. Throws BadSpec.
  /// `printed_key` is the field's key as Python prints it, on which its draws and its extras' names depend.
  /// `follower` names a field that would stay behind if a function moved the image, and may be empty.
  /// `path` is that of the source's field.
  PythonColumn(const FieldRequest& request, proto::PathOf path, std::string printed_key,
               std::span<const nb::object> functions, std::optional<bool> ragged, bool may_defer,
               const std::string& follower, ChainContext context);

  /// Returns the value after the ops, or a DeferredValue. The fields that the ops add go into `extras`.
  nb::object apply(nb::object value, std::uint64_t key, std::optional<nb::dict>& extras);

  [[nodiscard]] std::optional<bool> ragged() const { return ragged_; }
  /// Returns whether the field is stacked from sequences that no Python op changes after their padding.
  [[nodiscard]] bool ends_padded() const { return ends_padded_; }
  /// Returns how to pad the values to the longest of their batch. A value must have been through `apply`.
  [[nodiscard]] const Padder& padder() const;

 private:
  struct PythonStep {
    nb::object function;
    common::Activity activity;
  };

  std::deque<std::variant<PythonStep, NativeSteps>> steps_;
  std::string printed_key_;
  std::optional<bool> ragged_;
  bool ends_padded_ = false;
  bool defers_ = false;
};

}  // namespace stoker::daemon
