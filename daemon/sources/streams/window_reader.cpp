#include "daemon/sources/streams/window_reader.hpp"

#include <algorithm>

#include "common/huge_pages.hpp"
#include "common/permutation.hpp"
#include "common/processes.hpp"
#include "common/ring/activity.hpp"
#include "daemon/sources/streams/stream_scan.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::concat;

/// Is thrown in a reader's thread to end it.
struct ReaderStopped {};

/// Lets a thread make its own decoder. The warnings were given when the stream opened.
class SilentReporter final : public Reporter {
 public:
  explicit SilentReporter(bool skips) : skips_(skips) {}

  void progress(const std::string& /*text*/) override {}
  void warn(const std::string& /*text*/) override {}
  [[nodiscard]] bool skips_bad_samples() const override { return skips_; }

 private:
  bool skips_;
};

/// Returns the size of a group's windows. The buffer has room for the one in use and for the next.
std::uint64_t full_window_bytes(const StreamSettings& settings, const LaneGroup& group) {
  return std::max<std::uint64_t>(settings.buffer / 2 / settings.lanes * group.lanes, 1);
}

}  // namespace

LaneGroup LaneGroup::of(std::uint64_t lane, std::uint64_t all_lanes, std::uint64_t all_shards) {
  const std::uint64_t position = lane * all_shards / all_lanes;
  if (all_shards >= all_lanes) return {lane, 1, position, (lane + 1) * all_shards / all_lanes - position};
  const auto first_lane_at = [&](std::uint64_t each) {
    return (each * all_lanes + all_shards - 1) / all_shards;
  };
  return {first_lane_at(position), first_lane_at(position + 1) - first_lane_at(position), position, 1};
}

class WindowReader::Scan final : public StreamScan {
 public:
  Scan(WindowReader& reader, const StreamedShards& shards, const Options& options)
      : StreamScan(shards.format, input_options(reader, shards, options)),
        reader_(reader),
        shards_(shards),
        options_(options) {
    SilentReporter reporter(shards.skips_bad_samples);
    decoder_ = shards.format.make_decoder(shards.arguments, *shards.first_samples, reporter);
    // The decoder knows the parts by the numbers that they have in the first samples.
    for (const SamplePart& part : shards.first_samples->parts()) part_number(part.name);
    known_parts_ = parts().size();
    all_fields_.assign(decoder_->fields().size(), true);
    fields_.resize(all_fields_.size());
  }

  void run() {
    for (WindowStart start = options_.start; start.round == 0 || shards_.settings.repeat;) {
      const std::uint64_t position = options_.group.first_position + start.shard;
      const common::Permutation order(shards_.paths.size(),
                                      common::derive(options_.ordering.key, start.round));
      file_ = options_.ordering.shuffle ? order(position) : position;
      begin_window(start);
      if (const std::optional<std::string> damage = scan_shard(shards_.paths[file_], start.offset)) {
        if (std::vector<Window::Entry>* lane = deal())
          keep({StreamSample::Kind::bad, stream_id(file_, kLargestOffset), {}, {}, *damage}, *lane);
      }
      start = start.shard + 1 < options_.group.shards ? WindowStart{start.round, start.shard + 1}
                                                      : WindowStart{start.round + 1};
      end_window(start);
    }
  }

  void leave_out(std::uint64_t offset, std::string_view why) override {
    if (!window_.left_out.empty()) return;
    window_.left_out =
        concat("the stream has entries that cannot be part of a sample and are not read, such as ",
               location(offset), ": ", why);
  }

 private:
  static ShardInput::Options input_options(WindowReader& reader, const StreamedShards& shards,
                                           const Options& options) {
    const auto count = [&reader](std::atomic<std::uint64_t>& counter) {
      counter.fetch_add(1, std::memory_order_relaxed);
      if (reader.stopping_) throw ReaderStopped();
    };
    const std::uint64_t quarter_window = full_window_bytes(shards.settings, options.group) / 4;
    const auto largest_range = std::clamp<std::uint64_t>(quarter_window, 256U << 10U, 2U << 20U);
    return {*shards.locator,
            {.timeout = shards.timeout,
             .first_range = largest_range / 2,
             .largest_range = largest_range,
             .ranges_ahead = options.ranges_ahead,
             .on_wait = [&reader, count](const std::string& /*note*/) { count(reader.waits_); }},
            [&reader, count] { count(reader.reads_); }};
  }

  void begin_window(const WindowStart& start) {
    const std::uint64_t full = full_window_bytes(shards_.settings, options_.group);
    // The very first windows are small, so that the first batch does not wait for the whole buffer.
    const bool is_early = start.round == 0 && start.shard == 0;
    const std::uint64_t bytes = is_early ? std::clamp(start.offset, (full + 15) / 16, full) : full;
    end_offset_ = start.offset + std::min(bytes, kLargestOffset);
    key_ = options_.ordering.key;
    for (const std::uint64_t value : {start.round, file_, start.offset}) key_ = common::derive(key_, value);
    // Each window starts at another lane, so that small windows do not favour the first.
    dealt_ = options_.ordering.shuffle || start != WindowStart() ? key_ % options_.group.lanes : 0;
    window_.start = start;
    window_.file = file_;
    window_.lanes.assign(options_.group.lanes, {});
    window_.records.clear();
    // Memory that is only reserved costs nothing, but growing would hold two copies for a while.
    constexpr std::uint64_t kMostReserved = std::uint64_t{1} << 30U;
    const std::uint64_t share = std::min(full / options_.group.lanes * options_.own_lanes, kMostReserved);
    window_.records.reserve(share + share / 4);
    common::prefer_huge_pages(window_.records.data(), share);
    window_.unread_part.clear();
    window_.left_out.clear();
  }

