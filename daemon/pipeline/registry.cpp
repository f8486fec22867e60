#include "daemon/pipeline/registry.hpp"

#include <algorithm>
#include <array>

// The table of ops, in the order of their names. OP(name) stands for define_name() in the op's file.
#define STOKER_OPS(OP)    \
  OP(cast)                \
  OP(center_crop)         \
  OP(decode_audio)        \
  OP(decode_image)        \
  OP(decode_npy)          \
  OP(field)               \
  OP(follow)              \
  OP(layout)              \
  OP(normalize)           \
  OP(pad_sequence)        \
  OP(python)              \
  OP(quantize)            \
  OP(random_crop)         \
  OP(random_flip)         \
  OP(random_resized_crop) \
  OP(reshape)             \
  OP(resize)

#define STOKER_DECLARE_OP(name) OpDefinition define_##name();
#define STOKER_DEFINE_OP(name) define_##name(),

namespace stoker::daemon {

// NOLINTNEXTLINE(readability-redundant-declaration): a unity build may have seen the definitions.
STOKER_OPS(STOKER_DECLARE_OP)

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

}  // namespace stoker::daemon
