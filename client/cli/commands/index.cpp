#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <iostream>
#include <stoker/stoker.hpp>

#include "client/cli/commands/commands.hpp"
#include "client/cli/data/spec_for_data.hpp"
#include "client/cli/display/progress_bar.hpp"
#include "client/cli/display/terminal.hpp"
#include "client/src/api/encoding.hpp"
#include "client/src/queue/launcher.hpp"
#include "common/channel.hpp"
#include "common/errors.hpp"
#include "common/resources.hpp"
#include "common/spawn.hpp"
#include "proto/address.hpp"
#include "proto/file_names.hpp"
#include "proto/index_request.hpp"

namespace stoker::cli {
namespace {

/// Returns the format that the names of all the shards show.
std::string format_by_names(const std::vector<std::string>& paths) {
  std::string_view format;
  for (const std::string& path : paths) {
    const std::string name = proto::without_secrets(path);
    const std::string_view kind = proto::source_for_name(name).value_or("");
    if (kind == "parquet" || kind == "arrow")
      throw SpecError(
          proto::concat(one_line(name), " needs no index file, because ", kind, " files have their own"));
    if (std::ranges::count(kShardFormats, kind) == 0) {
      throw SpecError(one_line(name) +
                      " is not named like a .tar, .tfrecord, .rec or .jsonl file: name shards, as in " +
                      "'train/*.tar', and give --format if their names do not show it");
    }
    if (!format.empty() && kind != format) {
      throw SpecError(proto::concat(one_line(name), " is for ", kind, ", but the files before it are for ",
                                    format, ": make an index for each format"));
    }
    format = kind;
  }
  return std::string(format);
}

Spec spec_to_index(const IndexOptions& options) {
  const std::string& first = options.data.at(0);
  const bool is_pattern = first.find_first_of("*?[{") != std::string::npos && !std::filesystem::exists(first);
  if (!options.format && options.data.size() == 1 && !is_pattern && is_spec_file(first))
    return spec_for(first);
  const std::string format = options.format ? *options.format : format_by_names(options.data);
  const sources::Paths paths(std::vector<std::filesystem::path>(options.data.begin(), options.data.end()));
  if (format == "recordio") return {.source = sources::recordio(paths)};
  if (format == "jsonl") return {.source = sources::jsonl(paths)};
  return {.source = format == "tfrecord" ? sources::tfrecord(paths) : sources::webdataset(paths)};
}

/// A scan mostly waits for storage, so even a small machine gains from a few workers.
std::int64_t default_index_workers() {
  return std::clamp<std::int64_t>(common::Resources().usable_cpus(common::cpu_affinity().size()), 4, 16);
}

/// Starts the process that makes the index, with the socket for its standard input and output. Unlike
/// common::spawn, it leaves ignored signals ignored, so that a long scan survives under nohup.
pid_t start_indexer(int socket) {
  const std::vector<std::string> words{client::find_daemon(), std::string(proto::kIndexFlag)};
  const std::vector<char*> arguments = common::pointers_to(words);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, socket, STDOUT_FILENO);
  // Where this signal is ignored, the child's status would be lost.
  std::signal(SIGCHLD, SIG_DFL);
  pid_t child = 0;
  const int error = ::posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error == 0) return child;
  throw DaemonUnavailable(proto::concat(words[0], " cannot be started to make the index: ",
                                        std::strerror(error), ". Set STOKER_DAEMON to stokerd's path."));
}

/// Shows the indexer's reports until it ends, and returns the last one. Throws SpecError if it refuses.
std::string follow_indexer(common::Channel channel) {
  client::ProgressLine line;
  std::string latest;
  while (!channel.ended()) {
    const std::optional<common::Received> received = channel.receive(std::chrono::hours(1));
    if (!received) continue;
    if (const auto* refused = std::get_if<proto::Refused>(&received->message)) throw SpecError(refused->text);
    if (const auto* warning = std::get_if<proto::Warning>(&received->message)) {
      line.clear();
      client::print_warning(one_line(warning->text));
    } else {
      latest = std::get<proto::Progress>(received->message).text;
      line.show(latest);
    }
  }
  return latest;
}

}  // namespace

int index(const IndexOptions& options) {
  if (proto::is_address(options.output)) {
    throw SpecError(one_line(proto::without_secrets(options.output)) +
                    " is an address: give -o a local file, and then upload that");
  }
  const Spec spec = spec_to_index(options);
  const proto::IndexRequest request{
      client::to_document(spec)["source"], options.output,
      static_cast<std::size_t>(options.workers.value_or(default_index_workers())),
      options.timeout.value_or(spec.timeout)};
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    common::throw_errno("cannot make a socket");
  common::Fd own(ends[0]);
  clear_progress_on_signal();
  const pid_t indexer = start_indexer(common::Fd(ends[1]).get());
  if (!common::write_all(own.get(), request.pack()) || ::shutdown(own.get(), SHUT_WR) != 0)
    common::throw_errno("cannot send the request to stokerd");
  const std::string outcome = follow_indexer(common::Channel(std::move(own)));
  if (common::wait_for_child(indexer).value_or(0) != 0)
    throw Error("the process that was making the index has died: run the command again to go on");
  std::cout << one_line(outcome) << '\n';
  return 0;
}

}  // namespace stoker::cli
