#pragma once

#include <span>
#include <vector>

#include "common/ring/activity.hpp"
#include "daemon/pipeline/batch_op.hpp"

namespace stoker::daemon {

/// A queue's `batch_ops`, compiled. They need all of a batch's rows, so one worker fills each batch. If it
/// dies, the next one writes every row again, so no row is changed twice.
class BatchOps {
 public:
  /// An op that runs in Python keeps its position in the list, but the caller must run it. Throws BadSpec.
  explicit BatchOps(std::span<const proto::Document> ops);

  [[nodiscard]] std::size_t size() const { return ops_.size(); }
  [[nodiscard]] const BatchSignature& signature() const { return signature_; }
  /// Runs the op at that position in the list. `fields` must have all that the signature names. Throws
  /// BadSample.
  void apply(std::size_t index, const BatchFields& fields, std::uint64_t key) const;

  /// Returns the key of an op's draws, given that of the batch's first row. The stream for a seed depends on
  /// it.
  static std::uint64_t key_of(std::size_t index, std::uint64_t first_row) {
    return common::derive(common::derive(first_row, "batch_ops"), index);
  }

 private:
  BatchSignature signature_;
  std::vector<std::pair<BatchOp, common::Activity>> ops_;
};

/// These two throw BadSpec for a field that the ops need. `names` are the fields that the batch has.
[[noreturn]] void refuse_missing_batch_field(std::string_view field, std::span<const std::string> names);
[[noreturn]] void refuse_unstacked_batch_field(std::string_view field);

}  // namespace stoker::daemon
