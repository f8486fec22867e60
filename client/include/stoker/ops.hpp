#pragma once

// The image ops have the arguments, defaults, rounding and distributions of their namesakes in torchvision
// v2. This header has the ops that decode, place and convert values. augmentations.hpp has the others.

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <stoker/export.hpp>
#include <stoker/spec.hpp>
#include <stoker/tensor.hpp>
#include <string>
#include <vector>

namespace stoker::ops {

/// One number, or {height, width}.
struct Size {
  Size(std::int64_t edge) : values{edge} {}
  Size(std::int64_t height, std::int64_t width) : values{height, width} {}

  std::vector<std::int64_t> values;
};

struct ReadFileOptions {
  std::optional<std::filesystem::path> root{};  ///< The folder that relative paths start from.
  std::optional<std::string> suffix{};          ///< Text to add to each path, such as ".jpg".
};
/// Turns a path into the file's bytes.
STOKER_API Op read_file(const ReadFileOptions& options = {});

struct DecodeImageOptions {
  std::string mode = "RGB";  ///< Or "L", "RGBA" or "unchanged".
  bool exif = false;         ///< Whether to apply the EXIF orientation.
  bool draft = false;  ///< Whether a JPEG may be decoded smaller for its first resize, which changes pixels.
};
STOKER_API Op decode_image(const DecodeImageOptions& options = {});

struct DecodeAudioOptions {
  std::optional<std::int64_t> rate{};  ///< The rate in hertz to resample to.
  bool mono = false;                   ///< Whether to average the channels into one.
};
/// Decodes an audio file, or a video's sound track, to a list of float32 (frames, channels). It adds the
/// field NAME_rate, in hertz.
STOKER_API Op decode_audio(const DecodeAudioOptions& options = {});

struct DecodeVideoOptions {
  std::int64_t stride = 1;
  std::optional<double> fps{};   ///< The frame rate that the video is taken to have.
  std::string start = "random";  ///< Or "center", "first", or "uniform" to spread the frames over the video.
  /// A field of seconds. It has the time at which the clip starts, or a time for each frame.
  std::optional<std::string> at{};
};
/// Decodes a clip of uint8 (frames, H, W, 3) from a video file. It adds the field NAME_length, which is the
/// number of real frames.
STOKER_API Op decode_video(std::int64_t frames, const DecodeVideoOptions& options = {});

struct LogMelOptions {
  std::int64_t n_fft = 400;
  std::int64_t hop_length = 160;
  std::int64_t n_mels = 80;
  std::optional<std::string> preset{};  ///< "whisper" gives that model's input, of shape (n_mels, 3000).
  std::optional<std::int64_t> rate{};   ///< The audio's rate, unless decode_audio has set it.
};
/// Turns mono audio into a float32 log-mel spectrogram of shape (frames, n_mels).
STOKER_API Op log_mel(const LogMelOptions& options = {});

/// Decodes an .npy file's bytes to its array.
STOKER_API Op decode_npy();

/// Turns text into a list of int64 token ids, with a tokenizer.json. It runs in a helper process, whose
/// Python must have the package tokenizers.
STOKER_API Op tokenize(const std::filesystem::path& tokenizer);

struct ResizeOptions {
  std::string interpolation = "bilinear";  ///< Or "nearest", "bicubic", "box", "hamming" or "lanczos".
  std::optional<std::int64_t> max_size{};
  bool antialias = true;  ///< Whether shrinking averages all pixels, as Pillow does.
  bool exact = false;     ///< Whether to give Pillow's very bytes, which is slower.
};
/// One number is the length of the shorter edge.
STOKER_API Op resize(const Size& size, const ResizeOptions& options = {});

STOKER_API Op center_crop(const Size& size);

struct RandomCropOptions {
  std::vector<std::int64_t> padding{};  ///< {all}, {sides, top and bottom} or {left, top, right, bottom}.
  bool pad_if_needed = false;
  std::vector<double> fill{0};            ///< One value, or one for each channel.
  std::string padding_mode = "constant";  ///< Or "edge", "reflect" or "symmetric".
};
STOKER_API Op random_crop(const Size& size, const RandomCropOptions& options = {});

struct RandomResizedCropOptions {
  std::array<double, 2> scale{0.08, 1.0};
  std::array<double, 2> ratio{3.0 / 4.0, 4.0 / 3.0};
  std::string interpolation = "bilinear";
  bool antialias = true;
  bool exact = false;
};
STOKER_API Op random_resized_crop(const Size& size, const RandomResizedCropOptions& options = {});

/// Mirrors an image from left to right, with probability p.
STOKER_API Op random_flip(double p = 0.5);

/// Mirrors an image from top to bottom, with probability p.
STOKER_API Op random_vertical_flip(double p = 0.5);

struct PadOptions {
  std::vector<double> fill{0};
  std::string padding_mode = "constant";
};
/// The arguments are those of random_crop. Negative padding cuts pixels off.
STOKER_API Op pad(const std::vector<std::int64_t>& padding, const PadOptions& options = {});

/// Turns a class index into a float32 score for each class. A label that has such scores keeps them.
STOKER_API Op one_hot(std::optional<std::int64_t> num_classes = {}, double label_smoothing = 0);

/// Gives (x - mean) / std as float32. Integer images are first scaled to 0..1.
STOKER_API Op normalize(const std::vector<double>& mean, const std::vector<double>& std);

STOKER_API Op cast(DType dtype);
STOKER_API Op cast(std::string_view dtype);

/// Gives round(x / scale) + zero_point, with ties to even, clamped to the range of int8 or uint8.
STOKER_API Op quantize(double scale, std::int64_t zero_point, DType dtype = DType::int8);

/// "CHW" or "HWC". Images start as HWC. A clip starts as "THWC", and may become "TCHW" or "CTHW".
STOKER_API Op layout(std::string_view order);

/// One dimension may be -1.
STOKER_API Op reshape(const std::vector<std::int64_t>& shape);

struct PadSequenceOptions {
  std::optional<std::int64_t> length{};  ///< By default, that of the batch's longest sample.
  double value = 0;
  bool truncate = false;  ///< Whether a longer sample is cut. Otherwise it is a bad sample.
  std::int64_t multiple = 1;
};
/// Pads the first dimension. It adds the field NAME_length.
STOKER_API Op pad_sequence(const PadSequenceOptions& options = {});

/// Names the field that a chain takes as its input. It must be the chain's first op.
STOKER_API Op field(std::string_view name);

/// Crops, flips and resizes a mask as that field was, to the nearest pixel. Padding gets `fill`.
STOKER_API Op follow(std::string_view name, double fill = 0);

struct FollowOptions {
  std::string kind = "mask";  ///< Or "boxes", "keypoints" or "labels".
  double fill = 0;
  /// The fields that lose a row with each box that is dropped. By default that is "labels", if there is one.
  std::optional<std::vector<std::string>> labels{};
  std::vector<std::array<std::int64_t, 2>> flip_pairs{};  ///< The keypoints that a mirror swaps.
  double min_size = 1;  ///< A box is dropped if it ends up narrower or lower than this.
};
/// Moves a mask, boxes or keypoints as that field's image was moved.
STOKER_API Op follow(std::string_view name, const FollowOptions& options);

/// Runs the op of a shared library, which only the workers load.
STOKER_API Op plugin(const std::filesystem::path& library, const PluginOptions& options = {});

}  // namespace stoker::ops
