#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "daemon/codecs/image/jpeg/frame.hpp"
#include "daemon/codecs/image/jpeg/state_machine.hpp"
#include "daemon/codecs/image/raster.hpp"

namespace stoker::daemon::jpeg {

/// The state that the decoder needs to start at an MCU.
struct Checkpoint {
  std::uint32_t bit = 0;  ///< The position in the scan, not counting its stuffing bytes and markers.
  std::array<std::int16_t, kMaxComponents> dc{};
};

/// A frame's entropy-coded data, without its stuffing bytes and markers, and the codes to read it with.
class Scan {
 public:
  /// Returns false if the frame's codes or markers are damaged.
  bool open(const Frame& frame);

  [[nodiscard]] const StateMachine& machine() const { return machine_; }
  StateMachine& machine() { return machine_; }
  /// It has kScanSlack zeros after it.
  [[nodiscard]] const std::uint8_t* data() const { return data_; }
  [[nodiscard]] std::uint64_t bits() const { return bits_; }
  [[nodiscard]] std::int64_t mcus() const { return mcus_; }
  /// Returns the number of MCUs in a restart interval. A scan with no restart markers is one interval.
  [[nodiscard]] std::int64_t interval() const { return interval_; }
  /// Returns the bit at which each interval starts.
  [[nodiscard]] const std::vector<std::uint32_t>& restarts() const { return restarts_; }

 private:
  bool unstuff(std::span<const std::uint8_t> scan);

  StateMachine machine_;
  const std::uint8_t* data_ = nullptr;
  std::uint64_t bits_ = 0;
  std::int64_t mcus_ = 0;
  std::int64_t interval_ = 0;
  std::vector<std::uint32_t> restarts_;
  Scratch bytes_;
};

}  // namespace stoker::daemon::jpeg
