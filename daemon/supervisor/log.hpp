#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace stoker::daemon {

enum class LogLevel : std::uint8_t { debug, info, warning, error, off };

std::optional<LogLevel> log_level_named(std::string_view name);
/// "debug, info, ... or off"
std::string log_level_names();

// Each of these starts the log, which from then on takes the records of `level` and above.

/// Where standard error is the journal, a record has its priority in place of the time and the pid.
void log_to_standard_error(LogLevel level);
/// The file rotates. Throws if it cannot be written, or is not a regular file.
void log_to_file(const std::filesystem::path& file, LogLevel level);
/// A rotating file in the cache directory; or nowhere, if that cannot be written.
void log_to_cache_directory(LogLevel level);

// A record is one line of text, whatever bytes it is given. A very long one loses its middle.

void log_debug(std::string_view text);
void log_info(std::string_view text);
void log_warning(std::string_view text);
void log_error(std::string_view text);

/// Says why the daemon cannot go on: on standard error whatever the level, and in the log if that is a file.
void log_fatal(std::string_view text);

}  // namespace stoker::daemon
