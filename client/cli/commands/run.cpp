#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <iostream>
#include <nlohmann/json.hpp>

#include "client/cli/commands/commands.hpp"
#include "common/paths.hpp"
#include "common/spawn.hpp"
#include "proto/text.hpp"

namespace stoker::cli {
namespace {

// A shell exits with these codes if it cannot run a command.
constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;

/// Returns the folder of the sitecustomize.py that installs Stoker in each of the command's Pythons.
std::string startup_folder() {
  const std::filesystem::path folder =
      std::filesystem::canonical("/proc/self/exe").parent_path().parent_path() / "share/stoker";
  if (!std::filesystem::exists(folder / "sitecustomize.py"))
    throw std::runtime_error(
        proto::concat(folder.string(), "/sitecustomize.py is missing: install Stoker again"));
  if (folder.string().find(':') != std::string::npos)
    throw std::runtime_error(proto::concat(folder.string(),
                                           " cannot be on PYTHONPATH, since it has a colon: call "
                                           "stoker.torch.install() in the program instead"));
  return folder;
}

}  // namespace

int run(const RunOptions& options) {
  nlohmann::json install = nlohmann::json::object();
  if (options.restarts) install["restarts"] = *options.restarts;
  if (options.timeout) install["timeout"] = *options.timeout;
  if (options.no_native) install["native"] = false;
  ::setenv("STOKER_RUN", install.dump().c_str(), 1);
  const std::optional<std::string> path = common::environment("PYTHONPATH");
  ::setenv("PYTHONPATH", proto::concat(startup_folder(), path ? ":" : "", path.value_or("")).c_str(), 1);

  // The command replaces this process, so signals reach it directly, and its exit code is this one's.
  const std::vector<char*> arguments = common::pointers_to(options.command);
  ::execvp(arguments[0], arguments.data());
  const int error = errno;
  std::cerr << proto::printable(
                   proto::concat("stoker: cannot run ", arguments[0], ": ", std::strerror(error)))
            << '\n';
  return error == ENOENT ? kNotFound : kCannotExecute;
}

}  // namespace stoker::cli
