#pragma once

#include <optional>
#include <string>
#include <vector>

namespace stoker::common {

/// Converts arguments or an environment to the form that exec takes. The strings must outlive the result.
std::vector<char*> pointers_to(const std::vector<std::string>& strings);

struct SpawnOptions {
  std::vector<std::string> environment;
  /// The child's descriptor n is a copy of descriptors[n], or /dev/null if that is absent. It has no others.
  std::vector<std::optional<int>> descriptors;
  bool leads_group = false;
  bool blocks_signals = false;
};

/// Starts a program with the default action for every signal, and returns its pid. The first word is looked
/// up on this process's PATH. Throws std::system_error.
int spawn(const std::vector<std::string>& words, const SpawnOptions& options);

/// Waits for a child to end, reaps it, and returns its wait status. Returns nothing if that is lost, as it is
/// in a program that ignores SIGCHLD.
std::optional<int> wait_for_child(int pid);

/// Kills and reaps a child, with its group if it `leads_group`, and returns its wait status. It does nothing
/// if the process is not a child of this one any more, since its pid may then name another.
std::optional<int> kill_child(int pid, bool leads_group);

/// Has the kernel kill this process when its parent dies. It exits at once if `parent` has died already.
void die_with_parent(int parent);

/// Returns a copy of the environment, which a dataset's code may change while another thread starts a
/// program.
std::vector<std::string> current_environment();

}  // namespace stoker::common
