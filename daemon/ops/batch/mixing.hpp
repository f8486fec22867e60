#pragma once

// What mixup and cutmix have in common. Both mix each row with the row before it, and the first with the
// last.

#include <string>
#include <vector>

#include "daemon/pipeline/op.hpp"

namespace stoker::daemon {

std::vector<Parameter> mixing_parameters();

struct Mixing {
  double alpha = 1;
  std::string image;
  std::string label;
};

/// Reads the options. It adds the two fields to the signature, with a conversion of the labels to a score for
/// each class. Throws BadSpec.
Mixing read_mixing(const proto::Arguments& arguments, BatchSignature& signature);

/// Replaces each row with `share * row + (1 - share) * previous_row`. Integers are rounded.
void blend_rows(const BatchField& field, double share);

}  // namespace stoker::daemon
