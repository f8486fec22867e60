#pragma once

#include <optional>
#include <string>

#include "client/src/queue/connection.hpp"

namespace stoker::cli {

/// The daemon's answer, or nothing if it left instead. Throws DaemonUnavailable if it is silent for `limit`.
std::optional<proto::Message> ask(client::Connection& connection, const proto::Message& question,
                                  common::Seconds limit, const client::Hooks& hooks = {});

/// Throws DaemonUnavailable.
proto::Status ask_status(client::Connection& connection, const client::Hooks& hooks = {});

/// "no daemon runs at ..."
std::string no_daemon();
/// Says so on standard error, and returns the exit code for it.
int report_no_daemon();

}  // namespace stoker::cli
