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

Json to_json(const Column& column) {
  return std::visit([](const auto& value) { return Json(value); }, column);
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

Source webdataset(const Paths& paths, const Fields& fields) {
  return make_source("webdataset", {{"paths", paths.values}, {"fields", unless_empty(fields)}});
}

Source tfrecord(const Paths& paths, const Fields& fields) {
  return make_source("tfrecord", {{"paths", paths.values}, {"fields", unless_empty(fields)}});
}

Source recordio(const Paths& path, DType label_dtype) {
  return make_source("recordio", {{"path", path.values}, {"label_dtype", name(label_dtype)}});
}

Source npy(const std::filesystem::path& path) { return make_source("npy", {{"path", path.string()}}); }

Source npy(const std::map<std::string, std::filesystem::path>& paths) {
  return make_source("npy", {{"path", std::map<std::string, std::string>(paths.begin(), paths.end())}});
}

Source csv(const std::filesystem::path& path, const CsvOptions& options) {
  Json columns;
  for (const Column& column : options.columns) columns.push_back(to_json(column));
  return make_source("csv", {{"path", path.string()},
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
  return make_source("tokens",
                     {{"paths", paths.values},
                      {"length", length},
                      {"stride", or_null(options.stride)},
                      {"file_dtype", options.file_dtype ? Json(name(*options.file_dtype)) : Json()}});
}

Source mix(const std::vector<Source>& sources, const std::vector<double>& weights, std::int64_t samples) {
  Json parts = Json::array();
  for (const Source& each : sources) parts.push_back(client::Encoding::options(each));
  return make_source("mix", {{"sources", parts}, {"weights", weights}, {"samples", samples}});
}

}  // namespace stoker::sources
