#include "daemon/sources/shards/shard_source.hpp"

#include "daemon/cache/bytes.hpp"
#include "daemon/sources/files/file_list.hpp"
#include "daemon/sources/files/payload.hpp"
#include "daemon/sources/missing.hpp"
#include "daemon/sources/shards/sample_decoder.hpp"
#include "daemon/sources/shards/shard_index.hpp"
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
        shards_(paths, info_.origin, format.is_compressed, reporter),
        index_(format, shards_, info_.origin, reporter) {
    info_.remote = shards_.remote();
    info_.count = index_.totals().samples;
    info_.fingerprint = index_.totals().fingerprint;
    report_faults(reporter);
    // The decoder may read the first samples.
    begin_scan(reporter);
    decoder_ = format.make_decoder(arguments, *this, reporter);
    end_scan();
    info_.fields = decoder_->fields();
    all_fields_.assign(info_.fields.size(), true);
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }

  std::string_view name(std::uint64_t id) override {
    name_.clear();
    if (id >= info_.count) return name_;
    const ShardSample found = index_[id];
    shards_.append_location(found.shard, found.offset, name_);
    if (const auto key = decoder_ ? decoder_->key(found) : std::nullopt) name_.append(", ").append(*key);
    return name_;
  }

  std::string_view key(std::uint64_t id) override {
    const std::optional<std::string_view> own = decoder_->key(index_[id]);
    return own ? *own : name(id);
  }

  void read_ahead(std::uint64_t id) override {
    const ShardSample found = index_[id];
    if (found.damaged()) return;
    decoder_->for_each_range(found, [&](std::uint64_t offset, std::uint64_t size) {
      shards_.read_ahead(found.shard, offset, size);
    });
  }

  void start_reading_ahead() override { shards_.start_reading_ahead(); }
  void begin_scan(Reporter& reporter) override { shards_.begin_scan(reporter); }
  void end_scan() override { shards_.end_opening(); }

  void read(std::uint64_t id, std::span<common::TensorView> fields) override {
    read_fields(id, all_fields_, fields);
  }

  void read_fields(std::uint64_t id, const std::vector<bool>& wanted,
                   std::span<common::TensorView> fields) override {
    STOKER_CHECK(fields.size() == info_.fields.size());
    const ShardSample found = index_[id];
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
    for (std::size_t shard = 0; shard < shards_.count(); ++shard) states.add(bytes_of(shards_.state(shard)));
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
  [[nodiscard]] std::uint64_t damaged() const override { return index_.totals().damaged; }
  [[nodiscard]] ShardSample sample(std::uint64_t id) override { return index_[id]; }
  [[nodiscard]] const std::vector<SamplePart>& parts() const override { return index_.parts(); }

  std::string_view read(const ShardSample& found, std::uint64_t offset, std::size_t size,
                        std::vector<char>& buffer) override {
    if (buffer.size() < size) buffer.resize(size);
    shards_.read(found.shard, offset, std::span(buffer).first(size));
    return {buffer.data(), size};
  }

  bool is_complete(std::uint64_t id) {
    const ShardSample found = index_[id];
    try {
      return found.damaged() || decoder_->is_complete(found, *this);
    } catch (const common::BadSample& error) {
      throw BadSpec(concat(name(id), ": ", error.what()));
    }
  }

  void report_faults(Reporter& reporter) {
    const ShardIndex::Footer& totals = index_.totals();
    if (totals.left_out > 0) {
      std::string location;
      shards_.append_location(totals.first_left_out_shard, totals.first_left_out_offset, location);
      reporter.warn(concat(totals.left_out, totals.left_out == 1 ? " entry of " : " entries of ",
                           info_.origin, " cannot be part of a sample and will not be read. The first is ",
                           location, ": ", index_.why_first_left_out()));
    }
    if (totals.samples == 0) throw BadSpec(concat("there is no sample in ", info_.origin));
    if (totals.damaged == 0) return;
    const std::string first = concat(name(totals.first_damaged), ": ", index_[totals.first_damaged].note);
    if (totals.damaged == totals.samples) throw BadSpec("no sample can be read. The first is " + first);
    reporter.warn(concat(totals.damaged, " of ", totals.samples, " samples cannot be read, and need ",
                         "on_error=\"skip\" or a new copy of the file. The first is ", first));
  }

  SourceInfo info_;
  Shards shards_;
  ShardIndex index_;
  std::unique_ptr<SampleDecoder> decoder_;
  std::vector<bool> all_fields_;
  std::string name_;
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
