#include "daemon/sources/streams/first_samples.hpp"

#include "daemon/sources/files/file_list.hpp"
#include "daemon/sources/streams/stream_scan.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

// A stream's types depend on these limits, so they must not change.

/// The scan stops at the first sample that starts beyond this offset, or once it has this many.
constexpr std::uint64_t kFirstSamplesBytes = std::uint64_t{2} << 20U;
constexpr std::size_t kMostFirstSamples = 1024;
/// If a shard ends with fewer samples than this, the scan goes on to the next, up to that many shards.
constexpr std::size_t kFewestFirstSamples = 16;
constexpr std::size_t kMostFirstShards = 8;

}  // namespace

class FirstSamples::Scan final : public StreamScan {
 public:
  Scan(const ShardFormat& format, Locator& locator, Reporter& reporter, FirstSamples& found)
      : StreamScan(format,
                   {locator,
                    {.timeout = reporter.timeout(),
                     .answered = false,
                     .first_range = kFirstSamplesBytes + kFirstSamplesBytes / 4,
                     .on_wait = [this, &reporter](const std::string& note) { report(reporter, note); }},
                    [this, &reporter] { report(reporter, ""); }}),
        found_(found) {}

  /// Returns what was wrong with the first sample or shard that could not be read.
  std::string run(const std::vector<std::string>& paths) {
    try {
      for (; shard_ < std::min(paths.size(), kMostFirstShards) && found_.count() < kFewestFirstSamples;
           ++shard_) {
        kept_up_to_.reset();
        if (const auto damage = scan_shard(paths[shard_], 0); damage && first_fault_.empty())
          first_fault_ = *damage;
      }
    } catch (const Enough&) {
      // The rest of the shard is left unread.
    }
    return first_fault_;
  }

  void leave_out(std::uint64_t /*offset*/, std::string_view /*why*/) override {}

 private:
  struct Enough {};

  void report(Reporter& reporter, const std::string& note) const {
    reporter.progress(proto::concat("reading the start of ", path(), note));
  }

  void use(const ShardSample& sample) override {
    if (sample.damaged()) {
      if (first_fault_.empty()) first_fault_ = proto::concat(location(sample.offset), ": ", sample.note);
    } else {
      // All the bytes that have been read are kept, so an earlier call may have kept some of this sample's.
      const std::uint64_t from = std::max(sample.offset, kept_up_to_.value_or(0));
      found_.samples_.push_back({shard_, sample.offset, sample.size, std::string(sample.note),
                                 found_.bytes_.size() - (from - sample.offset)});
      found_.bytes_ += bytes_from(from);
      kept_up_to_ = from + bytes_from(from).size();
    }
    if (found_.count() == kMostFirstSamples || (found_.count() > 0 && sample.offset > kFirstSamplesBytes))
      throw Enough();
  }

  FirstSamples& found_;
  std::size_t shard_ = 0;
  std::optional<std::uint64_t> kept_up_to_;
  std::string first_fault_;
};

FirstSamples::FirstSamples(const ShardFormat& format, const std::vector<std::string>& paths, Locator& locator,
                           Reporter& reporter)
    : origin_("the start of " + origin_of(paths)) {
  Scan scan(format, locator, reporter, *this);
  const std::string first_fault = scan.run(paths);
  parts_ = scan.parts();
  if (!samples_.empty()) return;
  throw proto::BadSpec(first_fault.empty() ? "there is no sample in " + origin_ : first_fault);
}

ShardSample FirstSamples::sample(std::uint64_t id) {
  const Kept& kept = samples_.at(id);
  return {id, kept.offset, kept.size, kept.note};
}

std::optional<std::uint32_t> FirstSamples::expect_part(std::string_view name) {
  if (!find_part(name)) parts_.push_back({std::string(name)});
  return find_part(name);
}

std::string_view FirstSamples::read(const ShardSample& sample, std::uint64_t offset, std::size_t size,
                                    std::vector<char>& /*buffer*/) {
  return std::string_view(bytes_).substr(samples_.at(sample.shard).start + (offset - sample.offset), size);
}

}  // namespace stoker::daemon
