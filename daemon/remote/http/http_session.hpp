#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "common/clock.hpp"
#include "daemon/remote/aws/key_renewer.hpp"
#include "daemon/remote/http/replica_tags.hpp"

namespace stoker::daemon {

/// The state that the transfers of one client share.
struct HttpSession {
  void* multi = nullptr;
  common::Seconds timeout{};
  common::Seconds now{};  ///< This counts observed time, so that suspending a job is not taken for a stall.
  std::string ca_file;
  std::string ca_folder;
  bool answered = false;            ///< Whether the server is known to exist.
  std::set<std::string> resolving;  ///< The URLs that a Route is resolving.
  ReplicaTags replica_tags;
  /// The lookups that this client keeps running. Since clients end before a fork, no lookup outlasts one.
  std::map<std::shared_ptr<KeyRenewer>, std::shared_ptr<KeyLookup>> key_lookups;
};

}  // namespace stoker::daemon
