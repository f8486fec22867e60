#include "daemon/sources/shards/shard_source.hpp"

#include <algorithm>
#include <deque>

#include "daemon/cache/bytes.hpp"
#include "daemon/sources/files/file_list.hpp"
#include "daemon/sources/files/payload.hpp"
#include "daemon/sources/missing.hpp"
#include "daemon/sources/shards/index/shard_index.hpp"
#include "daemon/sources/shards/sample_decoder.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;

class ShardSource final : public Source, private ScannedSamples {
 public:
  ShardSource(const ShardFormat& format, const std::vector<std::string>& paths,
              const proto::Arguments& arguments, Reporter& reporter)
      : info_{.fields = {}, .classes = {}, .origin = origin_of(paths), .reads_ahead = true},
        index_(format, paths,
               arguments.has("index") ? std::optional(arguments.path_or_address("index")) : std::nullopt,
               info_.origin, reporter) {
    info_.remote = index_.remote();
    info_.count = index_.directory().samples();
    info_.fingerprint = index_.directory().totals().fingerprint;
    // The reports and the decoder may read samples.
    begin_scan(reporter);
    report_faults(reporter);
    decoder_ = format.make_decoder(arguments, *this, reporter);
    end_scan();
    info_.fields = decoder_->fields();
    all_fields_.assign(info_.fields.size(), true);
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }

  std::string_view name(std::uint64_t id) override {
    if (id >= info_.count) return {};
    // A sample that is about to be read has to wait for its entry anyway.
    const bool may_wait = std::ranges::count(expected_, id) > 0;
    if (const auto found = may_wait || !index_.is_entry_in_flight(id) ? index_.peek(id) : std::nullopt)
      return name_of(*found);
    const SamplePlace place = index_.directory().place_of(id);
    return name_.assign(index_.shards().path(place.shard))
        .append(", its sample ")
        .append(std::to_string(place.number));
  }

  std::string_view key(std::uint64_t id) override {
    std::optional<ShardSample> found = index_.peek(id);
    if (!found) found = index_.look_up(id);
    // This runs in the template, whose later workers must not share what the lookup has opened.
    index_.close_index_file();
    const std::optional<std::string_view> own = decoder_->key(*found);
    return own ? *own : name_of(*found);
  }

  void expect(std::uint64_t id) override { expected_.at(expect_calls_++ % expected_.size()) = id; }

  void read_ahead(std::uint64_t id) override {
    index_.read_entry_ahead(id);
    hinted_.push_back(id);
  }

  void start_reading_ahead() override {
    index_.start_reading_ahead();
    follow_hints(0);
  }

  void begin_scan(Reporter& reporter) override { index_.begin_scan(reporter); }
  void end_scan() override { index_.end_opening(); }

  void read(std::uint64_t id, std::span<common::TensorView> fields) override {
    read_fields(id, all_fields_, fields);
  }

  void read_fields(std::uint64_t id, const std::vector<bool>& wanted,
                   std::span<common::TensorView> fields) override {
    STOKER_CHECK(fields.size() == info_.fields.size());
    if (!hinted_.empty()) {
      const auto own = std::ranges::find(hinted_, id);
      follow_hints(own == hinted_.end() ? 0 : own - hinted_.begin() + 1);
      // Until this sample arrives, the worker has nothing better to do than to wait for the next entry.
      while (!hinted_.empty() && is_in_flight(id)) follow_hints(1);
    }
    const ShardSample found = index_.look_up(id);
    if (found.damaged()) throw common::BadSample(std::string(found.note));
    decoder_->decode(found, *this, wanted, fields);
  }

  [[nodiscard]] bool drops_samples() const { return decoder_->drops_samples(); }

  /// Returns the ids of the samples that have every field, and of the damaged ones. If that takes a pass over
  /// the files, the result is kept in the cache directory, after a hash of the files' states.
  SampleIds complete_samples(Reporter& reporter) {
    const auto find = [&] {
      return scan_samples(*this, std::bind_front(&ShardSource::is_complete, this), "checking", reporter);
    };
    const std::string key = decoder_->completeness_key();
    if (key.empty()) return find();
    Hasher states;
    const Shards& shards = index_.shards();
    for (std::size_t shard = 0; shard < shards.count(); ++shard) states.add(bytes_of(shards.state(shard)));
    const std::uint64_t state = states.value();
    const auto build = [&](const Append& append) {
      append(bytes_of(state));
      append(bytes_of_all<std::uint64_t>(find()));
    };
    const CachedFile cached = Cache(reporter).open_or_build(
        {.kind = "complete",
         .path = concat(info_.origin, " (features ", std::hex, hash(key), ")"),
         .version = 1,
         .usable = [&](std::string_view payload) { return payload.starts_with(bytes_of(state)); },
         .build = build});
    const std::string_view stored = cached.payload.substr(sizeof(state));
    const auto ids = PayloadReader(stored).get_all<std::uint64_t>(stored.size() / sizeof(std::uint64_t));
    return {ids.begin(), ids.end()};
  }

