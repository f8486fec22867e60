#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "common/random.hpp"
#include "proto/document.hpp"
#include "proto/field.hpp"

namespace stoker::daemon {

/// A stacked field of a whole batch, whose values an op may overwrite.
struct BatchField {
  proto::DType dtype = proto::DType::uint8;
  proto::Shape shape;  ///< The first axis counts the rows.
  std::byte* data = nullptr;
  std::optional<bool> channels_first{};  ///< It is unset if no op took the field for an image.
};

using BatchFields = std::map<std::string, BatchField>;

/// A compiled op of `batch_ops`, which is called once for each batch. It changes values in place, so it
/// cannot change a field's type. Throws BadSample.
using BatchOp = std::function<void(const BatchFields&, common::Draws&)>;

/// What the ops of `batch_ops` ask of a batch. Each op adds to it.
struct BatchSignature {
  std::set<std::string> fields;  ///< The fields that must be stacked, and passed to the ops.
  /// For a field that needs another type, the op that gives each sample that type after the field's own ops.
  std::map<std::string, proto::Document> conversions;
};

}  // namespace stoker::daemon
