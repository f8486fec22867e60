#pragma once

#include <cstdint>

#include "common/random.hpp"
#include "proto/batch_request.hpp"
#include "proto/state.hpp"

namespace stoker::client {

/// A ticket's key. The stream for a seed never changes, so neither may this.
inline std::uint64_t draws_key(std::uint64_t seed, std::uint64_t epoch, bool fetch) {
  constexpr std::uint64_t kStream = common::derive(0, "stream");
  constexpr std::uint64_t kFetch = common::derive(0, "fetch");
  return common::derive(common::derive(seed, fetch ? kFetch : kStream), epoch);
}

using proto::BatchRequest;
using proto::Cursor;

}  // namespace stoker::client
