#include "proto/spec.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "proto/arguments.hpp"
#include "proto/errors.hpp"
#include "proto/ring_layout.hpp"
#include "proto/text.hpp"
#include "proto/version.hpp"

namespace stoker::proto {
namespace {

constexpr std::int64_t kLargest = std::numeric_limits<std::int64_t>::max();

std::vector<FieldOps> read_ops(const Arguments& options) {
  constexpr std::string_view kExpected = "a mapping from field names to lists of ops";
  if (!options.has("ops")) return {};
  const auto fields = options["ops"].members();
  if (!fields) options.refuse("ops", kExpected);
  std::vector<FieldOps> chains;
  for (const auto& [field, value] : *fields) {
    auto ops = value.list();
    if (!ops) options.refuse("ops", kExpected);
    chains.push_back({field, *std::move(ops)});
  }
  return chains;
}

std::optional<std::uint32_t> read_count(const Arguments& options, std::string_view name, std::int64_t max) {
  if (!options.has(name)) return std::nullopt;
  return static_cast<std::uint32_t>(options.integer(name, 1, max));
}

std::optional<std::uint64_t> read_cache(const Arguments& options) {
  if (!options.has("cache")) return std::nullopt;
  const auto bytes = options.try_bytes("cache");
  // A small number is far more likely to be meant as gigabytes.
  if (!bytes || *bytes < 1024)
    options.refuse("cache", R"(a size such as "8GiB", or a number of bytes from 1024 up)");
  return bytes;
}

void read_shard(const Arguments& options, Spec& spec) {
  spec.shard_by_launcher = options["shard"].text() == "auto";
  if (spec.shard_by_launcher || !options.has("shard")) return;
  const std::vector<Document> pair = options["shard"].list().value_or(std::vector<Document>());
  const std::int64_t rank = pair.size() == 2 ? pair[0].integer().value_or(-1) : -1;
  const std::int64_t size = pair.size() == 2 ? pair[1].integer().value_or(0) : 0;
  if (rank < 0 || rank >= size || size > kMaxRanks) {
    options.refuse("shard", R"("auto", or (rank, world_size) with a rank from 0 to world_size - 1)");
  }
  spec.shard = {static_cast<std::uint32_t>(rank), static_cast<std::uint32_t>(size)};
}

std::optional<BatchBy> read_batch_by(const Arguments& options) {
  if (!options.has("batch_by")) return std::nullopt;
  if (!options["batch_by"].members())
    options.refuse("batch_by", R"(a mapping such as {"length": "duration", "max_total": 200})");
  for (const char* other : {"batch_size", "sampler", "batch_sampler", "steps"}) {
    if (options.has(other))
      throw BadSpec(concat(other, " cannot be used with batch_by, which makes the batches"));
  }
  const std::string tail = options["last_batch"].text().value_or("");
  if (tail == "pad" || tail == "rollover")
    options.refuse("last_batch", R"("keep" or "discard" with batch_by, whose batches have no one size)");

  const Arguments given(options["batch_by"], "batch_by");
  given.allow({"length", "max_total", "max_rows"});
  // The fields of a Python dataset's tuples are named by their positions.
  const std::optional<std::int64_t> position = given["length"].integer();
  BatchBy result{position ? std::to_string(*position) : given["length"].text().value_or(""),
                 given["max_total"].number().value_or(0)};
  if (result.field.empty()) given.refuse("length", "the name of a field");
  if (!std::isfinite(result.max_total) || result.max_total <= 0)
    given.refuse("max_total", "a finite number above 0");
  result.max_rows = static_cast<std::uint32_t>(given.integer("max_rows", 1, kMaxRows, kMaxRows));
  return result;
}

std::optional<double> read_share_timeout(const Arguments& options) {
  const Document given = options["share_timeout"];
  if (!options.has("share_timeout") || given.text() == "auto") return std::nullopt;
  // JSON has no number for infinity.
  if (given.text() == "inf") return std::numeric_limits<double>::infinity();
  if (given.number().value_or(0) >= 0.1) return given.number();
  options.refuse("share_timeout", R"(a number of seconds from 0.1 up, "inf" or "auto")");
}

void read_share(const Arguments& options, Spec& spec) {
  spec.share_count = static_cast<std::uint32_t>(options.integer("share_count", 1, kMaxConsumers, 1));
  spec.share_timeout = read_share_timeout(options);
  if (!options.has("share")) {
    if (spec.share_count == 1 && !spec.share_timeout) return;
    throw BadSpec(concat("spec: ", spec.share_timeout ? "share_timeout" : "share_count",
                         " needs share, the name that the loaders have in common"));
  }
  spec.share = options["share"].text().value_or("");
  if (spec.share->empty()) options.refuse("share", "a name");
}

}  // namespace

std::uint32_t BatchBy::typical_rows(std::span<const double> lengths) const {
  const double sum = std::accumulate(lengths.begin(), lengths.end(), 0.0);
  const auto count = static_cast<double>(lengths.size());
  const double rows = sum > max_total ? max_total / sum * count : count;
  return static_cast<std::uint32_t>(std::clamp<double>(rows, 1, max_rows));
}

void read_recovery(const Arguments& options, Spec& spec) {
  spec.restarts = static_cast<std::uint32_t>(options.integer("restarts", 0, kMaxRestarts, 0));
  spec.on_error = static_cast<OnError>(options.choice("on_error", kOnErrorNames, 0));
  spec.max_errors = options.number("max_errors", 0, std::numeric_limits<double>::infinity(), 0.01);
  if (spec.max_errors > 1 && spec.max_errors != std::floor(spec.max_errors)) {
    options.refuse("max_errors", "a count, or a fraction below 1");
  }
}

Spec read_spec(const Document& document) {
  const Arguments options(document, "spec");
  if (const auto version = options.integer("version", 1, kLargest, 1); version > kSpecVersion) {
    throw BadSpec(concat("the spec is of version ", version, ", and Stoker ", kVersion,
                         " reads up to version ", kSpecVersion, ": upgrade Stoker"));
  }
  options.allow({"version",  "source",        "ops",        "batch_size",  "shuffle",
                 "seed",     "shuffle_block", "last_batch", "shard",       "workers",
                 "capacity", "timeout",       "restarts",   "on_error",    "max_errors",
                 "cache",    "time_major",    "share",      "share_count", "share_timeout",
                 "sampler",  "batch_sampler", "batch_ops",  "steps",       "batch_by"},
                {"python"});
  if (!options["source"].members())
    options.refuse("source", R"(a source, such as {"kind": "image_folder", ...})");
  Spec spec;
  spec.source = options["source"];
  spec.ops = read_ops(options);
  if (options.has("batch_ops") && !options["batch_ops"].list()) options.refuse("batch_ops", "a list of ops");
  spec.batch_ops = options["batch_ops"].list().value_or(std::vector<Document>());
  spec.batch_by = read_batch_by(options);
  spec.batch_size = static_cast<std::uint32_t>(options.integer(
      "batch_size", 1, kMaxRows,
      options.has("batch_sampler") || spec.batch_by ? std::optional(kUnknownBatchSize) : std::nullopt));
  spec.shuffle = options.flag("shuffle", false);
  spec.seed = static_cast<std::uint64_t>(options.integer("seed", 0, kLargest, 0));
  spec.last_batch = static_cast<LastBatch>(options.choice("last_batch", kLastBatchNames, 0));
  spec.workers = read_count(options, "workers", kMaxWorkers);
  spec.capacity = read_count(options, "capacity", kMaxCapacity);
  spec.timeout = options.number("timeout", 0.1, std::numeric_limits<double>::infinity(), 300);
  spec.shuffle_block = static_cast<std::uint64_t>(options.integer("shuffle_block", 1, kLargest, 1));
  if (spec.shuffle_block > 1 && !spec.shuffle) throw BadSpec("spec: shuffle_block needs shuffle to be true");
  read_shard(options, spec);
  read_recovery(options, spec);
  spec.cache = read_cache(options);
  spec.time_major = options.flag("time_major", false);
  read_share(options, spec);
  if (options.has("steps")) spec.steps = options.integer("steps", 1, kLargest);
  for (const Document& word : options["python"].list().value_or(std::vector<Document>()))
    spec.python.push_back(word.text().value_or(""));
  return spec;
}

double warning_time(double timeout) { return std::isinf(timeout) ? 30 : timeout / 10; }

}  // namespace stoker::proto
