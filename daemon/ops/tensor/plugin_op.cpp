#include <memory>

#include "daemon/pipeline/op.hpp"
#include "daemon/plugins/plugin_library.hpp"

namespace stoker::daemon {
namespace {

Op compile_plugin_op(const proto::Arguments& arguments, OpSignature& signature) {
  const PluginLibrary library(arguments);
  const std::shared_ptr<void> state = library.open_op(signature.type);
  signature.forget_image_axes();
  return [library, state, type = signature.type](SampleBuilder& sample, common::Draws& draws) {
    StokerTensor value = to_plugin_tensor(sample.value());
    library.check_sample(library.op().apply(state.get(), &value, draws.bits()));
    sample.start(library.read_tensor(value, type, "its result"));
  };
}

}  // namespace

// The source of the same name has the function define_plugin.
OpDefinition define_plugin_op() {
  return {.schema = {"plugin", "Runs the op of a shared library.", plugin_parameters()},
          .traits = {.layout = LayoutEffect::reshaped, .shape = ShapeEffect::unknown},
          .compile = compile_plugin_op,
          .fingerprint = [](const proto::Arguments& arguments) {
            return PluginLibrary(arguments).fingerprint();
          }};
}

}  // namespace stoker::daemon
