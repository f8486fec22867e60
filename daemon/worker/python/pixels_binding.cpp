// These functions hold the GIL, which is what keeps threads from sharing an image's state. One that returns
// an optional result returns None for arguments that the kernels do not take, and Pillow then gets the call.

#include "daemon/worker/python/pixels_binding.hpp"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "common/errors.hpp"
#include "common/python/convert.hpp"
#include "daemon/image/colour_adjustments.hpp"
#include "daemon/image/deferred/deferred_jpeg.hpp"
#include "daemon/image/kernels/affine_kernels.hpp"
#include "daemon/image/kernels/band_kernels.hpp"
#include "daemon/image/kernels/colour_kernels.hpp"
#include "daemon/image/kernels/convolution_kernels.hpp"
#include "daemon/image/kernels/tensor_kernels.hpp"
#include "daemon/image/value_map.hpp"
#include "daemon/worker/python/arrays.hpp"

namespace stoker::daemon {
namespace {

struct Pixels {
  explicit Pixels(SharedImage deferred) : image(std::move(deferred)) {}
  explicit Pixels(Bitmap computed) : image(std::make_shared<DeferredImage>(std::move(computed))) {}

  SharedImage image;
};

using MaybePixels = std::optional<Pixels>;
using PillowSize = std::array<std::int32_t, 2>;  ///< The width, and then the height.

/// The filters in the order of Pillow's constants.
constexpr std::array kPillowFilters{Filter::nearest, Filter::lanczos, Filter::bilinear,
                                    Filter::bicubic, Filter::box,     Filter::hamming};

bool is_supported_size(std::int64_t width, std::int64_t height) {
  // Every whole number up to this is a float, which is what Pillow makes of a box.
  constexpr std::int64_t kLongestSide = 1 << 24;
  return width > 0 && height > 0 && std::max(width, height) <= kLongestSide && width * height <= kMaxPixels;
}

bool are_alike(const DeferredImage& a, const DeferredImage& b) {
  return a.width() == b.width() && a.height() == b.height() && a.bands() == b.bands();
}

MaybePixels blank(PillowSize size, std::int64_t bands) {
  if (!is_supported_size(size[0], size[1])) return std::nullopt;
  return Pixels(Bitmap::make(size[0], size[1], bands));
}

nb::tuple memory_of(const Pixels& self) {
  const Bitmap pixels = self.image->read();
  char* const start = reinterpret_cast<char*>(pixels.data);
  return nb::make_tuple(
      nb::steal(PyMemoryView_FromMemory(start, pixels.row_bytes * pixels.height, PyBUF_WRITE)),
      pixels.row_bytes);
}

nb::bytes to_packed_bytes(const Pixels& self) {
  const Bitmap pixels = self.image->read();
  nb::bytes packed(nullptr, pixels.width * pixels.height * pixels.bands);
  kernels::pack_bands(pixels, reinterpret_cast<std::uint8_t*>(PyBytes_AS_STRING(packed.ptr())));
  return packed;
}

MaybePixels crop_pixels(const Pixels& self, std::array<std::int32_t, 4> box) {
  const Rect window{box[0], box[1], std::int64_t{box[2]} - box[0], std::int64_t{box[3]} - box[1]};
  if (!is_supported_size(window.width, window.height)) return std::nullopt;
  return Pixels(crop_later(self.image, window));
}

MaybePixels resize_pixels(const Pixels& self, PillowSize size, std::uint32_t filter,
                          std::array<double, 4> box, bool down_first) {
  if (filter >= kPillowFilters.size() || !is_supported_size(size[0], size[1])) return std::nullopt;
  const auto axis = [&](std::size_t index, std::int64_t length) {
    return AxisResize{length, static_cast<float>(box[index]), static_cast<float>(box[index + 2]), size[index],
                      kPillowFilters[filter]};
  };
  const AxisResize across = axis(0, self.image->width());
  const AxisResize down = axis(1, self.image->height());
  const auto is_valid = [](const AxisResize& each) {
    return each.start >= 0 && each.start < each.end && each.end <= static_cast<float>(each.length);
  };
  if (!is_valid(across) || !is_valid(down)) return std::nullopt;
  const auto only_crops = [](const AxisResize& each) {
    return each.start == std::floor(each.start) && each.end - each.start == static_cast<float>(each.size);
  };
  if (!only_crops(across) || !only_crops(down))
    return Pixels(resize_later(self.image, across, down, down_first));
  return Pixels(
      crop_later(self.image, {std::lround(across.start), std::lround(down.start), size[0], size[1]}));
}

template <SharedImage (*kStep)(const SharedImage&)>
Pixels move_pixels(const Pixels& self) {
  return Pixels(kStep(self.image));
}

template <std::int64_t kBands, Bitmap (*kChange)(const Bitmap&)>
Pixels change_colours(const Pixels& self) {
  return Pixels(change_pixels_later(self.image, kBands, kChange));
}

template <class Amount, Bitmap (*kAdjust)(const Bitmap&, Amount)>
Pixels adjust_colours(const Pixels& self, Amount amount) {
  STOKER_CHECK(self.image->bands() == 3);
  return Pixels(kAdjust(self.image->read(), amount));
}

MaybePixels look_up_pixels(const Pixels& self, const std::vector<std::int32_t>& entries) {
  if (std::ssize(entries) != self.image->bands() * kLevels) return std::nullopt;
  std::vector<std::uint8_t> table(entries.size());
  std::ranges::transform(entries, table.begin(),
                         [](std::int32_t entry) { return std::clamp(entry, 0, 255); });
  return Pixels(change_pixels_later(self.image, self.image->bands(),
                                    [table](const Bitmap& part) { return kernels::look_up(part, table); }));
}

MaybePixels blend_pixels(const Pixels& self, const Pixels& other, double amount) {
  if (!are_alike(*self.image, *other.image) || !std::isfinite(static_cast<float>(amount)))
    return std::nullopt;
  return Pixels(kernels::blend(self.image->read(), other.image->read(), static_cast<float>(amount)));
}

MaybePixels merge_pixels(const std::vector<Pixels>& bands, std::uint8_t padding) {
  const auto fits = [&](const Pixels& band) {
    return band.image->bands() == 1 && are_alike(*band.image, *bands[0].image);
  };
  if (bands.size() < 3 || bands.size() > 4 || !std::ranges::all_of(bands, fits)) return std::nullopt;
  std::vector<Bitmap> planes(bands.size());
  std::ranges::transform(bands, planes.begin(), [](const Pixels& band) { return band.image->read(); });
  return Pixels(kernels::merge_bands(planes, padding));
}

MaybePixels blur_pixels(const Pixels& self, std::array<double, 2> sizes, int passes, bool gaussian) {
  std::array radii{static_cast<float>(sizes[0]), static_cast<float>(sizes[1])};
  for (float& radius : radii) {
    if (gaussian && passes > 0 && radius >= 0) radius = kernels::box_radius_for(radius, passes);
    if (passes < 1 || std::isnan(radius) || radius < 0 || radius > kernels::kLargestBoxRadius)
      return std::nullopt;
  }
  return Pixels(kernels::box_blur(self.image->read(), radii[0], radii[1], passes));
}

MaybePixels convolve_pixels(const Pixels& self, const std::array<double, 9>& terms, double divisor,
                            double offset) {
  std::array<float, 9> weights{};
  std::ranges::transform(terms, weights.begin(),
                         [&](double term) { return static_cast<float>(term) / static_cast<float>(divisor); });
  // With these, no sum can overflow.
  const auto is_moderate = [](double value) { return std::abs(value) < 1e30; };
  if (!is_moderate(offset) || !std::ranges::all_of(weights, is_moderate)) return std::nullopt;
  return Pixels(kernels::convolve(self.image->read(), weights, static_cast<float>(offset)));
}

MaybePixels warp_pixels(const Pixels& self, const kernels::AffineMatrix& matrix, std::uint32_t filter,
                        const Pixels& background) {
  if (filter >= kPillowFilters.size() || kPillowFilters[filter] > Filter::bicubic) return std::nullopt;
  const Bitmap out = copy_of(background.image->read());
  if (out.bands != self.image->bands() || !kernels::can_warp(matrix, out.width, out.height))
    return std::nullopt;
  kernels::warp(self.image->read(), matrix, kPillowFilters[filter], out);
  return Pixels(out);
}

void write_tensor(const Pixels& self, const nb::bytes& entries, std::uintptr_t address, std::int64_t bytes,
                  bool interleaved, bool bypass_cache) {
  const Bitmap pixels = self.image->read();
  const kernels::ValueTable table{{static_cast<const std::byte*>(entries.data()), entries.size()},
                                  static_cast<std::int64_t>(entries.size()) / (pixels.bands * kLevels)};
  STOKER_CHECK(std::has_single_bit<std::uint64_t>(table.value_bytes) && table.value_bytes <= 8);
  STOKER_CHECK(bytes == pixels.width * pixels.height * pixels.bands * table.value_bytes);
  auto* const out = std::bit_cast<std::byte*>(address);
  interleaved ? kernels::write_interleaved(pixels, table, out)
              : kernels::write_planes(pixels, table, bypass_cache, out);
}

void write_normalized(const Pixels& self, const std::array<float, 3>& mean,
                      const std::array<float, 3>& deviation, std::uintptr_t address, std::int64_t bytes,
                      bool bypass_cache) {
  const Bitmap pixels = self.image->read();
  STOKER_CHECK(pixels.bands == 3 &&
               bytes == pixels.width * pixels.height * 3 * bytes_of(proto::DType::float32));
  kernels::Normalization by;
  std::ranges::copy(mean, by.mean.begin());
  std::ranges::copy(deviation, by.deviation.begin());
  kernels::write_normalized_planes(pixels, by, bypass_cache, std::bit_cast<float*>(address));
}

struct PythonJpegReader {
  MaybePixels open(const nb::bytes& file) const {
    const auto decode_damaged = [file, decode = decode_with_pillow] {
      return nb::cast<Pixels>(decode(file)).image->read();
    };
    const std::span bytes(static_cast<const std::uint8_t*>(file.data()), file.size());
    SharedImage image = reader->open(std::make_shared<JpegFile>(bytes, decode_damaged));
    return image ? MaybePixels(std::move(image)) : std::nullopt;
  }

