#include "daemon/pipeline/op.hpp"

namespace stoker::daemon {

// A Python worker calls the function between two chains of native ops, so this op is never compiled.
OpDefinition define_python() {
  return {.schema = {"python",
                     "Calls a Python function on each sample's value, or on several of its fields.",
                     {Parameter::function("fn"), Parameter::structure("inputs").optional(),
                      Parameter::structure("outputs").optional()}},
          .traits = {.runs_in_python = true, .shape = ShapeEffect::unknown_if_ragged},
          .refine_traits = [](const proto::Document& options, OpTraits& traits) {
            traits.names_fields = !options["inputs"].is_null() || !options["outputs"].is_null();
            if (traits.names_fields) traits.shape = ShapeEffect::unknown;
          }};
}

}  // namespace stoker::daemon
