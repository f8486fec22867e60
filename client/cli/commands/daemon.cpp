#include <unistd.h>

#include <climits>
#include <iostream>

#include "client/cli/commands/commands.hpp"
#include "client/cli/commands/daemon_requests.hpp"
#include "client/cli/display/status_text.hpp"
#include "client/cli/display/terminal.hpp"

namespace stoker::cli {
namespace {

using client::Connection;

void print_status(const proto::Status& state) {
  const bool terminal = ::isatty(STDOUT_FILENO) != 0;
  const bool colour = colourful(STDOUT_FILENO);
  for (const Line& line : status_lines(state, terminal ? terminal_columns(STDOUT_FILENO) : INT_MAX))
    std::cout << paint(line, colour) << '\n';
}

}  // namespace

int start() {
  const bool running = Connection::find().has_value();
  Connection connection = Connection::find_or_start(false, {});
  const proto::Status state = ask_status(connection);
  std::cout << "stokerd " << (running ? "already runs" : "started") << " (pid " << state.pid << ")\n";
  return 0;
}

int stop(bool force) {
  auto connection = Connection::find();
  if (!connection) {
    std::cout << no_daemon_message() << '\n';
    return 0;
  }
  if (const auto answer = ask(*connection, proto::Stop{force}, client::kAnswerTimeout * 2)) {
    throw Error("not stopped: " + std::get<proto::Refused>(*answer).text + "; --force stops it all the same");
  }
  std::cout << "stokerd stopped (pid " << connection->daemon_pid() << ")\n";
  return 0;
}

int status(bool json) {
  auto connection = Connection::find();
  if (!connection) return report_no_daemon();
  const proto::Status state = ask_status(*connection);
  if (json) {
    std::cout << to_document(state).dump(2) << '\n';
  } else {
    print_status(state);
  }
  return 0;
}

int status_of_all(bool json) {
  std::vector<proto::Status> states;
  int code = 0;
  for (const std::filesystem::path& socket : common::all_socket_paths()) {
    try {
      if (auto connection = Connection::find(socket)) states.push_back(ask_status(*connection));
    } catch (const DaemonUnavailable& error) {
      std::cerr << "stoker: " << error.what() << '\n';
      code = kFailed;
    }
  }
  if (states.empty() && code == 0) return report_no_daemon();
  if (json) {
    std::cout << to_document(states).dump(2) << '\n';
    return code;
  }
  for (const proto::Status& state : states) {
    if (&state != states.data()) std::cout << '\n';
    print_status(state);
  }
  return code;
}

int kill_queue(const std::string& queue) {
  auto connection = Connection::find();
  if (!connection) return report_no_daemon();
  const auto answer = ask(*connection, proto::KillQueue{queue}, client::kAnswerTimeout);
  if (!answer) throw connection->unavailable("has just left");
  if (const auto* refused = std::get_if<proto::Refused>(&*answer))
    throw Error(one_line(refused->text) + "; `stoker status` lists the queues");
  for (const proto::QueueStatus& killed : std::get<proto::Status>(*answer).queues)
    std::cout << "killed queue " << killed.id << " (" << one_line(killed.source) << ")\n";
  return 0;
}

}  // namespace stoker::cli
