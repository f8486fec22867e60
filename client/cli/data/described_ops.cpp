#include "client/cli/data/described_ops.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <optional>
#include <stoker/errors.hpp>
#include <system_error>

#include "client/src/queue/connection.hpp"
#include "client/src/queue/launcher.hpp"
#include "common/errors.hpp"
#include "common/fd.hpp"
#include "common/spawn.hpp"
#include "proto/text.hpp"

namespace stoker::cli {
namespace {

/// Returns a file in memory that holds the bytes, and whose offset is at its start.
common::Fd file_with(std::string_view bytes) {
  auto file = common::Fd::checked(::memfd_create("stoker-ops", MFD_CLOEXEC), "cannot make a file in memory");
  if (!common::write_all(file.get(), bytes) || ::lseek(file.get(), 0, SEEK_SET) != 0)
    common::throw_errno("cannot write a file in memory");
  return file;
}

/// Runs `program --traits`, and returns its output, or nothing if it fails.
std::optional<std::string> run_for_traits(const std::string& program, std::string_view question) {
  // Files, unlike pipes, cannot fill up and block either process.
  const common::Fd input = file_with(question);
  const common::Fd output = file_with({});
  try {
    // The status is lost where SIGCHLD is ignored, so an empty output is what shows a failure.
    common::wait_for_child(common::spawn({program, std::string(proto::kTraitsFlag)},
                                         {.environment = common::current_environment(),
                                          .descriptors = {input.get(), output.get(), STDERR_FILENO}}));
  } catch (const std::system_error&) {
    return std::nullopt;
  }
  std::string answer(static_cast<std::size_t>(::lseek(output.get(), 0, SEEK_END)), '\0');
  if (answer.empty() || ::pread(output.get(), answer.data(), answer.size(), 0) != std::ssize(answer))
    return std::nullopt;
  return answer;
}

std::string ask_for_traits(std::string_view question) {
  const std::string program = client::find_daemon();
  if (auto answer = run_for_traits(program, question)) return *std::move(answer);
  // A daemon may be running from a program that this client would not find.
  if (const auto connection = client::Connection::find()) {
    if (auto answer = run_for_traits(proto::concat("/proc/", connection->daemon_pid(), "/exe"), question))
      return *std::move(answer);
  }
  throw DaemonUnavailable(proto::printable(proto::concat(
      program, " cannot be started to describe the ops. Set STOKER_DAEMON to stokerd's path.")));
}

}  // namespace

DescribedChains describe_chains(const proto::Document& chains) {
  DescribedChains described;
  nlohmann::json all_ops;
  const auto members = chains.members();
  for (const auto& [field, chain] : members.value()) {
    const auto ops = chain.list();
    for (const proto::Document& op : ops.value()) described[field].push_back({op, {}});
  }
  for (const auto& [field, ops] : described) {
    for (const DescribedOp& op : ops) all_ops.push_back(op.options.json());
  }
  if (all_ops.empty()) return described;

  const std::string answer = ask_for_traits(proto::Document(all_ops).pack());
  const std::vector<proto::Document> traits = proto::Document::unpack(answer).list().value();
  std::size_t next = 0;
  for (auto& [field, ops] : described) {
    for (DescribedOp& op : ops) op.traits = proto::read_traits(traits.at(next++));
  }
  return described;
}

}  // namespace stoker::cli
