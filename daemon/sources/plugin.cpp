#include <algorithm>

#include "common/random.hpp"
#include "daemon/plugins/plugin_library.hpp"
#include "daemon/sources/definition.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

class PluginSource final : public Source {
 public:
  explicit PluginSource(const proto::Arguments& arguments)
      : library_(arguments),
        functions_(library_.source()),
        state_(library_.open_source(dataset_)),
        tensors_(dataset_.field_count) {
    info_.count = dataset_.count;
    info_.fingerprint = common::derive(library_.fingerprint(), dataset_.fingerprint);
    info_.origin = library_.origin();
    for (const StokerField& field : std::span(dataset_.fields, dataset_.field_count)) {
      if (field.name == nullptr || std::ranges::count(info_.fields, field.name, &proto::Field::name) > 0)
        throw proto::BadSpec(library_.title() + ": each field must have a name of its own");
      descriptions_.push_back(proto::concat("the field \"", field.name, "\""));
      info_.fields.push_back({field.name, library_.read_type(field.type, descriptions_.back())});
    }
    for (const char* name : std::span(dataset_.classes, dataset_.class_count))
      info_.classes.emplace_back(name == nullptr ? "" : name);
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }

  std::string_view name(std::uint64_t id) override {
    const char* given =
        functions_.name == nullptr || id >= info_.count ? nullptr : functions_.name(state_.get(), id);
    return name_ = given == nullptr ? "" : given;
  }

  void read(std::uint64_t id, std::span<common::TensorView> fields) override {
    // A field that the plug-in leaves alone must not pass for a value.
    std::ranges::fill(tensors_, StokerTensor{STOKER_ANY_DTYPE, 0, {}, nullptr});
    library_.check_sample(functions_.read(state_.get(), id, tensors_.data()));
    for (std::size_t i = 0; i < fields.size(); ++i)
      fields[i] = library_.read_tensor(tensors_[i], info_.fields[i].type, descriptions_[i]);
  }

 private:
  PluginLibrary library_;
  const StokerSource& functions_;
  StokerDataset dataset_{};
  PluginState state_;
  std::vector<StokerTensor> tensors_;
  std::vector<std::string> descriptions_;
  SourceInfo info_;
  std::string name_;
};

}  // namespace

SourceDefinition define_plugin() {
  return {.schema = {"plugin", "Reads a dataset with the source of a shared library.", plugin_parameters()},
          .open = [](const proto::Arguments& arguments, Reporter&) -> std::unique_ptr<Source> {
            return std::make_unique<PluginSource>(arguments);
          }};
}

}  // namespace stoker::daemon
