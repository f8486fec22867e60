#pragma once

#include <optional>
#include <string>
#include <vector>

namespace stoker::common {

struct SpawnOptions {
  std::vector<std::string> environment;
  /// The child's descriptor n is a copy of descriptors[n], or /dev/null if that is absent. It has no others.
  std::vector<std::optional<int>> descriptors;
  bool leads_group = false;
  bool blocks_signals = false;
};

/// Starts a program with the default action for every signal, and returns its pid. The first word is looked
/// up on this process's PATH. Throws std::system_error.
int spawn(std::vector<std::string> words, SpawnOptions options);

/// Kills and reaps a child, with its group if it `leads_group`, and returns its wait status. It does nothing
/// if the process is not a child of this one any more, since its pid may then name another.
std::optional<int> kill_child(int pid, bool leads_group);

/// Returns a copy of the environment, which a dataset's code may change while another thread starts a
/// program.
std::vector<std::string> current_environment();

}  // namespace stoker::common
