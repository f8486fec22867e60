#include "daemon/ops/policy/nested_ops.hpp"
#include "daemon/pipeline/image_options.hpp"

namespace stoker::daemon {
namespace {

std::vector<Branch> all_or_none(const proto::Document& ops, double chance) {
  return {{ops.list().value_or(std::vector{ops}), chance}, {{}, 1 - chance}};
}

std::vector<Branch> read_all_or_none(const proto::Arguments& arguments) {
  if (!arguments["ops"].list()) arguments.refuse("ops", "a list of ops");
  return all_or_none(arguments["ops"], arguments.number("p"));
}

}  // namespace

OpDefinition define_random_apply() {
  return {.schema = {"random_apply",
                     "Runs a list of ops with probability p.",
                     {Parameter::structure("ops"), chance_parameter(0.5)}},
          .refine_traits = [](const proto::Document& options,
                              OpTraits& traits) { add_traits_of(all_or_none(options["ops"], 1), traits); },
          .compile =
              [](const proto::Arguments& arguments, OpSignature& signature) {
                return compile_branches(read_all_or_none(arguments), signature);
              },
          .compile_batch =
              [](const proto::Arguments& arguments, BatchSignature& signature) {
                return compile_batch_branches(read_all_or_none(arguments), signature);
              }};
}

}  // namespace stoker::daemon
