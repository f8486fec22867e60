#include <stoker/ops.hpp>

#include "client/src/api/options.hpp"

namespace stoker::ops {

using client::make_op;
using client::or_null;
using client::unless_empty;

Op decode_audio(const DecodeAudioOptions& options) {
  return make_op("decode_audio", {{"rate", or_null(options.rate)}, {"mono", options.mono}});
}

Op decode_video(std::int64_t frames, const DecodeVideoOptions& options) {
  return make_op("decode_video", {{"frames", frames},
                                  {"stride", options.stride},
                                  {"fps", or_null(options.fps)},
                                  {"start", options.start},
                                  {"at", or_null(options.at)}});
}

Op log_mel(const LogMelOptions& options) {
  return make_op("log_mel", {{"n_fft", options.n_fft},
                             {"hop_length", options.hop_length},
                             {"n_mels", options.n_mels},
                             {"preset", or_null(options.preset)},
                             {"rate", or_null(options.rate)}});
}

Op decode_npy() { return make_op("decode_npy", {}); }

Op decode_image(const DecodeImageOptions& options) {
  return make_op("decode_image", {{"mode", options.mode}, {"exif", options.exif}, {"draft", options.draft}});
}

Op tokenize(const std::filesystem::path& tokenizer) {
  return make_op("tokenize", {{"tokenizer", tokenizer.string()}});
}

Op resize(const Size& size, const ResizeOptions& options) {
  return make_op("resize", {{"size", size.values},
                            {"interpolation", options.interpolation},
                            {"max_size", or_null(options.max_size)},
                            {"antialias", options.antialias},
                            {"exact", options.exact}});
}

Op center_crop(const Size& size) { return make_op("center_crop", {{"size", size.values}}); }

Op random_crop(const Size& size, const RandomCropOptions& options) {
  return make_op("random_crop", {{"size", size.values},
                                 {"padding", unless_empty(options.padding)},
                                 {"pad_if_needed", options.pad_if_needed},
                                 {"fill", options.fill},
                                 {"padding_mode", options.padding_mode}});
}

Op random_resized_crop(const Size& size, const RandomResizedCropOptions& options) {
  return make_op("random_resized_crop", {{"size", size.values},
                                         {"scale", options.scale},
                                         {"ratio", options.ratio},
                                         {"interpolation", options.interpolation},
                                         {"antialias", options.antialias},
                                         {"exact", options.exact}});
}

Op random_flip(double p) { return make_op("random_flip", {{"p", p}}); }

Op normalize(const std::vector<double>& mean, const std::vector<double>& std) {
  return make_op("normalize", {{"mean", mean}, {"std", std}});
}

Op cast(DType dtype) { return cast(name(dtype)); }

Op cast(std::string_view dtype) { return make_op("cast", {{"dtype", dtype}}); }

Op quantize(double scale, std::int64_t zero_point, DType dtype) {
  return make_op("quantize", {{"scale", scale}, {"zero_point", zero_point}, {"dtype", name(dtype)}});
}

Op pad_sequence(const PadSequenceOptions& options) {
  return make_op("pad_sequence", {{"length", or_null(options.length)},
                                  {"value", options.value},
                                  {"truncate", options.truncate},
                                  {"multiple", options.multiple}});
}

Op field(std::string_view name) { return make_op("field", {{"field", name}}); }

Op follow(std::string_view name, double fill) { return follow(name, FollowOptions{.fill = fill}); }

Op follow(std::string_view name, const FollowOptions& options) {
  return make_op("follow", {{"field", name},
                            {"fill", options.fill},
                            {"kind", options.kind},
                            {"labels", or_null(options.labels)},
                            {"flip_pairs", unless_empty(options.flip_pairs)},
                            {"min_size", options.min_size}});
}

Op read_file(const ReadFileOptions& options) {
  return make_op("read_file",
                 {{"root", options.root ? nlohmann::json(options.root->native()) : nlohmann::json()},
                  {"suffix", or_null(options.suffix)}});
}

Op random_vertical_flip(double p) { return make_op("random_vertical_flip", {{"p", p}}); }

Op pad(const std::vector<std::int64_t>& padding, const PadOptions& options) {
  return make_op("pad",
                 {{"padding", padding}, {"fill", options.fill}, {"padding_mode", options.padding_mode}});
}

Op one_hot(std::optional<std::int64_t> num_classes, double label_smoothing) {
  return make_op("one_hot", {{"num_classes", or_null(num_classes)}, {"label_smoothing", label_smoothing}});
}

Op layout(std::string_view order) { return make_op("layout", {{"order", order}}); }

Op reshape(const std::vector<std::int64_t>& shape) { return make_op("reshape", {{"shape", shape}}); }

Op plugin(const std::filesystem::path& library, const PluginOptions& options) {
  return make_op("plugin", {{"library", library.native()}, {"options", unless_empty(options)}});
}

}  // namespace stoker::ops
