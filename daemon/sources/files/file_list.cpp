#include "daemon/sources/files/file_list.hpp"

#include <glob.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

#include "daemon/remote/aws/s3_listing.hpp"
#include "daemon/remote/hub/hub_listing.hpp"
#include "proto/address.hpp"
#include "proto/ascii.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

namespace fs = std::filesystem;
using proto::BadSpec;
using proto::concat;
using proto::without_secrets;
using Paths = std::vector<std::string>;
/// Adds the files that a pattern without braces names.
using AddMatches = std::function<void(const std::string& pattern, Paths& files)>;

constexpr std::size_t kMaxFiles = 1'000'000;
constexpr std::ptrdiff_t kMaxBraces = 16;

void check_count(std::size_t count, std::string_view pattern) {
  if (count > kMaxFiles)
    throw BadSpec(concat(without_secrets(pattern), " makes more than the limit of ", kMaxFiles, " files"));
}

/// Returns the choices that the text between two braces stands for. There are none if the braces are only
/// part of a name.
Paths choices_in(std::string_view text, std::string_view pattern) {
  Paths choices;
  if (text.find(',') != std::string_view::npos) {
    for (std::size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
      end = std::min(text.find(',', start), text.size());
      choices.emplace_back(text.substr(start, end - start));
    }
    return choices;
  }
  const std::size_t dots = text.find("..");
  if (dots == std::string_view::npos) return choices;
  const auto first = proto::whole_number<std::uint32_t>(text.substr(0, dots));
  const auto last = proto::whole_number<std::uint32_t>(text.substr(dots + 2));
  if (!first || !last) return choices;
  if (*last < *first)
    throw BadSpec(concat(without_secrets(pattern), " counts down: put the smaller number first"));
  check_count(*last - *first, pattern);
  const std::size_t width = text[0] == '0' && dots > 1 ? dots : 0;
  for (std::uint64_t value = *first; value <= *last; ++value) {
    const std::string digits = std::to_string(value);
    choices.push_back(std::string(width - std::min(width, digits.size()), '0') + digits);
  }
  return choices;
}

void add_file_matches(const std::string& pattern, Paths& files) {
  if (!is_glob(pattern)) return files.push_back(pattern);
  const Paths matches = glob_matches(pattern);
  if (matches.empty()) throw BadSpec("no file matches " + pattern);
  files.insert(files.end(), matches.begin(), matches.end());
}

void add_object_matches(const std::string& pattern, Paths& files, Reporter& reporter) {
  const std::optional<S3Location> s3 = parse_s3_address(pattern);
  const std::optional<HubLocation> hub = parse_hub_address(pattern);
  if (!s3 && !hub && without_secrets(pattern).find('*') != std::string::npos)
    throw BadSpec(without_secrets(pattern) + " is a glob, which needs S3: use braces, as in {000..127}");
  if ((!s3 && !hub) || pattern.find_first_of("*?[") == std::string::npos) return files.push_back(pattern);
  const Paths matches = s3 ? list_s3_matches(*s3, reporter) : list_hub_matches(*hub, reporter);
  if (matches.empty()) throw BadSpec("no file matches " + without_secrets(pattern));
  files.insert(files.end(), matches.begin(), matches.end());
}

/// Expands the braces from the offset `from` on, and adds the matching files.
void expand(const std::string& pattern, std::size_t from, const AddMatches& add_matches, Paths& files) {
  check_count(files.size() + 1, pattern);
  for (std::size_t open = 0; (open = pattern.find('{', from)) != std::string::npos; from = open + 1) {
    const std::size_t close = pattern.find_first_of("{}", open + 1);
    if (close == std::string::npos || pattern[close] == '{') continue;
    const Paths choices = choices_in(std::string_view(pattern).substr(open + 1, close - open - 1), pattern);
    for (const std::string& choice : choices) {
      expand(std::string(pattern).replace(open, close + 1 - open, choice), open + choice.size(), add_matches,
             files);
    }
    if (!choices.empty()) return;
  }
  add_matches(pattern, files);
}

Paths expand_all(const Paths& patterns, const AddMatches& add_matches) {
  Paths files;
  for (const std::string& pattern : patterns) {
    std::error_code error;
    if (fs::exists(pattern, error) || std::ranges::count(pattern, '{') > kMaxBraces) {
      files.push_back(pattern);
    } else {
      expand(pattern, 0, add_matches, files);
    }
  }
  return files;
}

}  // namespace

Paths expand_braces(const std::string& pattern) {
  if (pattern.find('{') == std::string::npos) return {pattern};
  return expand_all({pattern}, [](const std::string& each, Paths& all) { all.push_back(each); });
}

bool is_glob(const std::string& path) {
  std::error_code error;
  return path.find_first_of("*?[") != std::string::npos && !fs::exists(path, error);
}

Paths glob_matches(const std::string& pattern) {
  glob_t found{};
  const int status = ::glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found);
  const std::unique_ptr<glob_t, decltype(&::globfree)> owner(&found, ::globfree);
  if (status != 0) return {};
  Paths matches(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  std::ranges::sort(matches);
  return matches;
}

Paths list_files(const proto::Arguments& arguments, std::string_view option) {
  return expand_all(arguments.paths(option), add_file_matches);
}

Paths list_shards(const proto::Arguments& arguments, std::string_view option, Reporter& reporter) {
  return expand_all(arguments.paths_or_addresses(option), [&](const std::string& pattern, Paths& files) {
    proto::is_address(pattern) ? add_object_matches(pattern, files, reporter)
                               : add_file_matches(pattern, files);
  });
}

std::string origin_of(const Paths& files) {
  std::error_code error;
  const fs::path canonical = fs::canonical(files.at(0), error);
  std::string first = error ? without_secrets(files[0]) : canonical.string();
  if (files.size() == 1) return first;
  return concat(first, " and ", files.size() - 1, " more, to ",
                fs::path(without_secrets(files.back())).filename().string());
}

}  // namespace stoker::daemon
