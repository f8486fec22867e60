#pragma once

// A stream has no index. Its data is dealt to a fixed number of *lanes*, and those are dealt to the ranks.
// One process of each rank's queue, the *reader*, takes samples from the rank's lanes for all of its batches.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace stoker::proto {

/// Describes an opened stream.
struct StreamShape {
  std::uint32_t lanes = 0;
  std::uint32_t cursor_words = 0;  ///< The size of one lane's cursor.
  bool endless = false;

  bool operator==(const StreamShape&) const = default;
};

/// The words of a lane that has no samples left are all this. Those of a lane at its start are all 0. Only
/// the source knows what any others mean.
inline constexpr std::uint64_t kEndedLaneWord = UINT64_MAX;

/// Says where some neighbouring lanes are.
struct LaneCursors {
  std::uint64_t first_epoch = 0;  ///< The epoch in which the lanes started. Their order depends on it.
  std::uint32_t first_lane = 0;
  std::vector<std::uint64_t> words{};  ///< Each lane's cursor in turn. It is empty if all are at their start.
  std::uint64_t batches_on = 0;        ///< The number of batches that must be passed over from there.

  bool operator==(const LaneCursors&) const = default;
};

/// The payload of a stream's ticket. A reader that has just read the batch before goes on. Any other, such as
/// one that replaces a dead reader, starts from the cursors.
struct LaneRequest {
  std::uint64_t series = 0;  ///< It changes whenever the loader moves to another position.
  std::uint64_t number = 0;  ///< It counts the batches of the series.
  std::uint32_t lanes = 0;   ///< The number of lanes that the rank has.
  LaneCursors cursors{};     ///< The newest that the loader knows. They lead to the start of this batch.
};

std::string encode(const LaneRequest& request);
/// Throws BadMessage if the bytes are too few.
LaneRequest decode_lane_request(std::string_view bytes);

}  // namespace stoker::proto
