#include <unistd.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "client/cli/commands/commands.hpp"
#include "client/cli/data/dataset_check.hpp"
#include "client/cli/data/described_ops.hpp"
#include "client/cli/data/spec_for_data.hpp"
#include "client/cli/data/stream_check.hpp"
#include "client/cli/display/progress_bar.hpp"
#include "client/cli/display/terminal.hpp"
#include "client/src/api/encoding.hpp"

namespace stoker::cli {
namespace {

/// For each chain that decodes an image or a video, adds one that decodes all of it. A crop or a clip would
/// skip damaged parts. The images of a dataset that has no spec file are decoded whole anyway.
void add_whole_files(nlohmann::json& chains, bool is_from_spec_file) {
  for (const auto& [field, ops] : describe_chains(proto::Document(chains))) {
    nlohmann::json whole = nlohmann::json::array({{{"op", "field"}, {"field", field}}});
    for (const DescribedOp& op : ops) {
      if (op.traits.selects_input) whole.clear();
      whole.push_back(op.options.json());
      if (!(op.traits.decodes_images && is_from_spec_file) && !op.traits.decodes_video) continue;
      if (op.traits.decodes_video) whole.back()["verify"] = true;
      whole.push_back({{"op", "resize"}, {"size", {8, 8}}});
      whole.push_back({{"op", "cast"}, {"dtype", "uint8"}});
      // This name sorts after the user's chain, so a mistake that both have is reported for the user's.
      chains[field + " (whole)"] = whole;
      break;
    }
  }
}

/// Keeps only the options that can make a sample bad. The check has its own order, and no sharing or cache.
proto::Document check_spec(const CheckOptions& options) {
  const Spec given = spec_for(options.data, Purpose::check);
  const std::int64_t batch_size =
      given.batch_sampler || given.batch_by ? proto::kUnknownBatchSize : given.batch_size;
  nlohmann::json spec = client::to_document({.source = given.source,
                                             .ops = given.ops,
                                             .batch_size = batch_size,
                                             .seed = given.seed,
                                             .workers = options.workers ? options.workers : given.workers,
                                             .timeout = options.timeout.value_or(given.timeout),
                                             .batch_ops = given.batch_ops})
                            .json();
  if (!given.ops.empty()) {
    const bool is_from_spec_file = is_spec_file(options.data);
    add_whole_files(spec["ops"], is_from_spec_file);
    if (is_from_spec_file) spec["batch_size"] = std::min<std::int64_t>(batch_size, 16);
  }
  return proto::Document(spec);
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

  template <class Check>
  void finish(const Check& checker) const {
    if (json_) {
      const nlohmann::json all{{"samples", checker.count()}, {"checked", checker.checked()}, {"bad", bad_}};
      std::cout << proto::Document(all).dump(2) << std::endl;
      return;
    }
    const std::uint64_t count = std::max(checker.count(), checker.checked());
    const bool good = checker.finished() && checker.bad() == 0;
    const std::string summary = proto::concat(
        "checked ", checker.finished() ? "" : "only ",
        checker.checked() >= count ? "" : with_commas(checker.checked()) + " of ", with_commas(count),
        count == 1 ? " sample: " : " samples: ", checker.bad() == 0 ? "none" : with_commas(checker.bad()),
        checker.bad() > 1 ? " are bad" : " is bad");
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

/// `Check` is DatasetCheck or StreamCheck.
template <class Check>
int run_check(Check& checker, std::optional<ProgressBar>& bar, bool json) {
  bar.emplace();
  CheckReport report(json);
  std::exception_ptr failure;
  try {
    while (!checker.finished()) {
      checker.advance();
      report.add(checker.take_findings(false), *bar);
      bar->show(checker.checked(), checker.count(), checker.bad());
    }
  } catch (const Error&) {
    failure = std::current_exception();
  }
  bar->clear();
  report.add(checker.take_findings(true), *bar);
  report.finish(checker);
  checker.close();
  if (failure) std::rethrow_exception(failure);
  return checker.bad() == 0 ? 0 : kFailed;
}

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
  const proto::Document spec = check_spec(options);
  std::optional<DatasetCheck> by_id(std::in_place, client::make_request(spec), client::Hooks{.warn = warn});
  if (!by_id->is_of_stream()) return run_check(*by_id, bar, options.json);
  by_id.reset();
  StreamCheck in_sequence(spec, {.warn = warn});
  return run_check(in_sequence, bar, options.json);
}

}  // namespace stoker::cli
