#include "daemon/pipeline/op.hpp"

namespace stoker::daemon {

// The pipeline reads this op when it connects the source's fields to the chains, so it is never compiled.
OpDefinition define_field() {
  return {.schema = {"field",
                     "Names the field that a chain takes as its input. It must come first.",
                     {Parameter::text("field")}},
          .traits = {.selects_input = true}};
}

}  // namespace stoker::daemon
