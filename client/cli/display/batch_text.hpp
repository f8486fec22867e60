#pragma once

#include <string>
#include <vector>

#include "client/src/queue/batch_data.hpp"
#include "proto/spec.hpp"

namespace stoker::cli {

/// What `stoker peek` says of a queue: its samples, classes and fields, in lines of at most `columns`.
std::string dataset_text(const proto::Spec& spec, const proto::Opened& queue, std::uint64_t steps,
                         int columns);

/// What it says of a batch. The rows of a field that `pictured` marks are not spelt out.
std::string batch_text(const client::BatchData& batch, const std::vector<bool>& pictured, int columns);

}  // namespace stoker::cli
