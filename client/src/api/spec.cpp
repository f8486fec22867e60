#include <cstring>
#include <nlohmann/json.hpp>

#include "client/src/api/encoding.hpp"
#include "client/src/api/errors.hpp"
#include "client/src/api/options.hpp"
#include "common/fd.hpp"
#include "proto/arguments.hpp"
#include "proto/spec.hpp"

namespace stoker {
namespace {

using client::Encoding;
using Json = nlohmann::json;
using proto::Document;

std::vector<std::int64_t> ids_in(const Document& list, const proto::Arguments& options, const char* option,
                                 const char* expected) {
  std::vector<std::int64_t> ids;
  for (const Document& each : list.list().value_or(std::vector<Document>(1))) {
    ids.push_back(each.integer().value_or(-1));
    if (ids.back() < 0) options.refuse(option, expected);
  }
  return ids;
}

/// In a spec file a sampler is a list of ids, which is the same in every epoch.
void read_samplers(const Document& document, Spec& spec) {
  const proto::Arguments options(document, "spec");
  if (options.has("sampler")) {
    spec.sampler = [ids = ids_in(options["sampler"], options, "sampler", "a list of ids")](std::uint64_t) {
      return ids;
    };
  }
  if (!options.has("batch_sampler")) return;
  std::vector<std::vector<std::int64_t>> batches;
  for (const Document& batch : options["batch_sampler"].list().value_or(std::vector<Document>(1)))
    batches.push_back(ids_in(batch, options, "batch_sampler", "a list of lists of ids"));
  spec.batch_sampler = [batches = std::move(batches)](std::uint64_t) { return batches; };
  if (!options.has("batch_size")) spec.batch_size = 0;
}

Spec from_document(const Document& document) {
  const proto::Spec read = proto::read_spec(document);
  Spec spec{.source = Encoding::make<Source>(read.source.json()),
            .batch_size = read.batch_size,
            .shuffle = read.shuffle,
            .seed = static_cast<std::int64_t>(read.seed),
            .shuffle_block = static_cast<std::int64_t>(read.shuffle_block),
            .last_batch = std::string(proto::kLastBatchNames.at(static_cast<std::size_t>(read.last_batch))),
            .workers = read.workers,
            .capacity = read.capacity,
            .timeout = read.timeout,
            .restarts = read.restarts,
            .on_error = std::string(proto::kOnErrorNames.at(static_cast<std::size_t>(read.on_error))),
            .max_errors = read.max_errors,
            .time_major = read.time_major,
            .share = read.share,
            .share_count = read.share_count,
            .share_timeout = read.share_timeout,
            .steps = read.steps};
  read_samplers(document, spec);
  if (const auto& by = read.batch_by) {
    spec.batch_by = BatchBy{by->field, by->max_total, document["batch_by"]["max_rows"].integer()};
    spec.batch_size = 0;
  }
  if (read.cache) spec.cache = std::to_string(*read.cache);
  if (read.shard) spec.shard = Shard{read.shard->rank, read.shard->world_size};
  if (read.shard_by_launcher) spec.shard = Shard::automatic();
  for (const proto::FieldOps& chain : read.ops) {
    // An empty chain must be kept, because it keeps a field in the batch that is the input of others.
    std::vector<Op>& ops = spec.ops[chain.field];
    for (const Document& each : chain.ops) ops.push_back(Encoding::make<Op>(each.json()));
  }
  for (const Document& each : read.batch_ops) spec.batch_ops.push_back(Encoding::make<Op>(each.json()));
  return spec;
}

}  // namespace

Document client::to_document(const Spec& spec) {
  Json ops = Json::object();
  for (const auto& [field, chain] : spec.ops) ops[field] = Encoding::options(chain);
  Json shard;
  if (spec.shard)
    shard = spec.shard->by_launcher ? Json("auto") : Json{spec.shard->rank, spec.shard->world_size};
  Json batch_size = spec.batch_sampler ? proto::kUnknownBatchSize : spec.batch_size;
  Json batch_by;
  if (const auto& by = spec.batch_by) {
    batch_by = {{"length", by->length}, {"max_total", by->max_total}, {"max_rows", or_null(by->max_rows)}};
    if (spec.batch_size == 0) batch_size = nullptr;
  }
  return Document(Json{{"source", Encoding::options(spec.source)},
                       {"ops", ops},
                       {"batch_ops", Encoding::options(spec.batch_ops)},
                       {"batch_size", batch_size},
                       {"batch_by", batch_by},
                       {"shuffle", spec.shuffle},
                       {"seed", spec.seed},
                       {"last_batch", spec.last_batch},
                       {"workers", or_null(spec.workers)},
                       {"capacity", or_null(spec.capacity)},
                       {"timeout", spec.timeout},
                       {"shuffle_block", or_null(spec.shuffle_block)},
                       {"shard", shard},
                       {"restarts", spec.restarts},
                       {"on_error", spec.on_error},
                       {"max_errors", spec.max_errors},
                       {"cache", or_null(spec.cache)},
                       {"time_major", spec.time_major},
                       {"share", or_null(spec.share)},
                       {"share_count", spec.share_count},
                       {"share_timeout", or_null(spec.share_timeout)},
                       {"steps", or_null(spec.steps)}});
}

Spec Spec::from_json(std::string_view text) {
  return client::with_public_errors([&] { return from_document(Document::parse(text)); });
}

Spec Spec::from_file(const std::filesystem::path& path) {
  try {
    const auto text = common::read_file(path);
    if (!text) throw SpecError(std::strerror(errno));
    return from_json(*text);
  } catch (const SpecError& error) {
    throw SpecError(proto::concat(proto::printable(path.string()), ": ", error.what()));
  }
}

}  // namespace stoker
