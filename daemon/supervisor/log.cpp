#include "daemon/supervisor/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "common/fd.hpp"
#include "common/paths.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

namespace fs = std::filesystem;
using proto::concat;

// Both arrays are in the order of LogLevel.
constexpr std::array<std::string_view, 5> kLevelNames{"debug", "info", "warning", "error", "off"};
constexpr std::array<std::string_view, 4> kJournalPriorities{"<7>", "<6>", "<4>", "<3>"};

enum class LogTarget : std::uint8_t { standard_error, journal, file };

struct Log {
  /// The logger is synchronous, so that the supervisor has only one thread when it forks.
  spdlog::logger logger{"stokerd"};
  LogTarget target = LogTarget::standard_error;
  LogLevel level = LogLevel::off;
};

Log& the_log() {
  static Log log;
  return log;
}

void start_log(spdlog::sink_ptr sink, LogTarget target, LogLevel level) {
  Log& log = the_log();
  log = {spdlog::logger("stokerd", std::move(sink)), target, level};
  log.logger.set_pattern(target == LogTarget::journal ? "%v" : "%Y-%m-%d %H:%M:%S.%e stokerd[%P] %v");
  log.logger.flush_on(spdlog::level::info);
}

void start_rotating_log(const fs::path& file, std::size_t mebibytes, std::size_t older_files,
                        LogLevel level) {
  start_log(std::make_shared<spdlog::sinks::rotating_file_sink_st>(file, mebibytes << 20U, older_files),
            LogTarget::file, level);
}

/// Compares standard error with JOURNAL_STREAM. It is not enough that the variable is set, because children
/// inherit it even if their standard error is something else.
bool standard_error_is_journal() {
  struct stat info {};
  return ::fstat(STDERR_FILENO, &info) == 0 &&
         common::environment("JOURNAL_STREAM") == concat(info.st_dev, ":", info.st_ino);
}

std::string as_record(std::string_view text) {
  // The journal cuts a line at 48 KiB and reads the rest as a new record. Escaping may turn one byte into
  // four.
  constexpr std::size_t kEndBytes = 4096;
  const std::string kept = text.size() <= 2 * kEndBytes
                               ? std::string(text)
                               : concat(text.substr(0, kEndBytes), " [", text.size() - 2 * kEndBytes,
                                        " bytes left out] ", text.substr(text.size() - kEndBytes));
  return proto::one_line(kept);
}

void write_record(LogLevel level, std::string_view text) {
  Log& log = the_log();
  if (level < log.level) return;
  const auto index = static_cast<std::size_t>(level);
  const std::string label = log.target == LogTarget::journal ? concat(kJournalPriorities.at(index))
                                                             : concat(kLevelNames.at(index), ": ");
  log.logger.info("{}{}", label, as_record(text));
}

}  // namespace

std::optional<LogLevel> log_level_named(std::string_view name) {
  const auto* found = std::find(kLevelNames.begin(), kLevelNames.end(), name);
  if (found == kLevelNames.end()) return std::nullopt;
  return static_cast<LogLevel>(found - kLevelNames.begin());
}

std::string log_level_names() { return proto::alternatives(kLevelNames); }

void log_to_standard_error(LogLevel level) {
  start_log(std::make_shared<spdlog::sinks::stderr_sink_st>(),
            standard_error_is_journal() ? LogTarget::journal : LogTarget::standard_error, level);
}

void log_to_file(const fs::path& file, LogLevel level) {
  // Rotation renames the file, which must never happen to a device, nor to the link that leads to the file.
  if (fs::exists(file) && !fs::is_regular_file(file))
    throw std::runtime_error(concat(file.string(), " is not a regular file, so it cannot rotate"));
  start_rotating_log(fs::weakly_canonical(fs::absolute(file)), 10, 3, level);
}

void log_to_cache_directory(LogLevel level) {
  if (level == LogLevel::off) return;
  try {
    const fs::path directory = common::cache_directory();
    if (fs::create_directories(directory)) ::chmod(directory.c_str(), 0700);
    start_rotating_log(directory / "stokerd.log", 1, 1, level);
  } catch (const std::exception&) {
    the_log().level = LogLevel::off;
  }
}

void log_debug(std::string_view text) { write_record(LogLevel::debug, text); }

void log_info(std::string_view text) { write_record(LogLevel::info, text); }

void log_warning(std::string_view text) { write_record(LogLevel::warning, text); }

void log_error(std::string_view text) { write_record(LogLevel::error, text); }

void log_fatal(std::string_view text) {
  if (the_log().target == LogTarget::file) log_error(text);
  const std::string_view label = standard_error_is_journal() ? kJournalPriorities.back() : "stokerd: ";
  common::write_all(STDERR_FILENO, concat(label, as_record(text), "\n"));
}

}  // namespace stoker::daemon
