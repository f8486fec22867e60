#include <unistd.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "client/cli/commands/commands.hpp"
#include "client/cli/data/data.hpp"
#include "client/cli/data/survey.hpp"
#include "client/cli/display/progress_bar.hpp"
#include "client/cli/display/terminal.hpp"
#include "client/src/api/encoding.hpp"

namespace stoker::cli {
namespace {

/// Beside each chain that decodes an image, adds one that needs all of its pixels, as a crop does not.
void add_whole_images(nlohmann::json& chains) {
  const nlohmann::json given = chains;
  for (const auto& [field, ops] : given.items()) {
    nlohmann::json whole = nlohmann::json::array({{{"op", "field"}, {"field", field}}});
    for (const nlohmann::json& op : ops) {
      const std::optional<std::string> name = proto::Document(op)["op"].text();
      if (name == "field") whole.clear();
      whole.push_back(op);
      if (name != "decode_image") continue;
      whole.push_back({{"op", "resize"}, {"size", {8, 8}}});
      whole.push_back({{"op", "cast"}, {"dtype", "uint8"}});
      // It sorts after its chain, which so gets the blame for a mistake that both have.
      chains[field + " (whole)"] = whole;
      break;
    }
  }
}

/// Only what can make a sample bad is kept: the check has its own order, and neither shares nor caches.
client::Request check_request(const CheckOptions& options) {
  const Spec given = spec_for(options.data, Purpose::check);
  const std::int64_t batch_size = given.batch_sampler ? proto::kUnknownBatchSize : given.batch_size;
  nlohmann::json spec = client::to_document({.source = given.source,
                                             .ops = given.ops,
                                             .batch_size = batch_size,
                                             .seed = given.seed,
                                             .workers = options.workers ? options.workers : given.workers,
                                             .timeout = options.timeout.value_or(given.timeout)})
                            .json();
  if (!given.ops.empty() && is_spec_file(options.data)) {
    add_whole_images(spec["ops"]);
    spec["batch_size"] = std::min<std::int64_t>(batch_size, 16);
  }
  return client::make_request(proto::Document(spec));
}

/// Prints findings as they come, or else keeps them for the JSON at the end.
class CheckReport {
 public:
  explicit CheckReport(bool json) : json_(json) {}

  void add(const std::vector<Finding>& findings, ProgressBar& bar) {
    for (const Finding& each : findings) {
      if (json_) {
        bad_.push_back({{"id", each.id},
                        {"name", each.name},
                        {"reason", proto::kReasonNames.at(static_cast<std::size_t>(each.reason))},
                        {"error", each.error}});
        continue;
      }
      bar.clear();
      std::cout << paint("31", one_line(proto::describe_sample(each.id, each.name))) << ": "
                << one_line(each.error) << std::endl;
    }
  }

  void finish(const Survey& survey) const {
    if (json_) {
      const nlohmann::json all{{"samples", survey.count()}, {"checked", survey.checked()}, {"bad", bad_}};
      std::cout << proto::Document(all).dump(2) << std::endl;
      return;
    }
    const bool good = survey.finished() && survey.bad() == 0;
    const std::string summary = proto::concat(
        "checked ", survey.finished() ? "" : "only " + with_commas(survey.checked()) + " of ",
        with_commas(survey.count()), survey.count() == 1 ? " sample: " : " samples: ",
        survey.bad() == 0 ? "none" : with_commas(survey.bad()), survey.bad() > 1 ? " are bad" : " is bad");
    std::cout << paint(good ? "1;32" : "1;31", summary) << std::endl;
  }

 private:
  [[nodiscard]] std::string paint(std::string_view colour, const std::string& text) const {
    return colourful_ ? styled(text, colour) : text;
  }

  bool json_;
  bool colourful_ = colourful(STDOUT_FILENO);
  nlohmann::json bad_ = nlohmann::json::array();
};

}  // namespace

int check(const CheckOptions& options) {
  clear_progress_on_signal();
  std::optional<ProgressBar> bar;
  std::set<std::string> warned;
  // Each opening of the queue repeats the source's warnings.
  const auto warn = [&](const std::string& text) {
    if (!warned.insert(text).second) return;
    if (bar) bar->clear();
    client::print_warning(one_line(text));
  };
  Survey survey(check_request(options), {.warn = warn});
  bar.emplace();
  CheckReport report(options.json);
  std::exception_ptr failure;
  try {
    while (!survey.finished()) {
      survey.advance();
      report.add(survey.take_findings(false), *bar);
      bar->show(survey.checked(), survey.count(), survey.bad());
    }
  } catch (const Error&) {
    failure = std::current_exception();
  }
  bar->clear();
  report.add(survey.take_findings(true), *bar);
  report.finish(survey);
  survey.close();
  if (failure) std::rethrow_exception(failure);
  return survey.bad() == 0 ? 0 : kFailed;
}

}  // namespace stoker::cli
