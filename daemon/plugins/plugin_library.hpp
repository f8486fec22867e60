#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/tensor.hpp"
#include "proto/arguments.hpp"
#include "proto/include/stoker/plugin.h"

namespace stoker::daemon {

/// The options of the source and of the op `plugin`.
inline std::vector<proto::Parameter> plugin_parameters() {
  return {proto::Parameter::path("library"), proto::Parameter::structure("options").optional()};
}

/// Owns the state that a plug-in's open function made.
using PluginState = std::unique_ptr<void, void (*)(void*)>;

/// A plug-in's shared library, with the options that the user gave it. Only templates and workers make one,
/// so a faulty library can harm neither the trainer nor the supervisor. It is never unloaded. Nothing that it
/// reports is trusted before it has been checked here.
class PluginLibrary {
 public:
  /// Loads the library. Throws BadSpec.
  explicit PluginLibrary(const proto::Arguments& arguments);

  /// Returns text such as `the plug-in "cifar" 1.0`.
  [[nodiscard]] std::string title() const;
  /// Covers the plug-in's name and version.
  [[nodiscard]] std::uint64_t fingerprint() const;
  /// Names the library and its options.
  [[nodiscard]] const std::string& origin() const { return origin_; }

  /// These four throw BadSpec if the plug-in lacks that part, or refuses to open.
  [[nodiscard]] const StokerSource& source() const;
  [[nodiscard]] const StokerOp& op() const;
  PluginState open_source(StokerDataset& dataset) const;
  PluginState open_op(proto::FieldType& type) const;

  /// Throws BadSpec unless the type is valid. `what` names it in the message.
  [[nodiscard]] proto::FieldType read_type(const StokerType& type, std::string_view what) const;
  /// Throws BadSample unless the tensor is valid, and of that type.
  [[nodiscard]] common::TensorView read_tensor(const StokerTensor& tensor, const proto::FieldType& type,
                                               std::string_view what) const;
  /// Throws BadSample if a call has returned a message.
  void check_sample(const char* message) const;

 private:
  [[noreturn]] void refuse(std::string_view why) const;
  template <class Part, class Result>
  PluginState open(const Part& part, Result& result) const;

  const StokerPlugin* plugin_ = nullptr;
  std::string origin_;
  std::vector<std::pair<std::string, std::string>> options_;
};

StokerTensor to_plugin_tensor(const common::TensorView& value);

}  // namespace stoker::daemon
