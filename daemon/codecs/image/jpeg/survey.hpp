#pragma once

#include <vector>

#include "daemon/codecs/image/jpeg/entropy.hpp"
#include "daemon/codecs/image/jpeg/scan.hpp"

namespace stoker::daemon::jpeg {

/// Reads all of a scan without decoding its coefficients, to check it and to find every MCU's checkpoint.
class Survey {
 public:
  /// Returns false if the scan is damaged anywhere.
  bool run(const Frame& frame, Scan& scan);
  [[nodiscard]] const Checkpoint& checkpoint(std::int64_t mcu) const { return checkpoints_[mcu]; }

 private:
  /// A pass over a part of the scan, which records where each block ends.
  using Walk = Stretch<std::uint32_t>;

  /// Both find where each block starts, and where the last one of each restart interval ends.
  bool walk_intervals(const Scan& scan);
  bool walk_from_guesses(const Scan& scan);
  void find_checkpoints(const Frame& frame, const Scan& scan);

  std::vector<Walk> walks_;
  /// Each walk has `room_` positions here. The first is where it began, and the others are where its blocks
  /// end.
  std::uint32_t* positions_ = nullptr;
  std::int64_t room_ = 0;
  Scratch memory_;
  std::vector<Checkpoint> checkpoints_;
};

}  // namespace stoker::daemon::jpeg
