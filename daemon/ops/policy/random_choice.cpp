#include <algorithm>
#include <cmath>
#include <numeric>

#include "daemon/ops/policy/nested_ops.hpp"

namespace stoker::daemon {
namespace {

/// Each choice is an op, or a list of them.
std::vector<Branch> choices_of(const proto::Document& ops) {
  std::vector<Branch> branches;
  for (const proto::Document& choice : ops.list().value_or(std::vector<proto::Document>()))
    branches.push_back({choice.list().value_or(std::vector{choice})});
  return branches;
}

std::vector<Branch> read_choices(const proto::Arguments& arguments) {
  std::vector<Branch> branches = choices_of(arguments["ops"]);
  if (branches.empty()) arguments.refuse("ops", "a list of at least one op");
  if (!arguments.has("p")) return branches;
  const std::vector<double> weights = arguments.numbers("p");
  if (weights.size() != branches.size() || std::ranges::min(weights) < 0 ||
      !std::isnormal(std::accumulate(weights.begin(), weights.end(), 0.0)))
    arguments.refuse("p", "one number for each op, none negative and not all zero");
  for (std::size_t i = 0; i < weights.size(); ++i) branches[i].weight = weights[i];
  return branches;
}

}  // namespace

OpDefinition define_random_choice() {
  return {
      .schema = {"random_choice",
                 "Runs one op of a list, chosen at random.",
                 {Parameter::structure("ops"), Parameter::numbers("p").optional()}},
      .refine_traits = [](const proto::Document& options,
                          OpTraits& traits) { add_traits_of(choices_of(options["ops"]), traits); },
      .compile = [](const proto::Arguments& arguments,
                    OpSignature& signature) { return compile_branches(read_choices(arguments), signature); },
      .compile_batch =
          [](const proto::Arguments& arguments, BatchSignature& signature) {
            return compile_batch_branches(read_choices(arguments), signature);
          }};
}

}  // namespace stoker::daemon
