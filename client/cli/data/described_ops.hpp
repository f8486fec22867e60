#pragma once

#include <map>
#include <string>
#include <vector>

#include "proto/op_traits.hpp"

namespace stoker::cli {

/// An op of a spec, with the traits that its declaration gives it.
struct DescribedOp {
  proto::Document options;
  proto::OpTraits traits;
};

/// The ops of each field, by the field's name.
using DescribedChains = std::map<std::string, std::vector<DescribedOp>>;

/// Describes the member "ops" of a spec. The declarations are part of stokerd, so this runs that program if
/// there is any op. An op that stokerd does not know has no trait set. Throws DaemonUnavailable.
DescribedChains describe_chains(const proto::Document& chains);

}  // namespace stoker::cli
