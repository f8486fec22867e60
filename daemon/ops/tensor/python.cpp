#include "daemon/pipeline/op.hpp"

namespace stoker::daemon {

// A Python worker calls the function between two chains of native ops, so this op is never compiled.
OpDefinition define_python() {
  return {
      .schema = {"python", "Calls a Python function on each sample's value.", {Parameter::function("fn")}},
      .traits = {.runs_in_python = true, .shape = ShapeEffect::unknown_if_ragged}};
}

}  // namespace stoker::daemon
