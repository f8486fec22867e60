#include "daemon/remote/download.hpp"

#include <algorithm>

namespace stoker::daemon {
namespace {

/// This is enough to tell a file's format.
constexpr std::uint64_t kSmallestRange = std::uint64_t{128} << 10U;

}  // namespace

void Download::open(Target target, bool will_seek) {
  seek(0);
  target_ = std::move(target);
  range_size_ = will_seek ? kSmallestRange : std::max(options_.first_range, kSmallestRange);
  client_->add({.target = &target_, .end = range_size_, .done = [this](Outcome& outcome) {
                  // Only an empty object ends before its first byte, and it reads as an empty file does.
                  if (outcome.beyond_end) {
                    version_ = {};
                    return;
                  }
                  outcome.check();
                  version_ = std::move(outcome.version);
                  ranged_ = outcome.ranged;
                  ranges_.push_back({outcome.body.size(), std::move(outcome.body)});
                }});
  while (client_->unfinished() > 0) wait();
  options_.answered = true;
  if (will_seek) range_size_ = options_.largest_range;
}

void Download::seek(std::uint64_t offset) {
  // The connections are kept unless there are requests to cancel.
  if (!client_ || client_->unfinished() > 0) client_.emplace(options_.timeout, options_.answered);
  ranges_.clear();
  position_ = offset;
}

std::size_t Download::read(std::span<char> out) {
  std::size_t done = 0;
  while (done < out.size() && position_ < version_.size) {
    if (ranges_.empty()) request_ahead();
    Range& range = ranges_.front();
    if (range.consumed == range.bytes.size()) {
      range.bytes.clear();
      range.consumed = 0;
      request_ahead();
      wait();
    }
    const std::size_t count = range.bytes.copy(out.data() + done, out.size() - done, range.consumed);
    range.consumed += count;
    position_ += count;
    done += count;
    if (position_ < range.end) continue;
    spare_ = std::move(range.bytes);
    ranges_.pop_front();
  }
  return done;
}

void Download::request_ahead() {
  while (ranges_.size() < options_.ranges_ahead) {
    const std::uint64_t begin = ranges_.empty() ? position_ : ranges_.back().end;
    if (begin == version_.size) return;
    range_size_ = std::min(4 * range_size_, options_.largest_range);
    // A server that ignores ranges is asked once. Its reply arrives only as fast as it is read.
    Range& range =
        ranges_.emplace_back(Range{ranged_ ? std::min(begin + range_size_, version_.size) : version_.size});
    range.bytes = std::exchange(spare_, {});
    range.bytes.clear();
    range.bytes.reserve(std::min(range.end - begin, range_size_));
    client_->add({.target = &target_,
                  .begin = begin,
                  .end = range.end,
                  .expected = &version_,
                  .take = [&range](std::string_view bytes) { range.bytes.append(bytes); }});
  }
}

void Download::wait() {
  options_.on_wait(client_->retry_note());
  client_->step();
}

}  // namespace stoker::daemon
