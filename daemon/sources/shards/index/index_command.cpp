#include "daemon/sources/shards/index/index_command.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <iostream>
#include <iterator>
#include <thread>

#include "common/channel.hpp"
#include "daemon/cache/bytes.hpp"
#include "daemon/sources/definition.hpp"
#include "daemon/sources/files/file_list.hpp"
#include "daemon/sources/shards/index/index_writer.hpp"
#include "daemon/sources/shards/index/parallel_scan.hpp"
#include "proto/index_request.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;

/// Sends reports to the command, on standard output.
class CommandReporter final : public Reporter {
 public:
  explicit CommandReporter(common::Seconds timeout) : timeout_(timeout) {}

  void send(const proto::Message& message) {
    channel_.send(message);
    while (!channel_.flush()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

  void progress(const std::string& text) override {
    const common::Clock::time_point now = common::Clock::now();
    if (now - last_progress_ < std::chrono::milliseconds(50)) return;
    last_progress_ = now;
    send(proto::Progress{text});
  }
  void warn(const std::string& text) override { send(proto::Warning{text}); }
  [[nodiscard]] common::Seconds timeout() const override { return timeout_; }

 private:
  common::Channel channel_{common::Fd(STDOUT_FILENO)};
  common::Clock::time_point last_progress_;
  common::Seconds timeout_;
};

/// Returns the definition of a source of shards, and its options. It looks inside a source that wraps
/// another.
std::pair<const SourceDefinition&, proto::Document> find_shard_source(proto::Document source) {
  while (!source["source"].is_null()) source = source["source"];
  const std::string kind = source["kind"].text().value_or("");
  for (const SourceDefinition& each : source_definitions()) {
    if (each.schema.name == kind && each.shard_format != nullptr) return {each, source};
  }
  throw BadSpec(
      concat("only the shards of webdataset, tfrecord, recordio and jsonl have an index, and DATA is for ",
             kind.empty() ? "no source" : "the source " + kind));
}

/// Maps the file that the index will replace, if there is one. Throws BadSpec if that is something else.
MappedFile map_earlier_index(const std::string& path) {
  const common::Fd file = common::open_file(path.c_str(), O_RDONLY | O_NONBLOCK);
  if (!file && errno == ENOENT) return {};
  if (!file) fail_to_write(path);
  std::optional<MappedFile> mapping = MappedFile::of(file.get());
  if (!mapping || !std::filesystem::is_regular_file(path) ||
      !bytes_of(kIndexMagic).starts_with(mapping->bytes().substr(0, kIndexMagic.size()))) {
    throw BadSpec(path + " exists, and is not an index: give -o the name of a new file");
  }
  return std::move(*mapping);
}

/// Writes the index under another name and then renames it. Returns the number of samples.
std::uint64_t write_index_file(const ShardFormat& format, const Shards& shards, const KnownShards& known,
                               const std::string& path, Reporter& reporter) {
  const std::string temporary = path + ".stoker-new";
  const common::Fd file(::open(temporary.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file) fail_to_write(temporary);
  try {
    const Append append = [&](std::string_view bytes) {
      if (!common::write_all(file.get(), bytes)) fail_to_write(temporary);
    };
    IndexWriter writer(format, true, append);
    for (std::size_t shard = 0; shard < shards.count(); ++shard) {
      reporter.progress(concat("writing ", path, ": ", shard, " of ", shards.count(), " shards"));
      writer.add(shards, shard, known.table_of(shard).value());
    }
    writer.finish();
    if (writer.samples() == 0) throw BadSpec("there is no sample in the shards");
    if (::fsync(file.get()) != 0 || ::rename(temporary.c_str(), path.c_str()) != 0) fail_to_write(path);
    if (writer.damaged() > 0) {
      reporter.warn(concat(writer.damaged(), " of ", writer.samples(),
                           " samples cannot be read: stoker check lists them"));
    }
    return writer.samples();
  } catch (...) {
    ::unlink(temporary.c_str());
    throw;
  }
}

/// Returns the line that says what was done.
std::string make_index_file(const proto::IndexRequest& request, Reporter& reporter) {
  const auto [definition, options] = find_shard_source(request.source);
  const ShardFormat& format = *definition.shard_format;
  const proto::Arguments arguments(options, definition.schema, "kind");
  std::error_code error;
  const std::string path = std::filesystem::is_symlink(request.output, error)
                               ? std::filesystem::weakly_canonical(request.output).string()
                               : request.output;
  // The files are listed before the journal exists, so that no pattern matches a new journal.
  const std::vector<std::string> paths = list_shards(arguments, format.paths_option, reporter);
  IndexJournal journal(path + ".stoker-journal", reporter);
  const MappedFile earlier = map_earlier_index(path);
  Shards shards(paths, {}, PageStore::for_shards_beside, reporter);

  KnownShards known(format, shards, true, reporter);
  known.learn_from(earlier.bytes());
  journal.replay(known);
  const std::vector<std::size_t> unknown = known.unknown();
  scan_in_parallel(format, shards, unknown, request.workers, journal, reporter);
  journal.replay(known);
  const std::uint64_t samples = write_index_file(format, shards, known, path, reporter);
  journal.clear();
  return concat(
      "wrote ", request.output, ": ", samples, samples == 1 ? " sample in " : " samples in ", shards.count(),
      shards.count() == 1 ? " shard" : " shards",
      unknown.size() == shards.count() ? "" : concat(", of which ", unknown.size(), " had to be read"));
}

}  // namespace

int run_index_command() {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  // With this signal ignored, exceeding the limit on file size is an ordinary write error.
  std::signal(SIGXFSZ, SIG_IGN);
  std::optional<proto::IndexRequest> request;
  try {
    request = proto::IndexRequest::unpack(std::string(std::istreambuf_iterator(std::cin), {}));
  } catch (const std::exception& error) {
    std::cerr << "stokerd " << proto::kIndexFlag << ": " << error.what() << '\n';
    return 1;
  }
  CommandReporter reporter{common::Seconds(request->timeout)};
  try {
    reporter.send(proto::Progress{make_index_file(*request, reporter)});
    return 0;
  } catch (const std::exception& error) {
    reporter.send(proto::Refused{error.what(), false});
    return 1;
  }
}

}  // namespace stoker::daemon
