#include <CLI/CLI.hpp>
#include <cmath>
#include <filesystem>
#include <iostream>
#include <span>

#include "client/cli/commands/commands.hpp"
#include "client/cli/completion.hpp"
#include "proto/spec.hpp"
#include "proto/text.hpp"
#include "proto/version.hpp"

namespace stoker::cli {
namespace {

std::string check_timeout(const std::string& text) {
  const double seconds = std::strtod(text.c_str(), nullptr);
  return std::isfinite(seconds) && seconds >= 0.1 ? "" : "give a number of seconds, from 0.1 up";
}

/// Returns the words of the command that `stoker run` is to run, or none for any other command line. The
/// parser must see only the first of them, since it would take the others for options and lists of its own.
std::span<char*> command_to_run(std::span<char*> words) {
  if (words.size() < 2 || std::string_view(words[1]) != "run") return {};
  for (std::size_t i = 2; i < words.size(); ++i) {
    const std::string_view word = words[i];
    if (!word.starts_with('-')) return words.subspan(i);
    if (word == "--restarts" || word == "--timeout") ++i;
  }
  return {};
}

void add_bench(CLI::App& app, int& code) {
  const auto options = std::make_shared<BenchOptions>();
  CLI::App* command = app.add_subcommand("bench", "Measure samples a second, and where the time goes");
  command
      ->add_option("DATA", options->data,
                   "A spec file, or a dataset. Images get the ImageNet training recipe")
      ->type_name("PATH")
      ->required();
  command->add_option("--workers", options->workers, "In place of the spec's");
  command->add_option("--batch-size", options->batch_size, "In place of the spec's");
  command->add_option("--seconds", options->seconds, "How long to measure")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  command->add_flag("--json", options->json, "Print JSON");
  command->callback([&code, options] { code = bench(*options); });
}

void add_run(CLI::App& app, int& code, std::span<char*> words) {
  const auto options = std::make_shared<RunOptions>();
  CLI::App* command =
      app.add_subcommand("run", "Run a training command, whose torch DataLoaders then load through Stoker");
  command->add_option("--restarts", options->restarts, "How many lost workers to replace in each pass")
      ->check(CLI::Range(std::int64_t{0}, proto::kMaxRestarts));
  command->add_option("--timeout", options->timeout, "Seconds that a worker may spend on one sample")
      ->check(check_timeout);
  command->add_flag("--no-native", options->no_native, "Keep every dataset in Python");
  command->add_option("COMMAND", "The program and its arguments")->type_name("PATH ...")->required();
  command->callback([&code, options, words] {
    options->command.assign(words.begin(), words.end());
    code = run(*options);
  });
}

void add_check(CLI::App& app, int& code) {
  const auto options = std::make_shared<CheckOptions>();
  CLI::App* command =
      app.add_subcommand("check", "Read every sample and list the bad ones; exit 1 if there are any");
  command->add_option("DATA", options->data, "A spec file, or a dataset")->type_name("PATH")->required();
  command->add_option("--workers", options->workers, "In place of the spec's")
      ->check(CLI::Range(std::int64_t{1}, proto::kMaxWorkers));
  command
      ->add_option("--timeout", options->timeout,
                   "Seconds that a sample may take: by default the spec's, or 60")
      ->check(check_timeout);
  command->add_flag("--json", options->json, "Print JSON");
  command->callback([&code, options] { code = check(*options); });
}

void add_peek(CLI::App& app, int& code) {
  const auto options = std::make_shared<PeekOptions>();
  CLI::App* command = app.add_subcommand("peek", "Show the fields and the first batch");
  command
      ->add_option("DATA", options->data,
                   "A spec file, or a dataset. Images get the ImageNet training recipe")
      ->type_name("PATH")
      ->required();
  command->add_option("-o,--output", options->output, "Save the batch's images as a PNG grid")
      ->type_name("PATH")
      ->check([](const std::string& path) -> std::string {
        const std::string extension = CLI::detail::to_lower(std::filesystem::path(path).extension());
        const bool fits = !path.empty() && (extension.empty() || extension == ".png");
        return fits ? "" : "the picture is a PNG, so give it a name such as grid.png";
      });
  command->callback([&code, options] { code = peek(*options); });
}

void add_index(CLI::App& app, int& code) {
  const auto options = std::make_shared<IndexOptions>();
  CLI::App* command = app.add_subcommand("index", "Make a file that spares every machine the scan of shards");
  command->add_option("DATA", options->data, "A spec file, or shards")->type_name("PATH")->required();
  command->add_option("-o,--output", options->output, "The index to write or to bring up to date")
      ->type_name("PATH")
      ->required();
  command->add_option("--format", options->format, "The shards' format, if their names do not show it")
      ->check(CLI::IsMember(std::vector<std::string>(kShardFormats.begin(), kShardFormats.end())));
  command->add_option("--workers", options->workers, "How many shards to read at once")
      ->check(CLI::Range(std::int64_t{1}, proto::kMaxWorkers));
  command
      ->add_option("--timeout", options->timeout,
                   "Seconds to wait for a server that fails: by default the spec's, or 300")
      ->check(check_timeout);
  command->callback([&code, options] { code = index(*options); });
}

void add_completion(CLI::App& app) {
  const auto shell = std::make_shared<std::string>();
  CLI::App* command = app.add_subcommand("completion", "Print the script that completes this command line");
  command->add_option("SHELL", *shell)->check(CLI::IsMember({"bash", "zsh", "fish"}))->required();
  command->callback([&app, shell] { std::cout << completion_script(app, *shell); });
}

}  // namespace
}  // namespace stoker::cli

