#include <stoker/sources.hpp>

#include "client/src/api/options.hpp"

namespace stoker::sources {
namespace {

using client::or_null;
using client::unless_empty;
using Json = nlohmann::json;

Source make_source(const char* kind, Json options) {
  options["kind"] = kind;
  return client::Encoding::make<Source>(options);
}

/// Converts a Column or a Value.
template <class... Alternatives>
Json to_json(const std::variant<Alternatives...>& one) {
  return std::visit([](const auto& value) { return Json(value); }, one);
}

template <class Variant>
Json to_json(const std::map<std::string, Variant>& mapping) {
  Json members = Json::object();
  for (const auto& [name, value] : mapping) members[name] = to_json(value);
  return members;
}

Json to_json(const std::optional<Missing>& missing) {
  if (!missing) return nullptr;
  const auto* defaults = std::get_if<Defaults>(&*missing);
  return defaults != nullptr ? to_json(*defaults) : Json(std::get<std::string>(*missing));
}

Source make_files(const Json& paths, const FilesOptions& options) {
  return make_source(
      "files",
      {{"paths", paths}, {"extensions", unless_empty(options.extensions)}, {"missing", options.missing}});
}

Source make_shards(const char* kind, const Paths& paths, const Fields& fields, const ShardOptions& options) {
  Json all{{"paths", paths.values}, {"fields", unless_empty(fields)}, {"missing", to_json(options.missing)}};
  // tfrecord lacks the option dtypes. There it is sent only if it is set, and is then refused.
  if (kind != std::string_view("tfrecord") || !options.dtypes.empty())
    all["dtypes"] = unless_empty(options.dtypes);
  all["index"] = or_null(options.index);
  return make_source(kind, all);
}

Source make_tables(const char* kind, const Paths& paths, const Fields& fields, const TableOptions& options) {
  return make_source(kind, {{"paths", paths.values},
                            {"fields", unless_empty(fields)},
                            {"missing", to_json(options.missing)},
                            {"buffer", options.buffer}});
}

Source make_tokens(const Paths& paths, std::optional<std::int64_t> length, const TokensOptions& options) {
  return make_source("tokens", {{"paths", paths.values},
                                {"length", or_null(length)},
                                {"stride", or_null(options.stride)},
                                {"file_dtype", options.file_dtype ? Json(name(*options.file_dtype)) : Json()},
                                {"documents", options.documents}});
}

}  // namespace

Source idx(const std::filesystem::path& images, const std::optional<std::filesystem::path>& labels) {
  return make_source("idx",
                     {{"images", images.string()}, {"labels", labels ? Json(labels->string()) : Json()}});
}

Source image_folder(const std::filesystem::path& path,
                    const std::optional<std::vector<std::string>>& classes) {
  return make_source("image_folder", {{"path", path.string()}, {"classes", or_null(classes)}});
}

Source video_folder(const std::filesystem::path& path,
                    const std::optional<std::vector<std::string>>& classes) {
  return make_source("video_folder", {{"path", path.string()}, {"classes", or_null(classes)}});
}

Source files(const Paths& paths, const FilesOptions& options) { return make_files(paths.values, options); }

Source files(const PathsByField& paths, const FilesOptions& options) {
  Json mapping = Json::object();
  for (const auto& [field, each] : paths.values) mapping[field] = each.values;
  return make_files(mapping, options);
}

Source coco(const std::filesystem::path& images, const std::filesystem::path& annotations,
            const CocoOptions& options) {
  return make_source(
      "coco", {{"images", images.string()}, {"annotations", annotations.string()}, {"crowd", options.crowd}});
}

Source webdataset(const Paths& paths, const Fields& fields, const ShardOptions& options) {
  return make_shards("webdataset", paths, fields, options);
}

Source tfrecord(const Paths& paths, const Fields& fields, const ShardOptions& options) {
  return make_shards("tfrecord", paths, fields, options);
}

Source jsonl(const Paths& paths, const Fields& fields, const ShardOptions& options) {
  return make_shards("jsonl", paths, fields, options);
}

Source parquet(const Paths& paths, const Fields& fields, const TableOptions& options) {
  return make_tables("parquet", paths, fields, options);
}

Source arrow(const Paths& paths, const Fields& fields, const TableOptions& options) {
  return make_tables("arrow", paths, fields, options);
}

Source recordio(const Paths& path, DType label_dtype) { return recordio(path, label_dtype, {}); }

Source recordio(const Paths& path, DType label_dtype, const RecordioOptions& options) {
  return make_source(
      "recordio",
      {{"path", path.values}, {"label_dtype", name(label_dtype)}, {"index", or_null(options.index)}});
}

Source npy(const std::filesystem::path& path) { return make_source("npy", {{"path", path.string()}}); }

Source npy(const std::map<std::string, std::filesystem::path>& paths) {
  return make_source("npy", {{"path", std::map<std::string, std::string>(paths.begin(), paths.end())}});
}

Source csv(const Paths& paths, const CsvOptions& options) {
  Json columns;
  for (const Column& column : options.columns) columns.push_back(to_json(column));
  const auto& [names, renamed] = options.fields;
  return make_source("csv", {{"paths", paths.values},
                             {"fields", renamed.empty() ? unless_empty(names) : to_json(renamed)},
                             {"dtypes", unless_empty(options.dtypes)},
                             {"missing", to_json(options.missing)},
                             {"label", options.label ? to_json(*options.label) : Json()},
                             {"columns", columns},
                             {"classes", unless_empty(options.classes)},
                             {"delimiter", or_null(options.delimiter)},
                             {"decimal", or_null(options.decimal)},
                             {"encoding", or_null(options.encoding)},
                             {"header_line", or_null(options.header_line)}});
}

Source libsvm(const std::filesystem::path& path, const LibsvmOptions& options) {
  return make_source("libsvm", {{"path", path.string()},
                                {"width", or_null(options.width)},
                                {"zero_based", or_null(options.zero_based)}});
}

Source tokens(const Paths& paths, std::int64_t length, const TokensOptions& options) {
  return make_tokens(paths, length, options);
}

Source tokens(const Paths& paths, const TokensOptions& options) {
  return make_tokens(paths, std::nullopt, options);
}

Source mix(const std::vector<Source>& sources, const std::vector<double>& weights, std::int64_t samples) {
  return make_source(
      "mix", {{"sources", client::Encoding::options(sources)}, {"weights", weights}, {"samples", samples}});
}

Source subset(const Source& source, const std::vector<std::int64_t>& ids) {
  return make_source("subset", {{"source", client::Encoding::options(source)}, {"ids", ids}});
}

Source filter(const Source& source, const std::vector<Condition>& where) {
  Json conditions = Json::array();
  for (const auto& [field, op, values] : where) {
    Json list = Json::array();
    for (const Value& value : values) list.push_back(to_json(value));
    const bool one_value = values.size() == 1 && op != "in" && op != "not in";
    conditions.push_back(Json::array({field, op, one_value ? list[0] : list}));
  }
  return make_source("filter", {{"source", client::Encoding::options(source)}, {"where", conditions}});
}

Source stream(const Source& source, const StreamOptions& options) {
  return make_source("stream", {{"source", client::Encoding::options(source)},
                                {"lanes", options.lanes},
                                {"buffer", options.buffer},
                                {"repeat", options.repeat}});
}

Source blend(const std::map<std::string, Source>& sources, const std::map<std::string, double>& weights) {
  Json parts = Json::object();
  for (const auto& [name, source] : sources) parts[name] = client::Encoding::options(source);
  return make_source("blend", {{"sources", parts}, {"weights", weights}});
}

Source pack(const Source& source, std::int64_t length, const PackOptions& options) {
  return make_source("pack",
                     {{"source", client::Encoding::options(source)},
                      {"length", length},
                      {"field", options.field.size() == 1 ? Json(options.field[0]) : Json(options.field)},
                      {"tokenizer", options.tokenizer ? Json(options.tokenizer->string()) : Json()},
                      {"eos", or_null(options.eos)},
                      {"overflow", options.overflow}});
}

Source plugin(const std::filesystem::path& library, const PluginOptions& options) {
  return make_source("plugin", {{"library", library.native()}, {"options", unless_empty(options)}});
}

}  // namespace stoker::sources
