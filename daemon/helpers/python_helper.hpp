#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "daemon/helpers/conversation.hpp"
#include "proto/errors.hpp"

namespace stoker::daemon {

/// What the helpers of this process's queue have in common. The template sets it before it opens the source.
struct HelperSettings {
  /// A Python program, and then its sys.path. If this is empty, the program is STOKER_PYTHON, or else the
  /// Python that the package is installed for, or else python3.
  std::vector<std::string> python{};
  std::uint32_t workers = 1;
};
HelperSettings& helper_settings();

/// A helper has died twice in a row.
class HelperFailed : public proto::BadSpec {
 public:
  using BadSpec::BadSpec;
};

/// A *helper* is a Python process that runs a library for native code. It starts at its first conversation,
/// and survives the signals that are sent to a whole job. Any number of threads may use it. So may forked
/// copies of this object. The helper is killed when the last copy is gone, however its process ends.
class PythonHelper {
 public:
  /// `module` is the module of stoker_helpers that serves the conversations. `subject` is what an error calls
  /// the process.
  PythonHelper(std::string module, std::string subject)
      : module_(std::move(module)), subject_(std::move(subject)) {}
  PythonHelper(const PythonHelper&) = delete;
  PythonHelper& operator=(const PythonHelper&) = delete;
  ~PythonHelper() { stop(); }

  /// Calls `talk` with a new conversation, and returns its result. If the helper dies meanwhile, it does that
  /// once more with a new one. Throws HelperFailed if that dies too before any progress, and BadSpec if there
  /// is no Python.
  template <class Talk>
  auto talk(const std::function<void()>& on_idle, const Talk& talk) {
    for (bool is_retry = false;; is_retry = true) {
      std::uint64_t generation = 0;
      std::optional<Conversation> conversation;
      try {
        return talk(conversation.emplace(connect(on_idle, generation)));
      } catch (const HelperEnded&) {
        note_death(generation, is_retry && !(conversation && conversation->has_progressed()));
      }
    }
  }

 private:
  Conversation connect(const std::function<void()>& on_idle, std::uint64_t& generation);
  void start();
  void stop();
  void note_death(std::uint64_t generation, bool is_final);

  std::string module_;
  std::string subject_;

  std::mutex mutex_;              ///< It guards all the members below.
  std::uint64_t generation_ = 0;  ///< It counts the processes that were started.
  int pid_ = 0;
  int parent_ = 0;
  std::optional<Conversation> control_;  ///< Each new conversation's socket is sent over this one.
  common::Fd lifeline_;                  ///< The kernel kills the helper when the last copy is closed.
  std::string last_end_;                 ///< How the last process ended, if that is known.
};

}  // namespace stoker::daemon
