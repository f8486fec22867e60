#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace stoker::daemon {

enum class LogLevel : std::uint8_t { debug, info, warning, error, off };

std::optional<LogLevel> log_level_named(std::string_view name);
/// Returns the text "debug, info, ... or off".
std::string log_level_names();

// Each of the next three functions starts the log, which then keeps the records of `level` and above.

/// If standard error is systemd's journal, each record starts with its priority instead of the time and the
/// pid.
void log_to_standard_error(LogLevel level);
/// Logs to a rotating file. Throws if the file cannot be written, or is not a regular file.
void log_to_file(const std::filesystem::path& file, LogLevel level);
/// Logs to a rotating file in the cache directory. If that cannot be written, nothing is logged.
void log_to_cache_directory(LogLevel level);

// Each record is one line of text, whatever bytes it is given. The middle of a very long record is cut out.

void log_debug(std::string_view text);
void log_info(std::string_view text);
void log_warning(std::string_view text);
void log_error(std::string_view text);

/// Reports why the daemon cannot go on. It writes to standard error whatever the level, and also to the log
/// if that is a file.
void log_fatal(std::string_view text);

}  // namespace stoker::daemon
