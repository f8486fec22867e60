#include "daemon/codecs/image/jpeg/scan.hpp"

#include <algorithm>
#include <cstring>

#include "daemon/codecs/image/jpeg/entropy.hpp"

namespace stoker::daemon::jpeg {
namespace {

constexpr std::uint8_t kMarker = 0xff;
constexpr std::uint8_t kFirstRestart = 0xd0;
constexpr std::uint8_t kEndOfImage = 0xd9;
/// The limit keeps every bit position, including the slack, within the range of Checkpoint::bit.
constexpr std::size_t kLargestScan = std::size_t{1} << 28U;

}  // namespace

bool Scan::open(const Frame& frame) {
  mcus_ = frame.columns() * frame.rows();
  interval_ = frame.restart_interval != 0 ? std::min(frame.restart_interval, mcus_) : mcus_;
  return machine_.build(frame) && unstuff(frame.scan) && std::ssize(restarts_) == divide_up(mcus_, interval_);
}

bool Scan::unstuff(std::span<const std::uint8_t> scan) {
  if (scan.size() > kLargestScan) return false;
  std::uint8_t* const start = bytes_.room(std::ssize(scan) + kScanSlack);
  std::uint8_t* out = start;
  restarts_.assign(1, 0);
  for (const std::uint8_t* in = scan.data(), *end = in + scan.size();;) {
    const auto* marker = static_cast<const std::uint8_t*>(std::memchr(in, kMarker, end - in));
    if (marker == nullptr || marker + 1 == end) return false;
    out = std::copy(in, marker, out);
    in = marker + 2;
    if (marker[1] == kEndOfImage) break;
    if (marker[1] == 0) {
      *out++ = kMarker;
    } else if (marker[1] == kFirstRestart + (restarts_.size() - 1) % 8) {
      restarts_.push_back(static_cast<std::uint32_t>(8 * (out - start)));
    } else {
      return false;
    }
  }
  std::fill_n(out, kScanSlack, 0);
  data_ = start;
  bits_ = 8 * (out - start);
  return true;
}

}  // namespace stoker::daemon::jpeg
