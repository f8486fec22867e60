#pragma once

#include "daemon/pipeline/op.hpp"

namespace stoker::daemon {

/// Compiles a rand_augment that has a `config`, such as "rand-m9-mstd0.5-inc1". Throws BadSpec.
Op compile_timm_rand_augment(const proto::Arguments& arguments, OpSignature& signature);

}  // namespace stoker::daemon
