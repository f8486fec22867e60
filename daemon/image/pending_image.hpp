#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "daemon/changed_values.hpp"
#include "daemon/image/geometry_log.hpp"
#include "daemon/image/pixel_source.hpp"
#include "daemon/image/render/render_plan.hpp"
#include "daemon/image/render/renderer.hpp"

namespace stoker::daemon {

/// Pixels that an op may overwrite. They are dense, in the order (frames, height, width, channels).
struct MutableRaster {
  std::uint8_t* data = nullptr;
  proto::DType dtype = proto::DType::uint8;
  std::int64_t frames = 1;
  Size size;
  std::int64_t channels = 0;

  /// Returns the first channel of a pixel. `T` must be the type of `dtype`.
  template <class T = std::uint8_t>
  [[nodiscard]] T* at(std::int64_t frame, std::int64_t y, std::int64_t x) const {
    return reinterpret_cast<T*>(data) + ((frame * size.height + y) * size.width + x) * channels;
  }
};

/// An image that has not been computed yet: a base image, and a plan for what to make of it. Ops edit the
/// plan, and one pass computes all their edits. Where the plan cannot express an edit, the image is first
/// *materialized*: it is computed into scratch memory, which becomes the new base. That costs a pass, and
/// never changes the result. Every edit applies to all frames alike. Any call may throw BadSample.
///
/// The functions of geometry.hpp crop, flip, pad and resize it.
class PendingImage {
 public:
  /// Which axes the image's shape has besides its height and width.
  struct Axes {
    bool channels = true;
    std::optional<std::int64_t> frames{};  ///< The length of the leading frame axis, if there is one.
  };

  /// Geometry steps are added to `log`, unless it is null.
  explicit PendingImage(GeometryLog* log) : log_(log) {}

  /// Starts again from dense HWC pixels, which must last until the image is rendered.
  void start(const ImageInfo& base, const std::uint8_t* pixels, Axes axes);
  /// Starts again from a file that has yet to be decoded, in which a second or fourth channel is opacity.
  /// `source` must last until the image is rendered.
  void start(const ImageInfo& base, PixelSource& source, Axes axes);

  [[nodiscard]] proto::DType dtype() const { return plan_.dtype(); }
  [[nodiscard]] Size size() const { return {plan_.y.size(), plan_.x.size()}; }
  [[nodiscard]] std::int64_t channels() const { return plan_.base.channels; }
  [[nodiscard]] std::int64_t frames() const { return axes_.frames.value_or(1); }
  [[nodiscard]] bool has_palette() const { return plan_.base.palette; }
  [[nodiscard]] bool has_frame_axis() const { return axes_.frames.has_value(); }
  [[nodiscard]] proto::Shape shape() const;

  /// Maps each value. `map` must last as long as this object and never change, since its results are cached.
  void map_values(const ValueMap& map);
  /// Computes a uint8 image, and maps each value through a lookup table whose entries are `entry(channel,
  /// level)`.
  template <class Entry>
  void look_up(const Entry& entry) {
    std::vector<std::uint8_t> table(channels() * kLevels);
    for (std::int64_t i = 0; i < std::ssize(table); ++i)
      table[i] = static_cast<std::uint8_t>(entry(i / kLevels, static_cast<std::uint8_t>(i)));
    apply_table(table);
  }
  /// Sets the layout of the result. An image of shape (H, W) gains a channel axis.
  void set_layout(ImageLayout layout) {
    plan_.layout = layout;
    plan_.frames_per_plane = layout == ImageLayout::cthw ? frames() : 1;
    axes_.channels = true;
  }
  /// Materializes the image, and returns its pixels for an op that the plan cannot express. They are never
  /// the source's own, and they are HWC whatever the layout. Writing to them is allowed until the next edit.
  MutableRaster mutable_raster();
  /// Returns room for the new HWC values of a window, which the caller must fill. They replace that window in
  /// every frame after the rest is rendered, so they take no pass of their own.
  std::uint8_t* add_patch(const Rect& window);
  /// Writes `count` pixels of the image's dtype that hold `fill`, which is one number or one for each
  /// channel.
  void fill_pixels(std::span<const double> fill, std::uint8_t* out, std::int64_t count,
                   std::int64_t pixel_bytes);

  /// Returns whether the image is uint8 with 1, 3 or 4 channels, as change_frames requires.
  [[nodiscard]] bool fits_bitmap() const {
    return dtype() == proto::DType::uint8 && Bitmap::can_have(channels());
  }
  /// Computes the image, and replaces each frame with what `change` makes of it. That must not write to its
  /// argument, and must return as many bands.
  void change_frames(const std::function<Bitmap(const Bitmap&)>& change);
  /// Replaces the image with one of the same dtype and channels, whose frames lie below each other in the
  /// rows of `rows`.
  void replace(Bitmap rows, Size size);

  /// Returns the plan, for the functions of geometry.hpp to edit. A patch is applied first, since its window
  /// refers to the present geometry.
  RenderPlan& plan() {
    if (patch_) materialize();
    return plan_;
  }
  /// Returns the source of a base that has yet to be read, or null if the base is in memory.
  [[nodiscard]] PixelSource* source() const { return source_; }
  void log(const GeometryStep& step) {
    if (log_ != nullptr) log_->steps.push_back(step);
  }
  /// Sets the value of constant padding, which must last until the image is rendered.
  void set_fill(std::span<const double> fill);
  void materialize();

  /// Has the source produce the window that the plan reads, unless that is done or there is no source.
  void read_source();
  /// Returns the result's bytes, and computes them only if they differ from the base's. They last until the
  /// next edit, and may be passed to start().
  const std::uint8_t* compute();
  /// Writes exactly the result's bytes. Set `bypass_cache` if nothing will read them soon.
  void render(std::uint8_t* out, bool bypass_cache);

 private:
  [[nodiscard]] bool equals_base() const;
  void check_fill(std::span<const double> fill);
  [[nodiscard]] bool base_is_dense() const;
  /// Returns the part of a frame of the base that the plan reads.
  BasePixels read_base(std::int64_t frame);
  void write_patch(std::uint8_t* frame) const;
  /// Replaces the base, and empties the plan except for its layout and alpha.
  void set_base(const ImageInfo& base, const std::uint8_t* pixels);
  std::uint8_t* render_to_scratch();
  void render_as_new_base();
  void apply_table(std::span<const std::uint8_t> table);

  RenderPlan plan_;
  Axes axes_;
  Raster pixels_;                       ///< The base, unless it has a source.
  std::uint8_t* own_pixels_ = nullptr;  ///< Its address, if the base was materialized here.
  bool base_is_bitmap_ = false;
  /// The latest replacement. It outlives its use as the base, since a later base may point into it.
  Bitmap bitmap_;
  PixelSource* source_ = nullptr;
  std::optional<Rect> source_window_;  ///< It is set once the source has been read.

  std::optional<Rect> patch_;
  std::vector<std::uint8_t> patch_values_;  ///< They have the image's current dtype.

  /// The base may lie in one of these, so results go to the other, whose index is `spare_`.
  std::array<Scratch, 2> scratch_;
  std::size_t spare_ = 0;
  bool spare_written_ = false;

  Renderer renderer_;
  GeometryLog* log_;
  SampleWarning fill_warning_;
};

/// Returns the shape of an image that has those axes in that layout.
proto::Shape image_shape(Size size, std::int64_t channels, const PendingImage::Axes& axes,
                         ImageLayout layout);

}  // namespace stoker::daemon
