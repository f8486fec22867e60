#pragma once

#include <span>

#include "daemon/pipeline/op.hpp"

namespace stoker::daemon {

/// Returns every op, in the order of their names.
std::span<const OpDefinition> op_definitions();

/// Returns the op that `{"op": ..., ...}` names, or null if there is none.
const OpDefinition* find_op(const proto::Document& options);

/// Returns the traits of the op that `options` names, including those that depend on its options. It checks
/// nothing: an unknown op has no trait set, and is refused when its chain is compiled.
OpTraits traits_of(const proto::Document& options);

/// Returns a queue's fingerprint with that of an op mixed in, and those of the ops that it holds. Most ops
/// have none, and leave it as it is. Throws BadSpec.
std::uint64_t with_fingerprint_of(const proto::Document& options, std::uint64_t fingerprint);

/// Compiles the op that `options` names for samples of that signature, and changes the signature to describe
/// its result. Throws BadSpec.
Op compile_op(const proto::Document& options, OpSignature& signature);
/// Does the same for an entry of `batch_ops`.
BatchOp compile_batch_op(const proto::Document& options, BatchSignature& signature);

}  // namespace stoker::daemon