  std::shared_ptr<JpegReader> reader;
  nb::object decode_with_pillow;
};

}  // namespace

void bind_pixels(nb::module_& module) {
  nb::class_<Pixels>(module, "Pixels")
      .def_static("blank", blank)
      .def_static("merge", merge_pixels)
      .def_prop_ro(
          "size",
          [](const Pixels& self) { return nb::make_tuple(self.image->width(), self.image->height()); })
      .def_prop_ro("bands", [](const Pixels& self) { return self.image->bands(); })
      .def("compute", [](const Pixels& self) { self.image->read(); })
      .def("memory", memory_of)
      .def("to_bytes", to_packed_bytes)
      .def("write_tensor", write_tensor)
      .def("write_normalized", write_normalized)
      .def("crop", crop_pixels)
      .def("resize", resize_pixels)
      .def("mirror", move_pixels<mirror_later>)
      .def("turn_upside_down", move_pixels<turn_upside_down_later>)
      .def("transpose", move_pixels<transpose_later>)
      .def("warp", warp_pixels)
      .def("rgb_to_grey", change_colours<1, kernels::to_grey>)
      .def("grey_to_rgb", change_colours<3, grey_to_rgb>)
      .def("rgb_to_hsv", change_colours<3, kernels::rgb_to_hsv>)
      .def("hsv_to_rgb", change_colours<3, kernels::hsv_to_rgb>)
      .def("adjust_brightness", adjust_colours<float, adjust_brightness>)
      .def("adjust_contrast", adjust_colours<float, adjust_contrast>)
      .def("adjust_saturation", adjust_colours<float, adjust_saturation>)
      .def("shift_hue", adjust_colours<std::uint8_t, shift_hue>)
      .def("band",
           [](const Pixels& self, std::int32_t band) -> MaybePixels {
             if (band < 0 || band >= self.image->bands()) return std::nullopt;
             return Pixels(kernels::band_of(self.image->read(), band));
           })
      .def("look_up", look_up_pixels)
      .def("histogram", [](const Pixels& self) { return kernels::histogram(self.image->read()); })
      .def("blend", blend_pixels)
      .def("blur", blur_pixels)
      .def("convolve", convolve_pixels);

  nb::class_<PythonJpegReader>(module, "JpegReader")
      .def("__init__",
           [](PythonJpegReader* self, nb::handle source, nb::object decode) {
             new (self)
                 PythonJpegReader{std::make_shared<JpegReader>(common::to_bytes(source)), std::move(decode)};
           })
      .def("open", &PythonJpegReader::open);
}

}  // namespace stoker::daemon
