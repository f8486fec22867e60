#pragma once

// The geometry ops have the arguments, defaults and rounding of their namesakes in torchvision.

#include <array>
#include <cstdint>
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

struct DecodeImageOptions {
  std::string mode = "RGB";  ///< Or "L", "RGBA" or "unchanged".
  bool exif = false;         ///< Whether to apply the EXIF orientation.
  bool draft = false;  ///< Whether a JPEG may be decoded smaller for its first resize, which changes pixels.
};
STOKER_API Op decode_image(const DecodeImageOptions& options = {});

/// WAV, AIFF, FLAC, Ogg or MP3 to a list of float32 (frames, channels). It adds NAME_rate, in hertz.
STOKER_API Op decode_audio();

/// An .npy file's bytes to its array.
STOKER_API Op decode_npy();

struct ResizeOptions {
  std::string interpolation = "bilinear";  ///< Or "nearest" or "bicubic".
  std::optional<std::int64_t> max_size{};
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
};
STOKER_API Op random_resized_crop(const Size& size, const RandomResizedCropOptions& options = {});

/// Left to right, with probability p.
STOKER_API Op random_flip(double p = 0.5);

/// To float32. Integer images are first scaled to 0..1.
STOKER_API Op normalize(const std::vector<double>& mean, const std::vector<double>& std);

STOKER_API Op cast(DType dtype);
STOKER_API Op cast(std::string_view dtype);

/// To round(x / scale) + zero_point, with ties to even, held within int8 or uint8.
STOKER_API Op quantize(double scale, std::int64_t zero_point, DType dtype = DType::int8);

/// "CHW" or "HWC". Images start as HWC.
STOKER_API Op layout(std::string_view order);

/// One dimension may be -1.
STOKER_API Op reshape(const std::vector<std::int64_t>& shape);

struct PadSequenceOptions {
  std::optional<std::int64_t> length{};  ///< By default, that of the batch's longest sample.
  double value = 0;
  bool truncate = false;  ///< Whether a longer sample is cut, and not a bad one.
  std::int64_t multiple = 1;
};
/// Pads the first dimension. It adds the field NAME_length.
STOKER_API Op pad_sequence(const PadSequenceOptions& options = {});

/// First in a chain, names the field that the chain takes as its input.
STOKER_API Op field(std::string_view name);

/// Crops, flips and resizes a mask as that field was, to the nearest pixel. Padding gets `fill`.
STOKER_API Op follow(std::string_view name, double fill = 0);

}  // namespace stoker::ops
