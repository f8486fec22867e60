#pragma once

#include <string>
#include <vector>

#include "client/src/queue/batch_data.hpp"
#include "proto/spec.hpp"

namespace stoker::cli {

/// Describes a queue for `stoker peek`: its samples, classes and fields, in lines of at most `columns`.
std::string dataset_text(const proto::Spec& spec, const proto::Opened& queue, std::uint64_t steps,
                         int columns);

/// Describes a batch. It does not list the values of a field for which `is_image` is true.
std::string batch_text(const client::BatchData& batch, const std::vector<bool>& is_image, int columns);

}  // namespace stoker::cli
