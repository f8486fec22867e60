#pragma once

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "daemon/sources/source.hpp"
#include "tests/support/support.hpp"

namespace stoker::test {

/// Records every progress message and warning.
struct RecordingReporter final : daemon::Reporter {
  std::vector<std::string> reports;
  std::vector<std::string> warnings;
  std::function<void()> on_progress = [] {};
  std::function<void()> on_warning = [] {};

  void progress(const std::string& text) override {
    reports.push_back(text);
    on_progress();
  }
  void warn(const std::string& text) override {
    warnings.push_back(text);
    on_warning();
  }
  [[nodiscard]] std::ptrdiff_t count(std::string_view start) const {
    return std::count_if(reports.begin(), reports.end(),
                         [&](const auto& text) { return text.starts_with(start); });
  }
};

/// A folder for one test, with a cache directory of its own.
struct SourceFixture {
  TempDir dir;
  std::filesystem::path cache = dir / "home" / "cache";
  ScopedVariable cache_variable{"STOKER_CACHE_DIR", cache.string()};
  RecordingReporter heard;  ///< What was reported during the last open.

  std::unique_ptr<daemon::Source> open(const std::string& json) {
    heard = {};
    return daemon::open_source(proto::Document::parse(json), heard);
  }
};

/// Returns the JSON member `"name": "path"`.
inline std::string option(const std::string& name, const std::filesystem::path& path) {
  return std::string("\"").append(name).append("\": \"").append(path.string()).append("\"");
}

struct Sample {
  std::string image;
  std::int64_t label = 0;
};

inline Sample read_sample(daemon::Source& source, std::uint64_t id) {
  std::vector<common::TensorView> fields(source.info().fields.size());
  source.read(id, fields);
  Sample sample{std::string(reinterpret_cast<const char*>(fields[0].data), fields[0].bytes().size())};
  if (fields.size() > 1) std::memcpy(&sample.label, fields[1].data, sizeof(sample.label));
  return sample;
}

inline std::ptrdiff_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

}  // namespace stoker::test
