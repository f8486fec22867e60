#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "common/tensor.hpp"
#include "daemon/changed_values.hpp"
#include "daemon/codecs/image/image_decoder.hpp"
#include "daemon/image/geometry_log.hpp"
#include "daemon/image/pending_image.hpp"
#include "daemon/image/renderer.hpp"

namespace stoker::daemon {

/// The sample in hand, as ops see it. Each verb edits a draft and computes nothing, unless the draft
/// cannot express the result: then it first settles, which computes the draft into scratch and makes
/// that the base. Either way the result's bytes are the same. Any call may throw BadSample.
class SampleBuilder {
 public:
  /// Either may be null. The geometry verbs add to the trail.
  SampleBuilder(std::shared_ptr<ImageStores> stores, GeometryLog* trail)
      : trail_(trail), decoder_(std::move(stores)) {}

  /// `input`'s data must last until write, and so must the fills and maps that verbs are given.
  void start(const common::TensorView& input);

  [[nodiscard]] proto::DType dtype() const { return draft_.dtype(); }
  [[nodiscard]] proto::Shape shape() const;
  /// Of an image, which has the shape (H, W) or three dimensions.
  Size size();

  /// Computes the sample, for an op that makes another from it. It lasts until the next start.
  common::TensorView value() { return {dtype(), shape(), reinterpret_cast<const std::byte*>(realise())}; }
  /// The same, for the decoder `op`, which takes only uint8. Throws BadSample, also for a gzip file.
  std::span<const std::uint8_t> file(std::string_view op);
  /// Gives the sample's value for the next of OpSignature::extras.
  void add_extra(std::int64_t extra) { extras_.push_back(extra); }
  std::vector<std::int64_t>& extras() { return extras_; }

  /// Takes the sample as an encoded image. With `shrinkable`, its first resize may start from a smaller
  /// decode.
  void open_image(ImageMode mode, bool exif, bool shrinkable);
  void crop(const Rect& window);
  void flip();
  void pad(const Padding& padding, PaddingMode mode, std::span<const double> fill);
  void resize(Size to, Filter filter);
  void map_values(const ValueMap& map);
  void lay_out(bool planar);
  /// `shape` has as many elements as the sample.
  void reshape(const proto::Shape& shape) { flat_shape_ = shape; }

  /// Decodes what the draft reads of an encoded base, unless that is done.
  void decode();
  void write(std::byte* out) { render(reinterpret_cast<std::uint8_t*>(out), true); }

 private:
  void rebase(const ImageInfo& base, const std::uint8_t* data);
  /// Has the decoder do as much as it can of a resize that has just been made, short of all of it.
  void shrink_base(Size from, Size to);
  void render(std::uint8_t* out, bool final);
  /// Computes the draft, unless its bytes are the base's, and gives them.
  const std::uint8_t* realise();
  void settle();
  /// Makes the draft's axes and channels those of shape(), which a reshape has parted them from.
  void adopt_shape();
  void need_image();
  void record(const GeometryLog::Action& action);

  PendingImage draft_;
  bool channel_axis_ = false;               ///< An image's shape is not (H, W).
  std::optional<proto::Shape> flat_shape_;  ///< The shape, where it is not that of the draft's image.
  const std::uint8_t* data_ = nullptr;      ///< Of a base that is not encoded.
  bool encoded_ = false;
  bool shrinkable_ = false;
  std::optional<BasePixels> decoded_;

  std::vector<std::int64_t> extras_;
  GeometryLog* trail_;
  SampleWarning fill_warning_;

  ImageDecoder decoder_;
  Renderer renderer_;
  std::array<Scratch, 2> settled_;
  std::size_t settles_ = 0;
};

}  // namespace stoker::daemon