  void end_window(const WindowStart& next) {
    window_.next = next;
    for (std::size_t lane = 0; options_.ordering.shuffle && lane < window_.lanes.size(); ++lane) {
      std::vector<Window::Entry>& entries = window_.lanes[lane];
      common::Draws draws(common::derive(key_, lane));
      for (std::size_t left = entries.size(); left > 1; --left)
        std::swap(entries[left - 1], entries[draws.below(left)]);
    }
    reader_.hand_over(window_);
  }

  /// Returns the samples of the lane whose turn it is, or null if that lane is another rank's.
  std::vector<Window::Entry>* deal() {
    const std::uint64_t lane = dealt_++ % options_.group.lanes;
    return lane - options_.first_own_lane < options_.own_lanes ? &window_.lanes[lane] : nullptr;
  }

  void use(const ShardSample& sample) override {
    if (sample.offset >= end_offset_) {
      const WindowStart next{window_.start.round, window_.start.shard, sample.offset};
      end_window(next);
      begin_window(next);
    }
    if (parts().size() > known_parts_) note_unread_part();
    std::vector<Window::Entry>* lane = deal();
    if (lane == nullptr) return;
    const std::int64_t id = stream_id(file_, sample.offset);
    if (sample.damaged()) return keep({StreamSample::Kind::bad, id, {}, {}, sample.note}, *lane);
    const std::string_view key = decoder_->key(sample).value_or("");
    try {
      if (decoder_->drops_samples() && !decoder_->is_complete(sample, *this)) return;
      decoder_->decode(sample, *this, all_fields_, fields_);
      keep({StreamSample::Kind::good, id, key, fields_}, *lane);
    } catch (const common::BadSample& error) {
      read_intact_fields(fields_, [&](const std::vector<bool>& wanted) {
        decoder_->decode(sample, *this, wanted, fields_);
      });
      keep({StreamSample::Kind::bad, id, key, fields_, error.what()}, *lane);
    }
  }

  void keep(const StreamSample& sample, std::vector<Window::Entry>& lane) {
    lane.push_back({sample.id, window_.records.size()});
    append_record(sample, window_.records);
  }

  void note_unread_part() {
    const std::string& name = parts()[std::exchange(known_parts_, parts().size())].name;
    if (shards_.arguments.has("fields")) return;
    window_.unread_part = concat(path(), " has \"", name, "\", which ", shards_.first_samples->origin(),
                                 " lacks, so the stream does not read it: choose with fields what to read");
  }

  WindowReader& reader_;
  const StreamedShards& shards_;
  Options options_;
  std::unique_ptr<SampleDecoder> decoder_;
  std::size_t known_parts_ = 0;
  std::vector<bool> all_fields_;
  std::vector<common::TensorView> fields_;

  std::uint64_t file_ = 0;
  Window window_;
  std::uint64_t end_offset_ = 0;  ///< A sample that starts here or later belongs to the next window.
  std::uint64_t key_ = 0;
  std::uint64_t dealt_ = 0;
};

WindowReader::WindowReader(const StreamedShards& shards, const Options& options)
    : timeout_(shards.timeout), thread_([this, &shards, options] { run(shards, options); }) {}

WindowReader::~WindowReader() {
  stop();
  thread_.join();
}

void WindowReader::stop() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
}

void WindowReader::run(const StreamedShards& shards, const Options& options) {
  common::become_background_thread("stoker-lane");
  try {
    Scan(*this, shards, options).run();
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    failure_ = std::current_exception();
    changed_.notify_all();
  }
}

void WindowReader::hand_over(Window& window) {
  std::unique_lock lock(mutex_);
  ready_ = &window;
  changed_.notify_all();
  changed_.wait(lock, [this] { return ready_ == nullptr || stopping_; });
  ready_ = nullptr;
  if (stopping_) throw ReaderStopped();
}

void WindowReader::replace_with_next(Window& window) {
  std::unique_lock lock(mutex_);
  std::uint64_t reads = reads_;
  std::uint64_t waits = waits_;
  auto last_heartbeat = common::Clock::now();
  const common::Seconds interval = std::min(common::Seconds(0.1), timeout_ / 4);
  while (!changed_.wait_for(lock, interval, [this] { return ready_ != nullptr || failure_; })) {
    // A request has a deadline of its own. While it waits, the heartbeats are rare enough for the supervisor
    // to warn of that, and frequent enough that it does not kill the reader.
    const bool waits_for_server = common::Clock::now() - last_heartbeat >= timeout_ / 3 && waits_ != waits;
    if (reads_ == reads && !waits_for_server) continue;
    common::Activity::heartbeat();
    reads = reads_;
    waits = waits_;
    last_heartbeat = common::Clock::now();
  }
  if (ready_ == nullptr) std::rethrow_exception(failure_);
  std::swap(window, *std::exchange(ready_, nullptr));
  changed_.notify_all();
}

}  // namespace stoker::daemon
