#include "daemon/ops/policy/nested_ops.hpp"

#include <algorithm>

#include "daemon/pipeline/distributions.hpp"
#include "daemon/pipeline/registry.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

template <class Compiled>
auto run_one_of(const std::vector<Branch>& branches, std::vector<std::vector<Compiled>> compiled) {
  std::vector<double> weights(branches.size());
  std::ranges::transform(branches, weights.begin(), &Branch::weight);
  return [weights, compiled = std::move(compiled)](auto& data, common::Draws& draws) {
    for (const Compiled& op : compiled[draw_index(draws, weights)]) op(data, draws);
  };
}

/// Refuses an op that decides which fields a batch has or how they are connected, since every sample must
/// agree on that.
void check_nestable(const proto::Document& options, std::string_view holder) {
  const OpTraits op = traits_of(options);
  if (op.runs_in_python)
    throw proto::BadSpec(
        proto::concat(holder, " holds only native ops: let the Python function make its own random choice"));
  if (op.selects_input || op.follows_field || op.reads_files || op.decodes || op.pads_sequences)
    throw proto::BadSpec(proto::concat(holder, " cannot hold ", find_op(options)->schema.name,
                                       ", which must run for every sample"));
}

/// Widens `merged` so that it also describes the results of another branch.
void merge_signature(OpSignature& merged, const OpSignature& other, std::string_view holder) {
  proto::FieldType& type = merged.type;
  if (type.dtype != other.type.dtype || type.shape.rank() != other.type.shape.rank() ||
      merged.layout != other.layout) {
    throw proto::BadSpec(proto::concat(holder, " would give some samples as ", to_string(type),
                                       " and others as ", to_string(other.type),
                                       ": move the op that changes the dtype or the layout out of it"));
  }
  for (std::size_t axis = 0; axis < type.shape.rank(); ++axis) {
    if (type.shape[axis] != other.type.shape[axis]) type.shape[axis] = proto::kVaries;
  }
  if (other.type.kind == proto::FieldKind::ragged) type.kind = other.type.kind;
  if (merged.geometry || other.geometry) merged.geometry = merged.size();
}

}  // namespace

Op compile_branches(const std::vector<Branch>& branches, OpSignature& signature) {
  const OpSignature input = signature;
  std::vector<std::vector<Op>> compiled;
  for (const Branch& branch : branches) {
    OpSignature output = input;
    std::vector<Op>& ops = compiled.emplace_back();
    for (const proto::Document& options : branch.ops) {
      check_nestable(options, input.op);
      ops.push_back(compile_op(options, output));
    }
    if (compiled.size() == 1) signature = output;
    merge_signature(signature, output, input.op);
  }
  return run_one_of(branches, std::move(compiled));
}

BatchOp compile_batch_branches(const std::vector<Branch>& branches, BatchSignature& signature) {
  std::vector<std::vector<BatchOp>> compiled;
  for (const Branch& branch : branches) {
    std::vector<BatchOp>& ops = compiled.emplace_back();
    for (const proto::Document& options : branch.ops) ops.push_back(compile_batch_op(options, signature));
  }
  return run_one_of(branches, std::move(compiled));
}

void add_traits_of(const std::vector<Branch>& branches, OpTraits& traits) {
  for (const Branch& branch : branches) {
    for (const proto::Document& options : branch.ops) {
      const OpTraits op = traits_of(options);
      traits.geometry |= op.geometry;
      traits.treats_as_image |= op.treats_as_image;
      traits.depends_on_layout |= op.depends_on_layout;
      if (op.layout != LayoutEffect::unchanged) traits.layout = op.layout;
      if (op.shape != ShapeEffect::unchanged) traits.shape = ShapeEffect::unknown;
    }
  }
}

}  // namespace stoker::daemon
