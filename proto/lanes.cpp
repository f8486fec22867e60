#include "proto/lanes.hpp"

#include <cstring>

#include "proto/errors.hpp"

namespace stoker::proto {
namespace {

constexpr std::size_t kLaneRequestHeaderWords = 6;

}  // namespace

std::string encode(const LaneRequest& request) {
  const LaneCursors& cursors = request.cursors;
  std::vector<std::uint64_t> words{request.series,      request.number,     request.lanes,
                                   cursors.first_epoch, cursors.first_lane, cursors.batches_on};
  words.insert(words.end(), cursors.words.begin(), cursors.words.end());
  return {reinterpret_cast<const char*>(words.data()), std::span(words).size_bytes()};
}

LaneRequest decode_lane_request(std::string_view bytes) {
  std::vector<std::uint64_t> words(bytes.size() / sizeof(std::uint64_t));
  if (words.size() < kLaneRequestHeaderWords) throw BadMessage("a stream's ticket has no cursors");
  std::memcpy(words.data(), bytes.data(), std::span(words).size_bytes());
  return {words[0],
          words[1],
          static_cast<std::uint32_t>(words[2]),
          {words[3],
           static_cast<std::uint32_t>(words[4]),
           {words.begin() + kLaneRequestHeaderWords, words.end()},
           words[5]}};
}

}  // namespace stoker::proto