 private:
  [[nodiscard]] const std::string& origin() const override { return info_.origin; }
  [[nodiscard]] std::uint64_t count() const override { return info_.count; }
  [[nodiscard]] std::uint64_t damaged() const override { return index_.directory().totals().damaged; }
  [[nodiscard]] ShardSample sample(std::uint64_t id) override { return index_.look_up(id); }
  [[nodiscard]] const std::vector<SamplePart>& parts() const override { return index_.directory().parts(); }

  std::string_view read(const ShardSample& /*found*/, std::uint64_t offset, std::size_t size,
                        std::vector<char>& buffer) override {
    return index_.read({offset, size}, buffer);
  }

  std::string_view name_of(const ShardSample& found) {
    name_.clear();
    index_.shards().append_location(found.shard, found.offset, name_);
    if (const auto key = decoder_ ? decoder_->label(found) : std::nullopt) name_.append(", ").append(*key);
    return name_;
  }

  /// Reads ahead for the hinted samples whose entries have arrived, in their order. It waits for the entries
  /// of the first `needed` samples.
  void follow_hints(std::ptrdiff_t needed) {
    for (; !hinted_.empty(); hinted_.pop_front(), --needed) {
      if (index_.is_entry_in_flight(hinted_.front())) {
        if (needed <= 0) break;
        index_.start_reading_ahead();
      }
      const std::optional<ShardSample> found = index_.peek(hinted_.front());
      if (!found || found->damaged()) continue;
      decoder_->for_each_range(*found, [&](std::uint64_t offset, std::uint64_t size) {
        index_.read_ahead({offset, size});
      });
    }
    index_.start_reading_ahead();
  }

  /// Returns whether some of the sample's bytes have been requested from a server, and have not arrived.
  bool is_in_flight(std::uint64_t id) {
    const std::optional<ShardSample> found = index_.peek(id);
    if (!found || found->damaged()) return false;
    bool awaited = false;
    decoder_->for_each_range(*found, [&](std::uint64_t offset, std::uint64_t size) {
      awaited = awaited || (size > 0 && index_.shards().is_in_flight(found->shard, offset, size));
    });
    return awaited;
  }

  bool is_complete(std::uint64_t id) {
    const ShardSample found = index_.look_up(id);
    try {
      return found.damaged() || decoder_->is_complete(found, *this);
    } catch (const common::BadSample& error) {
      throw BadSpec(concat(name_of(found), ": ", error.what()));
    }
  }

  void report_faults(Reporter& reporter) {
    const IndexTotals& totals = index_.directory().totals();
    if (const LeftOut& left_out = index_.directory().left_out(); left_out.count > 0) {
      std::string location;
      index_.shards().append_location(totals.first_left_out_shard, left_out.offset, location);
      reporter.warn(concat(left_out.count, left_out.count == 1 ? " entry of " : " entries of ", info_.origin,
                           " cannot be part of a sample and will not be read. The first is ", location, ": ",
                           left_out.why));
    }
    if (info_.count == 0) throw BadSpec(concat("there is no sample in ", info_.origin));
    if (totals.damaged == 0) return;
    const ShardSample found = index_.look_up(totals.first_damaged);
    const std::string first = concat(name_of(found), ": ", found.note);
    if (totals.damaged == info_.count) throw BadSpec("no sample can be read. The first is " + first);
    reporter.warn(concat(totals.damaged, " of ", info_.count, " samples cannot be read, and need ",
                         "on_error=\"skip\" or a new copy of the file. The first is ", first));
  }

  SourceInfo info_;
  ShardIndex index_;
  std::unique_ptr<SampleDecoder> decoder_;
  std::vector<bool> all_fields_;
  std::string name_;
  /// The samples to read ahead for. They wait here for their entries, if the index is on a server.
  std::deque<std::uint64_t> hinted_;
  /// The ids that expect() was last given, in a circular buffer.
  std::vector<std::uint64_t> expected_ = std::vector<std::uint64_t>(8, UINT64_MAX);
  std::size_t expect_calls_ = 0;
};

}  // namespace

std::unique_ptr<Source> open_indexed_shards(const ShardFormat& format, const proto::Arguments& arguments,
                                            Reporter& reporter) {
  // A mistake in these options must not wait for a long scan to be found.
  parse_selections(arguments);
  const MissingOption checked(arguments);
  auto source = std::make_unique<ShardSource>(format, list_shards(arguments, format.paths_option, reporter),
                                              arguments, reporter);
  if (!source->drops_samples()) return source;
  SampleIds complete = source->complete_samples(reporter);
  return drop_incomplete(std::move(source), std::move(complete));
}

}  // namespace stoker::daemon
