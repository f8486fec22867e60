#pragma once

#include <functional>
#include <vector>

#include "client/src/queue/snapshot.hpp"
#include "common/fd.hpp"
#include "proto/messages.hpp"
#include "proto/spec.hpp"

namespace stoker::client {

/// Says how to start a queue's Python workers: from a snapshot, or else as *fresh* workers, with the command.
struct Interpreter {
  std::vector<std::string> command{};
  std::vector<std::string> environment{};  ///< Settings that replace this process's.
  proto::Document identity{};              ///< Identifies the job, if the queue is to be shared.
  /// The descriptors of the pickled job and of the record of its modules. The caller keeps both.
  int job = -1;
  int modules = -1;
  bool closes_gracefully = false;
  std::shared_ptr<Snapshot> snapshot{};
};

/// A request to open a queue. It has the spec, and what the workers inherit from this process, as that was
/// when the request was made.
struct OpenRequest {
  proto::Spec spec;
  proto::Open open;
  /// These are indexed by Open::Descriptor. Closing any copy of `liveness_lock` releases its lock.
  std::vector<common::Fd> fds;
  std::shared_ptr<Snapshot> snapshot{};
  /// It is set with a snapshot. It says how to start fresh workers after forked ones have failed with this
  /// cause.
  std::function<Interpreter(const proto::Cause&)> fresh_interpreter{};
};

/// Checks a spec and makes the request to open it. Throws SpecError.
OpenRequest make_request(const proto::Document& spec, const Interpreter* interpreter = nullptr);

/// Makes the request start its Python workers in this way.
void use_interpreter(const Interpreter& interpreter, OpenRequest& request);

}  // namespace stoker::client
