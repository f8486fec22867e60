#include "client/cli/commands/daemon_requests.hpp"

#include <iostream>

#include "client/cli/commands/commands.hpp"
#include "client/cli/display/terminal.hpp"

namespace stoker::cli {

std::optional<proto::Message> ask(client::Connection& connection, const proto::Message& question,
                                  common::Seconds limit, const client::Hooks& hooks) {
  client::Deadline deadline(limit, hooks);
  connection.channel().send(question);
  auto received = connection.await(deadline);
  return received ? std::optional(std::move(received->message)) : std::nullopt;
}

proto::Status ask_status(client::Connection& connection, const client::Hooks& hooks) {
  const auto answer = ask(connection, proto::AskStatus{}, client::kAnswerTimeout, hooks);
  if (!answer) throw connection.unavailable("has just left");
  if (const auto* refused = std::get_if<proto::Refused>(&*answer))
    throw connection.unavailable("refuses: " + refused->text);
  return std::get<proto::Status>(*answer);
}

std::string no_daemon_message() { return one_line("no daemon runs at " + common::socket_path().string()); }

int report_no_daemon() {
  std::cerr << "stoker: " << no_daemon_message() << '\n';
  return kNoDaemon;
}

}  // namespace stoker::cli
