#include <cerrno>
#include <chrono>
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>
#include <system_error>

#include "client/cli/commands/commands.hpp"
#include "common/cache_files.hpp"
#include "common/paths.hpp"
#include "proto/document.hpp"
#include "proto/text.hpp"

namespace stoker::cli {
namespace {

using common::CacheFile;
using proto::concat;
using proto::format_bytes;

std::string last_use(const CacheFile& file) {
  if (file.in_use) return "in use";
  const auto age =
      std::chrono::system_clock::now().time_since_epoch() - std::chrono::nanoseconds(file.last_used);
  const auto minutes = std::max<std::int64_t>(std::chrono::floor<std::chrono::minutes>(age).count(), 0);
  if (minutes < 120) return concat(minutes, " min ago");
  return minutes < 48 * 60L ? concat(minutes / 60, " hours ago") : concat(minutes / 60 / 24, " days ago");
}

void print_json(const std::vector<CacheFile>& files) {
  nlohmann::json list = nlohmann::json::array();
  for (const CacheFile& file : files) {
    list.push_back({{"kind", file.kind},
                    {"source", file.source},
                    {"path", file.path.string()},
                    {"bytes", file.bytes},
                    {"last_used", file.last_used / 1'000'000'000},
                    {"in_use", file.in_use}});
  }
  const proto::Document all(nlohmann::json{{"directory", common::cache_directory().string()},
                                           {"budget_bytes", common::cache_budget()},
                                           {"files", list}});
  std::cout << all.dump(2) << '\n';
}

void print_row(std::string_view kind, std::string_view size, std::string_view used, std::string_view source) {
  std::cout << std::left << std::setw(13) << proto::printable(kind) << std::right << std::setw(10) << size
            << "  " << std::left << std::setw(14) << used << proto::printable(source) << '\n';
}

}  // namespace

int list_cache(bool json) {
  const std::vector<CacheFile> files = common::list_cache_files();
  if (json) {
    print_json(files);
    return 0;
  }
  const std::uint64_t budget = common::cache_budget();
  std::uint64_t decoded = 0;
  std::uint64_t others = 0;
  if (!files.empty()) print_row("KIND", "SIZE", "LAST USED", "MADE FROM");
  for (const CacheFile& file : files) {
    print_row(file.kind, format_bytes(file.bytes), last_use(file), file.source);
    (file.kind == common::kDecodedKind ? decoded : others) += file.bytes;
  }
  std::cout << proto::printable(common::cache_directory().string()) << " holds " << format_bytes(others)
            << " of its " << format_bytes(budget) << ", and " << format_bytes(decoded)
            << " of decoded images\n";
  return 0;
}

int clear_cache() {
  std::uint64_t removed = 0;
  std::uint64_t held = 0;
  int code = 0;
  for (const CacheFile& file : common::list_cache_files()) {
    if (common::remove_cache_file(file)) {
      removed += file.bytes;
      held += file.in_use ? file.bytes : 0;
      continue;
    }
    const std::string why = std::generic_category().message(errno);
    std::cerr << proto::printable(concat("stoker: cannot remove ", file.path.string(), ": ", why)) << '\n';
    code = kFailed;
  }
  std::cout << "removed " << format_bytes(removed);
  if (held > 0) std::cout << "; running jobs hold on to " << format_bytes(held) << " of that until they end";
  std::cout << '\n';
  return code;
}

}  // namespace stoker::cli
