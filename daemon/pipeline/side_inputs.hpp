#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/tensor.hpp"
#include "daemon/image/value_map.hpp"

namespace stoker::daemon {

/// The current sample's value of a field of numbers that an op of another field takes besides its own input.
struct SideInput {
  proto::Shape shape;
  std::vector<double> numbers;

  void assign(const common::TensorView& value) {
    shape = value.shape;
    read_as_doubles(value, numbers);
  }
};

/// The side inputs of a queue, by the names of their fields.
using SideInputs = std::map<std::string, SideInput>;

}  // namespace stoker::daemon
