#pragma once

#include <optional>
#include <string>

#include "client/src/queue/connection.hpp"

namespace stoker::cli {

/// Returns the daemon's answer, or nothing if it closed the connection instead. Throws DaemonUnavailable if
/// it is silent for `limit`.
std::optional<proto::Message> ask(client::Connection& connection, const proto::Message& question,
                                  common::Seconds limit, const client::Hooks& hooks = {});

/// Throws DaemonUnavailable.
proto::Status ask_status(client::Connection& connection, const client::Hooks& hooks = {});

/// Returns the message "no daemon runs at SOCKET".
std::string no_daemon_message();
/// Prints that message on standard error, and returns the exit code for it.
int report_no_daemon();

}  // namespace stoker::cli
