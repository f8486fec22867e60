#pragma once

#include <string>
#include <string_view>

namespace CLI {
class App;
}

namespace stoker::cli {

/// Returns the completion script of `app` for "bash", "zsh" or "fish". An argument completes to paths
/// if its type name starts with PATH, and to its choices if CLI::IsMember checks it.
std::string completion_script(const CLI::App& app, std::string_view shell);

}  // namespace stoker::cli
