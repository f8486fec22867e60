#pragma once

#include <initializer_list>
#include <optional>
#include <string>

// Helpers for the settings that other tools keep in variables and files.

namespace stoker::daemon {

/// Returns an environment variable without the blanks around it. The result is empty if it is not set.
std::string setting_variable(const char* name);

/// Returns the first value that is not empty, if there is one.
std::string first_given(std::initializer_list<std::string> values);

/// Returns whether a setting is one of the usual words for "on".
bool is_switched_on(const std::string& value);

/// Returns the bytes of a file, or nothing if it does not exist. Throws RemoteError if it cannot be read.
std::optional<std::string> read_settings_file(const std::string& path);

}  // namespace stoker::daemon
