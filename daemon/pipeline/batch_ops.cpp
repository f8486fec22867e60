#include "daemon/pipeline/batch_ops.hpp"

#include "daemon/pipeline/registry.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

BatchOps::BatchOps(std::span<const proto::Document> ops) {
  for (const proto::Document& options : ops) {
    if (traits_of(options).names_fields)
      throw proto::BadSpec(
          "batch_ops: a Python function gets the whole batch, so leave inputs and outputs out");
    BatchOp op = traits_of(options).runs_in_python ? nullptr : compile_batch_op(options, signature_);
    ops_.emplace_back(std::move(op), common::Activity(proto::Stage::ops, find_op(options)->schema.name));
  }
}

void BatchOps::apply(std::size_t index, const BatchFields& fields, std::uint64_t key) const {
  const auto& [op, activity] = ops_.at(index);
  activity.enter();
  common::Draws draws(key);
  op(fields, draws);
}

void refuse_missing_batch_field(std::string_view field, std::span<const std::string> names) {
  const std::vector<std::string_view> known(names.begin(), names.end());
  throw proto::BadSpec(proto::concat("batch_ops: the batch has no field \"", field,
                                     "\": set the options image and label to ", proto::alternatives(known)));
}

void refuse_unstacked_batch_field(std::string_view field) {
  throw proto::BadSpec(proto::concat("batch_ops: \"", field,
                                     "\" must be a tensor with a row for each sample: ",
                                     "decode it, give its samples one size, and leave time_major out"));
}

}  // namespace stoker::daemon
