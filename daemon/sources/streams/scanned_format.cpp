#include "daemon/sources/streams/scanned_format.hpp"

#include "daemon/sources/files/file_list.hpp"
#include "daemon/sources/streams/first_samples.hpp"
#include "daemon/sources/streams/shard_stream.hpp"
#include "daemon/sources/streams/stream_scan.hpp"
#include "daemon/sources/streams/window_writer.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::concat;

/// What the scans of all a stream's threads share.
struct SharedByScans {
  SharedByScans(const ShardFormat& own_format, proto::Arguments own_arguments,
                const std::vector<std::string>& paths, Reporter& reporter)
      : format(own_format),
        arguments(std::move(own_arguments)),
        skips_bad_samples(reporter.skips_bad_samples()),
        first_samples(format, paths, locator, reporter) {}

  const ShardFormat& format;
  proto::Arguments arguments;
  bool skips_bad_samples;
  Locator locator;
  FirstSamples first_samples;
};

/// Decodes each sample that a scan finds, and passes it to a WindowWriter.
class WindowScan final : public StreamScan {
 public:
  WindowScan(SharedByScans& shared, WindowWriter& writer)
      : StreamScan(shared.format, {shared.locator, writer.download_options(), writer.hooks().on_bytes}),
        shared_(shared),
        writer_(writer) {
    SilentReporter reporter(shared.skips_bad_samples);
    decoder_ = shared.format.make_decoder(shared.arguments, shared.first_samples, reporter);
    // The decoder knows the parts by the numbers that they have in the first samples.
    for (const SamplePart& part : shared.first_samples.parts()) part_number(part.name);
    known_parts_ = parts().size();
    all_fields_.assign(decoder_->fields().size(), true);
    fields_.resize(all_fields_.size());
  }

  using StreamScan::scan_shard;

  void leave_out(std::uint64_t offset, std::string_view why) override {
    if (!writer_.window().left_out.empty()) return;
    writer_.window().left_out =
        concat("the stream has entries that cannot be part of a sample and are not read, such as ",
               location(offset), ": ", why);
  }

 private:
  void use(const ShardSample& sample) override {
    const bool is_own = writer_.begin_sample(sample.offset, lines_before());
    if (parts().size() > known_parts_) note_unread_part();
    if (!is_own) return;
    const std::int64_t id = stream_id(writer_.file(), sample.offset);
    if (sample.damaged()) return writer_.keep({StreamSample::Kind::bad, id, {}, {}, sample.note});
    const std::string_view label = decoder_->label(sample).value_or("");
    try {
      if (decoder_->drops_samples() && !decoder_->is_complete(sample, *this)) return;
      decoder_->decode(sample, *this, all_fields_, fields_);
      writer_.keep({StreamSample::Kind::good, id, label, fields_});
    } catch (const common::BadSample& error) {
      read_intact_fields(fields_, [&](const std::vector<bool>& wanted) {
        decoder_->decode(sample, *this, wanted, fields_);
      });
      writer_.keep({StreamSample::Kind::bad, id, label, fields_, error.what()});
    }
  }

  void note_unread_part() {
    const std::string& name = parts()[std::exchange(known_parts_, parts().size())].name;
    if (shared_.arguments.has("fields")) return;
    writer_.window().unread_part =
        concat(path(), " has \"", name, "\", which ", shared_.first_samples.origin(),
               " lacks, so the stream does not read it: choose with fields what to read");
  }

  SharedByScans& shared_;
  WindowWriter& writer_;
  std::unique_ptr<SampleDecoder> decoder_;
  std::size_t known_parts_ = 0;
  std::vector<bool> all_fields_;
  std::vector<common::TensorView> fields_;
};

std::vector<StreamSource::Example> decode_examples(FirstSamples& first, SampleDecoder& decoder) {
  std::vector<StreamSource::Example> examples;
  const std::vector<bool> all_fields(decoder.fields().size(), true);
  std::vector<common::TensorView> fields(all_fields.size());
  for (std::uint64_t id = 0; id < first.count() && examples.size() < StreamSource::kMostExamples; ++id) {
    const ShardSample sample = first.sample(id);
    try {
      decoder.decode(sample, first, all_fields, fields);
    } catch (const common::BadSample&) {
      continue;  // It is reported at its own position in the stream.
    }
    append_record({StreamSample::Kind::good, stream_id(first.shard_of(id), sample.offset),
                   decoder.label(sample).value_or(""), fields},
                  examples.emplace_back().record);
  }
  return examples;
}

}  // namespace

std::unique_ptr<StreamSource> open_shard_stream(const ShardFormat& format, const proto::Arguments& arguments,
                                                const StreamSettings& settings, Reporter& reporter) {
  std::vector<std::string> paths = list_shards(arguments, format.paths_option, reporter);
  const auto shared = std::make_shared<SharedByScans>(format, arguments, paths, reporter);
  const std::unique_ptr<SampleDecoder> decoder =
      format.make_decoder(arguments, shared->first_samples, reporter);
  const auto make_reader = [shared](WindowWriter& writer) -> ReadShard {
    return [scan = std::make_shared<WindowScan>(*shared, writer)](const std::string& path,
                                                                  const WindowStart& start) {
      return scan->scan_shard(path, start.offset, start.row);
    };
  };
  return make_shard_stream({{.identity = std::string(format.kind),
                             .fields = decoder->fields(),
                             .examples = decode_examples(shared->first_samples, *decoder),
                             .offset_label = " at byte ",
                             .make_reader = make_reader},
                            std::move(paths),
                            settings,
                            reporter.timeout()});
}

}  // namespace stoker::daemon
