#include "daemon/helpers/python_helper.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <nlohmann/json.hpp>
#include <system_error>

#include "common/errors.hpp"
#include "common/package_folders.hpp"
#include "common/paths.hpp"
#include "common/socket.hpp"
#include "common/spawn.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::concat;

constexpr auto kHelperModules = std::to_array<std::pair<std::string_view, std::string_view>>({
#include <helper_modules.inc>
});

/// Makes the package stoker_helpers from the JSON text on standard input, and runs the module that its first
/// argument names.
constexpr const char* kHelperBootstrap = R"(import sys
sys.path[:] = sys.argv[2:] or filter(None, sys.path)
import json, types
for name, text in json.loads(sys.stdin.buffer.read()):
    name = ("stoker_helpers." + name).removesuffix(".__init__")
    module = sys.modules[name] = types.ModuleType(name)
    module.__package__ = "stoker_helpers"
    exec(compile(text, name, "exec"), vars(module))
sys.modules["stoker_helpers"].main(sys.argv[1]))";

std::vector<std::string> helper_command(const std::string& module) {
  std::vector<std::string> words = helper_settings().python;
  if (words.empty())
    words = {common::environment("STOKER_PYTHON").value_or(common::python_candidates().front())};
  words.insert(words.begin() + 1, {"-c", kHelperBootstrap, module});
  return words;
}

/// Returns the names and texts of the package, the module `wanted` and the modules that it imports, in an
/// order in which they can run.
std::string helper_modules(std::string_view wanted) {
  nlohmann::json modules = nlohmann::json::array();
  std::string chosen_texts;
  // A module comes after those that it imports, so one pass from the end finds them all.
  for (std::size_t index = kHelperModules.size(); index-- > 0;) {
    const auto& [name, text] = kHelperModules.at(index);
    const bool is_imported = chosen_texts.find(concat("from .", name, " import ")) != std::string::npos;
    if (name != wanted && name != "__init__" && !is_imported) continue;
    modules.insert(modules.begin(), nlohmann::json::array({name, text}));
    chosen_texts += text;
  }
  return modules.dump();
}

}  // namespace

HelperSettings& helper_settings() {
  static HelperSettings settings;
  return settings;
}

Conversation PythonHelper::connect(const std::function<void()>& on_idle, std::uint64_t& generation) {
  auto [ours, theirs] = common::socket_pair();
  const std::scoped_lock lock(mutex_);
  if (!control_) start();
  generation = generation_;
  control_.value().send_bytes("+", std::array{theirs.get()});
  return {std::move(ours), on_idle};
}

void PythonHelper::start() {
  const common::Fd modules =
      common::Fd::checked(::memfd_create("stoker-helper", MFD_CLOEXEC), "cannot start " + subject_);
  std::array<int, 2> ends{};
  if (!common::write_all(modules.get(), helper_modules(module_)) ||
      ::lseek(modules.get(), 0, SEEK_SET) != 0 || ::pipe2(ends.data(), O_CLOEXEC) != 0)
    common::throw_errno("cannot start " + subject_);
  const common::Fd their_lifeline(ends[0]);
  lifeline_.reset(ends[1]);
  auto [ours, theirs] = common::socket_pair();
  const std::vector<std::string> words = helper_command(module_);
  try {
    pid_ = common::spawn(words, {.environment = common::current_environment(),
                                 .descriptors = {modules.get(), STDOUT_FILENO, STDERR_FILENO, theirs.get(),
                                                 their_lifeline.get()},
                                 .blocks_signals = true});
  } catch (const std::system_error& error) {
    throw proto::BadSpec(concat(subject_, " needs Python, but ", words[0],
                                " cannot be started: ", error.code().message(),
                                ". Set STOKER_PYTHON to the path of a Python program"));
  }
  parent_ = ::getpid();
  ++generation_;
  // Nothing is ever written to the pipe, so its only event is the closing of the other end. Unlike a
  // parent-death signal, that does not depend on which thread or process started the helper.
  ::fcntl(their_lifeline.get(), F_SETOWN, pid_);
  ::fcntl(their_lifeline.get(), F_SETSIG, SIGKILL);
  ::fcntl(their_lifeline.get(), F_SETFL, O_ASYNC);
  control_.emplace(std::move(ours), nullptr);
}

void PythonHelper::stop() {
  const std::optional<int> status =
      control_ && parent_ == ::getpid() ? common::kill_child(pid_, false) : std::nullopt;
  last_end_ = "ended";
  if (status && WIFSIGNALED(*status))
    last_end_ = concat("was killed by SIG", ::sigabbrev_np(WTERMSIG(*status)));
  if (status && WIFEXITED(*status)) last_end_ = concat("exited with code ", WEXITSTATUS(*status));
  control_.reset();
  lifeline_.reset();
}

void PythonHelper::note_death(std::uint64_t generation, bool is_final) {
  const std::scoped_lock lock(mutex_);
  // Another thread may have replaced the process already.
  if (generation == generation_ && control_) stop();
  if (is_final) throw HelperFailed(concat(subject_, " has died twice in a row: its process ", last_end_));
}

}  // namespace stoker::daemon
