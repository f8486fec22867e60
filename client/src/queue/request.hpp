#pragma once

#include <vector>

#include "common/fd.hpp"
#include "proto/messages.hpp"
#include "proto/spec.hpp"

namespace stoker::client {

/// A spec, with all that its workers take over from this process as it was when the request was made.
struct Request {
  proto::Spec spec;
  proto::Open open;
  std::vector<common::Fd>
      fds;  ///< In the order of Open::Descriptor. Closing any copy of `liveness_lock` drops its lock.
};

/// What makes a queue's workers Python ones.
struct Interpreter {
  std::vector<std::string> command;
  std::vector<std::string> environment;  ///< Settings that replace this process's.
  proto::Document identity{};            ///< Of the job, where it is to be shared.
  int job = -1;                          ///< It stays the caller's, as does the next.
  int modules = -1;
};

/// Throws SpecError.
Request make_request(const proto::Document& spec, const Interpreter* interpreter = nullptr);

}  // namespace stoker::client
