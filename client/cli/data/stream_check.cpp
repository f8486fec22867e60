#include "client/cli/data/stream_check.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "proto/ascii.hpp"

namespace stoker::cli {
namespace {

using proto::kSkipWarning;

/// Makes every stream within a source's options end after one round.
void stop_repeating(nlohmann::json& options) {
  if (!options.is_object()) return;
  if (options.contains("kind") && options["kind"] == "stream") options["repeat"] = false;
  for (nlohmann::json& member : options) stop_repeating(member);
}

client::OpenRequest request_for_one_round(const proto::Document& given) {
  nlohmann::json spec = given.json();
  spec["source"] = {{"kind", "stream"}, {"source", spec["source"]}};
  stop_repeating(spec["source"]);
  spec.update({{"on_error", "skip"},
               {"max_errors", INT64_MAX},
               {"restarts", proto::kMaxRestarts},
               {"shard", {0, 1}}});
  return client::make_request(proto::Document(spec));
}

}  // namespace

StreamCheck::StreamCheck(const proto::Document& spec, const client::Hooks& hooks)
    : stream_(request_for_one_round(spec), {.warn = [this, warn = hooks.warn](const std::string& text) {
                text.starts_with(kSkipWarning) ? skip_warnings_.push_back(text) : warn(text);
              }}) {}

void StreamCheck::advance() {
  if (const std::shared_ptr<client::BatchData> batch = stream_.poll(pass_))
    good_ += static_cast<std::uint64_t>(std::ranges::count(batch->valid, 1));
  // A warning reads "skipped sample ID (NAME): ERROR", or "skipped COUNT more ..." if too many come together.
  for (const std::string& warning : std::exchange(skip_warnings_, {})) {
    std::string_view text = std::string_view(warning).substr(kSkipWarning.size());
    const std::string_view word = text.substr(0, text.find(' '));
    bad_ += proto::whole_number(word).value_or(0);
    text.remove_prefix(std::min(word.size() + 1, text.size()));
    const std::size_t name = text.find(" (");
    const std::size_t error = text.find("): ");
    if (error == std::string_view::npos || name > error) continue;
    ++bad_;
    findings_.push_back({proto::whole_number<std::int64_t>(text.substr(0, name)).value_or(-1),
                         std::string(text.substr(name + 2, error - name - 2)), proto::Reason::sample_error,
                         std::string(text.substr(error + 3))});
  }
}

}  // namespace stoker::cli
