#include <cstring>
#include <nlohmann/json.hpp>
#include <stoker/ops.hpp>
#include <stoker/sources.hpp>

#include "client/src/api/encoding.hpp"
#include "client/src/api/errors.hpp"
#include "common/fd.hpp"
#include "proto/arguments.hpp"
#include "proto/spec.hpp"

namespace stoker {

using Json = nlohmann::json;
using proto::Document;

/// A Source or an Op holds its options as MessagePack, which keeps JSON out of the public headers.
struct client::Encoding {
  template <class Part>
  static Part make(const Json& options) {
    Part part;
    part.encoded_ = Document(options).pack();
    return part;
  }

  template <class Part>
  static Json options(const Part& part) {
    return part.encoded_.empty() ? Json() : Json(Document::unpack(part.encoded_).json());
  }
};

namespace {

using client::Encoding;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Source source(const char* kind, Json options) {
  options["kind"] = kind;
  return Encoding::make<Source>(options);
}

Op op(const char* name, Json options) {
  options["op"] = name;
  return Encoding::make<Op>(options);
}

template <class Container>
Json unless_empty(const Container& values) {
  return values.empty() ? Json() : Json(values);
}

Json to_json(const sources::Column& column) {
  return std::visit([](const auto& value) { return Json(value); }, column);
}

std::vector<std::int64_t> ids_in(const Document& list, const proto::Arguments& options, const char* option,
                                 const char* expected) {
  std::vector<std::int64_t> ids;
  for (const Document& each : list.list().value_or(std::vector<Document>(1))) {
    ids.push_back(each.integer().value_or(-1));
    if (ids.back() < 0) options.refuse(option, expected);
  }
  return ids;
}

/// A file lists the ids, which are then the same in every epoch.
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
            .share_timeout = read.share_timeout};
  read_samplers(document, spec);
  if (read.cache) spec.cache = std::to_string(*read.cache);
  if (read.shard) spec.shard = Shard{read.shard->rank, read.shard->world_size};
  if (read.shard_by_launcher) spec.shard = Shard::automatic();
  for (const proto::FieldOps& chain : read.ops) {
    // An empty chain counts: it keeps a field that is the input of others.
    std::vector<Op>& ops = spec.ops[chain.field];
    for (const Document& each : chain.ops) ops.push_back(Encoding::make<Op>(each.json()));
  }
  return spec;
}

}  // namespace

