#include "daemon/pipeline/registry.hpp"

#include <algorithm>
#include <array>

#include "proto/errors.hpp"
#include "proto/text.hpp"

// The table of ops, in the order of their names. OP(name) stands for define_name() in the op's file.
#define STOKER_OPS(OP)     \
  OP(auto_augment)         \
  OP(cast)                 \
  OP(center_crop)          \
  OP(color_jitter)         \
  OP(cutmix)               \
  OP(decode_audio)         \
  OP(decode_image)         \
  OP(decode_npy)           \
  OP(decode_video)         \
  OP(field)                \
  OP(follow)               \
  OP(gaussian_blur)        \
  OP(layout)               \
  OP(log_mel)              \
  OP(mixup)                \
  OP(normalize)            \
  OP(one_hot)              \
  OP(pad)                  \
  OP(pad_sequence)         \
  OP(plugin_op)            \
  OP(python)               \
  OP(quantize)             \
  OP(rand_augment)         \
  OP(random_affine)        \
  OP(random_apply)         \
  OP(random_choice)        \
  OP(random_crop)          \
  OP(random_erasing)       \
  OP(random_flip)          \
  OP(random_grayscale)     \
  OP(random_resized_crop)  \
  OP(random_rotation)      \
  OP(random_solarize)      \
  OP(random_vertical_flip) \
  OP(read_file)            \
  OP(reshape)              \
  OP(resize)               \
  OP(scale_jitter)         \
  OP(tokenize)             \
  OP(trivial_augment_wide)

#define STOKER_DECLARE_OP(name) OpDefinition define_##name();
#define STOKER_DEFINE_OP(name) define_##name(),

namespace stoker::daemon {

// NOLINTNEXTLINE(readability-redundant-declaration): a unity build may have seen the definitions.
STOKER_OPS(STOKER_DECLARE_OP)

namespace {

/// Refuses an entry of `list` that names none of the ops which have the function `compile`.
template <class Compile>
[[noreturn]] void refuse_unknown_op(const proto::Document& options, std::string_view list,
                                    Compile OpDefinition::*compile) {
  std::vector<std::string_view> names;
  for (const OpDefinition& op : op_definitions()) {
    if (op.*compile != nullptr) names.push_back(op.schema.name);
  }
  proto::Arguments(options, proto::concat("an entry of ", list)).refuse("op", proto::alternatives(names));
}

}  // namespace

std::span<const OpDefinition> op_definitions() {
  static const std::array definitions{STOKER_OPS(STOKER_DEFINE_OP)};
  return definitions;
}

const OpDefinition* find_op(const proto::Document& options) {
  const std::optional<std::string> name = options["op"].text();
  const std::span<const OpDefinition> all = op_definitions();
  const auto found =
      std::ranges::find_if(all, [&](const OpDefinition& op) { return name == op.schema.name; });
  return found == all.end() ? nullptr : &*found;
}

OpTraits traits_of(const proto::Document& options) {
  const OpDefinition* op = find_op(options);
  if (op == nullptr) return {};
  OpTraits traits = op->traits;
  if (op->refine_traits != nullptr) op->refine_traits(options, traits);
  return traits;
}

std::uint64_t with_fingerprint_of(const proto::Document& options, std::uint64_t fingerprint) {
  const OpDefinition* op = find_op(options);
  if (op != nullptr && op->fingerprint != nullptr)
    return common::derive(fingerprint, op->fingerprint(op->read(options)));
  for (const proto::Document& held :
       (op == nullptr ? options : options["ops"]).list().value_or(std::vector<proto::Document>()))
    fingerprint = with_fingerprint_of(held, fingerprint);
  return fingerprint;
}

Op compile_op(const proto::Document& options, OpSignature& signature) {
  const OpDefinition* op = find_op(options);
  if (op != nullptr && op->traits.selects_input)
    throw proto::BadSpec(proto::concat(op->schema.name, " must be the first op of its chain"));
  if (op != nullptr && op->compile == nullptr && op->compile_batch != nullptr)
    throw proto::BadSpec(proto::concat(op->schema.name, " works on whole batches: list it in batch_ops"));
  if (op == nullptr || op->compile == nullptr) refuse_unknown_op(options, "ops", &OpDefinition::compile);

  signature.op = op->schema.name;
  if (signature.type.kind == proto::FieldKind::sparse) signature.refuse("dense values");
  if (signature.type.kind == proto::FieldKind::bytes_list) {
    throw proto::BadSpec(proto::concat(signature.op,
                                       " takes one value, not a list of bytes: choose one, or decode ",
                                       "them all, in a Python op"));
  }
  if (signature.padder) {
    throw proto::BadSpec(
        proto::concat(signature.op, " follows a pad_sequence with no length: put that last, or give it one"));
  }
  Op compiled = op->compile(op->read(options), signature);
  // Compiling the ops that it holds has changed the name.
  signature.op = op->schema.name;
  return compiled;
}

BatchOp compile_batch_op(const proto::Document& options, BatchSignature& signature) {
  const OpDefinition* op = find_op(options);
  if (op == nullptr || op->compile_batch == nullptr)
    refuse_unknown_op(options, "batch_ops", &OpDefinition::compile_batch);
  return op->compile_batch(op->read(options), signature);
}

}  // namespace stoker::daemon