int main(int argc, char** argv) {
  using namespace stoker;
  CLI::App app("Runs and watches Stoker, the data loader.", "stoker");
  app.set_version_flag("--version", proto::concat("stoker ", proto::kVersion));
  app.footer("STOKER_SOCKET and STOKER_CACHE_DIR override where the daemon's socket and its cache are.");
  app.require_subcommand(0, 1);
  int code = 0;

  app.add_subcommand("start", "Run the daemon in the background")->callback([&] { code = cli::start(); });

  bool force = false;
  CLI::App* stop = app.add_subcommand("stop", "End the daemon");
  stop->add_flag("--force", force, "Kill the queues that are open");
  stop->callback([&] { code = cli::stop(force); });

  bool json = false;
  CLI::App* status = app.add_subcommand(
      "status", "Show the queues, their bottlenecks and the last errors; exit 3 if no daemon runs");
  status->add_flag("--json", json, "Print JSON");
  bool all = false;
  status->add_flag("--all", all, "Of every daemon of this user");
  status->callback([&] { code = all ? cli::status_of_all(json) : cli::status(json); });

  double interval = 1;
  CLI::App* top = app.add_subcommand("top", "Show the status live; q leaves");
  top->add_option("--interval", interval, "Seconds between frames")
      ->check(CLI::Range(0.1, 3600.0))
      ->capture_default_str();
  top->callback([&] { code = cli::top(interval); });

  app.add_subcommand("metrics", "Print the status as Prometheus text")->callback([&] {
    code = cli::metrics();
  });

  std::string queue;
  CLI::App* kill = app.add_subcommand("kill", "End a queue; its loaders raise \"queue killed\"");
  kill->add_option("QUEUE", queue, "Its id, or the name that it is shared under")->required();
  kill->callback([&] { code = cli::kill_queue(queue); });

  CLI::App* cache = app.add_subcommand("cache", "List what the cache directory holds");
  cache->add_flag("--json", json, "Print JSON");
  const CLI::App* clear = cache->add_subcommand("clear", "Remove all of it; running jobs are not disturbed");
  cache->callback([&] { code = clear->parsed() ? cli::clear_cache() : cli::list_cache(json); });

  cli::add_bench(app, code);
  const std::span<char*> to_run = cli::command_to_run({argv, argv + argc});
  if (!to_run.empty()) argc -= static_cast<int>(to_run.size()) - 1;
  cli::add_run(app, code, to_run);
  cli::add_check(app, code);
  cli::add_peek(app, code);
  cli::add_index(app, code);
  cli::add_completion(app);
  // The message may quote a file's name, which can hold any bytes.
  app.failure_message([](const CLI::App* failed, const CLI::Error& error) {
    return proto::printable(CLI::FailureMessage::simple(failed, error));
  });

  try {
    app.parse(argc, argv);
    if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
    if (!app.get_subcommands().empty()) return code;
    std::cerr << app.help();
    return cli::kBadUsage;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : cli::kBadUsage;
  } catch (const std::exception& error) {
    std::cerr << "stoker: " << proto::printable(error.what()) << '\n';
    return cli::kFailed;
  }
}