Document client::to_document(const Spec& spec) {
  Json ops = Json::object();
  for (const auto& [field, chain] : spec.ops) {
    ops[field] = Json::array();
    for (const Op& each : chain) ops[field].push_back(Encoding::options(each));
  }
  Json shard;
  if (spec.shard)
    shard = spec.shard->by_launcher ? Json("auto") : Json{spec.shard->rank, spec.shard->world_size};
  return Document(Json{{"source", Encoding::options(spec.source)},
                       {"ops", ops},
                       {"batch_size", spec.batch_sampler ? proto::kUnknownBatchSize : spec.batch_size},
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
                       {"share_timeout", or_null(spec.share_timeout)}});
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

Source sources::idx(const std::filesystem::path& images, const std::optional<std::filesystem::path>& labels) {
  return source("idx", {{"images", images.string()}, {"labels", labels ? Json(labels->string()) : Json()}});
}

Source sources::image_folder(const std::filesystem::path& path,
                             const std::optional<std::vector<std::string>>& classes) {
  return source("image_folder", {{"path", path.string()}, {"classes", or_null(classes)}});
}

Source sources::webdataset(const Paths& paths, const Fields& fields) {
  return source("webdataset", {{"paths", paths.values}, {"fields", unless_empty(fields)}});
}

Source sources::tfrecord(const Paths& paths, const Fields& fields) {
  return source("tfrecord", {{"paths", paths.values}, {"fields", unless_empty(fields)}});
}

Source sources::recordio(const Paths& path, DType label_dtype) {
  return source("recordio", {{"path", path.values}, {"label_dtype", name(label_dtype)}});
}

Source sources::npy(const std::filesystem::path& path) { return source("npy", {{"path", path.string()}}); }

Source sources::npy(const std::map<std::string, std::filesystem::path>& paths) {
  return source("npy", {{"path", std::map<std::string, std::string>(paths.begin(), paths.end())}});
}

Source sources::csv(const std::filesystem::path& path, const CsvOptions& options) {
  Json columns;
  for (const Column& column : options.columns) columns.push_back(to_json(column));
  return source("csv", {{"path", path.string()},
                        {"label", options.label ? to_json(*options.label) : Json()},
                        {"columns", columns},
                        {"classes", unless_empty(options.classes)},
                        {"delimiter", or_null(options.delimiter)},
                        {"decimal", or_null(options.decimal)},
                        {"encoding", or_null(options.encoding)},
                        {"header_line", or_null(options.header_line)}});
}

Source sources::libsvm(const std::filesystem::path& path, const LibsvmOptions& options) {
  return source("libsvm", {{"path", path.string()},
                           {"width", or_null(options.width)},
                           {"zero_based", or_null(options.zero_based)}});
}

Source sources::tokens(const Paths& paths, std::int64_t length, const TokensOptions& options) {
  return source("tokens", {{"paths", paths.values},
                           {"length", length},
                           {"stride", or_null(options.stride)},
                           {"file_dtype", options.file_dtype ? Json(name(*options.file_dtype)) : Json()}});
}

Source sources::mix(const std::vector<Source>& sources, const std::vector<double>& weights,
                    std::int64_t samples) {
  Json parts = Json::array();
  for (const Source& each : sources) parts.push_back(Encoding::options(each));
  return source("mix", {{"sources", parts}, {"weights", weights}, {"samples", samples}});
}

Op ops::decode_audio() { return op("decode_audio", {}); }

Op ops::decode_npy() { return op("decode_npy", {}); }

Op ops::decode_image(const DecodeImageOptions& options) {
  return op("decode_image", {{"mode", options.mode}, {"exif", options.exif}, {"draft", options.draft}});
}

Op ops::resize(const Size& size, const ResizeOptions& options) {
  return op("resize", {{"size", size.values},
                       {"interpolation", options.interpolation},
                       {"max_size", or_null(options.max_size)}});
}

Op ops::center_crop(const Size& size) { return op("center_crop", {{"size", size.values}}); }

Op ops::random_crop(const Size& size, const RandomCropOptions& options) {
  return op("random_crop", {{"size", size.values},
                            {"padding", unless_empty(options.padding)},
                            {"pad_if_needed", options.pad_if_needed},
                            {"fill", options.fill},
                            {"padding_mode", options.padding_mode}});
}

Op ops::random_resized_crop(const Size& size, const RandomResizedCropOptions& options) {
  return op("random_resized_crop", {{"size", size.values},
                                    {"scale", options.scale},
                                    {"ratio", options.ratio},
                                    {"interpolation", options.interpolation}});
}

Op ops::random_flip(double p) { return op("random_flip", {{"p", p}}); }

Op ops::normalize(const std::vector<double>& mean, const std::vector<double>& std) {
  return op("normalize", {{"mean", mean}, {"std", std}});
}

Op ops::cast(DType dtype) { return cast(name(dtype)); }

Op ops::cast(std::string_view dtype) { return op("cast", {{"dtype", dtype}}); }

Op ops::quantize(double scale, std::int64_t zero_point, DType dtype) {
  return op("quantize", {{"scale", scale}, {"zero_point", zero_point}, {"dtype", name(dtype)}});
}

Op ops::pad_sequence(const PadSequenceOptions& options) {
  return op("pad_sequence", {{"length", or_null(options.length)},
                             {"value", options.value},
                             {"truncate", options.truncate},
                             {"multiple", options.multiple}});
}

Op ops::field(std::string_view name) { return op("field", {{"field", name}}); }

Op ops::follow(std::string_view name, double fill) { return op("follow", {{"field", name}, {"fill", fill}}); }

Op ops::layout(std::string_view order) { return op("layout", {{"order", order}}); }

Op ops::reshape(const std::vector<std::int64_t>& shape) { return op("reshape", {{"shape", shape}}); }

}  // namespace stoker
