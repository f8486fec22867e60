#pragma once

// Turns a spec's ops into a request for each field, and adds the ops that other ops imply.

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/pipeline/batch_op.hpp"
#include "proto/op_traits.hpp"
#include "proto/spec.hpp"

namespace stoker::daemon {

struct SharedDecode;

/// Asks for a field of the batch.
struct FieldRequest {
  std::string name;
  std::string input;                      ///< The field of the sample that the ops read.
  std::vector<proto::Document> ops{};     ///< This list leaves out the op that names the input.
  std::vector<proto::OpTraits> traits{};  ///< The traits of each of `ops`.
  std::vector<std::string> leaders{};     ///< The fields whose geometry, or whose boxes, this one follows.
  /// The fields that its Python ops name as their inputs and their outputs.
  std::vector<std::string> reads{};
  std::vector<std::string> writes{};
  std::vector<std::string> side_inputs{};  ///< The fields whose numbers its native ops take.
  /// The fields of boxes that take this one for their labels. If the sample has this field, there may be only
  /// one.
  std::vector<std::string> labelled_boxes{};
  /// Whether other ops imply the request, and need it only if the sample has its input.
  bool optional = false;
  std::shared_ptr<SharedDecode> shared_decode{};  ///< Set if other fields start by decoding the same image.

  /// Returns whether any of the ops has the trait.
  [[nodiscard]] bool any(bool proto::OpTraits::*trait) const { return std::ranges::any_of(traits, trait); }
  /// Returns the first field that it follows as that kind of annotation, or an empty name.
  [[nodiscard]] std::string leader_as(proto::Annotation kind) const;
  /// Returns whether its first op takes only other fields, so that the sample need not have `input`.
  [[nodiscard]] bool starts_from_other_fields() const;
};

/// Returns a request for each entry of `ops`, in order, and then for any other field that needs an op: the
/// labels of boxes, and the fields that batch ops convert. Throws BadSpec.
std::vector<FieldRequest> read_requests(std::span<const proto::FieldOps> ops, const BatchSignature& batch);

/// Returns whether `names` contains `name`.
inline bool lists(std::span<const std::string> names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

/// Throws BadSpec: `ops for "<field>": <why>`.
[[noreturn]] void refuse_ops(std::string_view field, std::string_view why);

}  // namespace stoker::daemon
