#include "daemon/codecs/image/jpeg/scan.hpp"

#include <algorithm>
#include <cstring>

namespace stoker::daemon::jpeg {
namespace {

constexpr std::uint8_t kMarker = 0xff;
constexpr std::uint8_t kFirstRestart = 0xd0;
constexpr std::uint8_t kEndOfImage = 0xd9;
/// The limit keeps every bit position, including the slack, within the range of Checkpoint::bit.
constexpr std::size_t kLargestScan = std::size_t{1} << 28U;

}  // namespace

bool Scan::open(const Frame& frame) {
  state_ = {};
  mcu_ = 0;
  count_ = frame.columns() * frame.rows();
  interval_ = frame.restart_interval != 0 ? frame.restart_interval : count_;
  for (std::int64_t c = 0, table = 0; c < frame.count; ++c) {
    const Component& component = frame.components[c];
    // The chroma components nearly always share their codes.
    if (component.dc != frame.components[table].dc || component.ac != frame.components[table].ac) table = c;
    if (!dc_[table].build(component.dc, true) || !ac_[table].build(component.ac, false)) return false;
    for (std::int64_t y = 0; y < component.down; ++y) {
      for (std::int64_t x = 0; x < component.across; ++x) {
        state_.blocks.at(state_.block_count++) = {&dc_[table], &ac_[table], c, component.across, x, y, {}};
      }
    }
  }
  return unstuff(frame.scan) && std::ssize(restarts_) == (count_ - 1) / interval_;
}

bool Scan::unstuff(std::span<const std::uint8_t> scan) {
  if (scan.size() > kLargestScan) return false;
  std::uint8_t* const start = bytes_.room(std::ssize(scan) + ScanState::kSlack);
  std::uint8_t* out = start;
  restarts_.clear();
  for (const std::uint8_t* in = scan.data(), *end = in + scan.size();;) {
    const auto* marker = static_cast<const std::uint8_t*>(std::memchr(in, kMarker, end - in));
    if (marker == nullptr || marker + 1 == end) return false;
    out = std::copy(in, marker, out);
    in = marker + 2;
    if (marker[1] == kEndOfImage) break;
    if (marker[1] == 0) {
      *out++ = kMarker;
    } else if (marker[1] == kFirstRestart + restarts_.size() % 8) {
      restarts_.push_back(static_cast<std::uint32_t>(8 * (out - start)));
    } else {
      return false;
    }
  }
  std::fill_n(out, ScanState::kSlack, 0);
  state_.data = start;
  state_.end = 8 * (out - start);
  return true;
}

bool Scan::jump(std::int64_t mcu, const Checkpoint& checkpoint) {
  mcu_ = mcu;
  state_.at = checkpoint;
  return checkpoint.bit <= state_.end;
}

bool Scan::advance(std::int64_t mcu, std::optional<std::int64_t> column) {
  while (mcu_ < mcu) {
    const std::int64_t boundary = interval_ >= count_ ? count_ : (mcu_ / interval_ + 1) * interval_;
    const std::int64_t run = std::min(mcu, boundary) - mcu_;
    if (!(column ? decode_mcus(state_, *column, run) : skip_mcus(state_, run))) return false;
    if (column) *column += run;
    mcu_ += run;
    if (mcu_ == boundary && mcu_ < count_ && !restart()) return false;
  }
  return true;
}

bool Scan::restart() {
  const std::uint32_t next = restarts_[mcu_ / interval_ - 1];
  const bool at_marker = (state_.at.bit + 7) / 8 * 8 == next;
  state_.at = {next, {}};
  return at_marker;
}

}  // namespace stoker::daemon::jpeg
