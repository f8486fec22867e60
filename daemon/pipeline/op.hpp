#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/random.hpp"
#include "daemon/pipeline/padder.hpp"
#include "daemon/pipeline/sample_builder.hpp"
#include "proto/arguments.hpp"
#include "proto/field.hpp"

namespace stoker::daemon {

/// What an op does to one sample. Throws BadSample.
using Op = std::function<void(SampleBuilder&, common::Draws&)>;

/// What is known at open about the samples between two ops. Dimensions may be kVaries.
struct OpSignature {
  proto::FieldType type;
  bool planar = false;  ///< An image is CHW.
  std::string_view op;  ///< The one being made, for errors.
  /// The int64 fields that the ops so far add, as what follows the field's name: "_rate". For each, its op
  /// calls SampleBuilder::report once a sample.
  std::vector<std::string> extras{};
  std::optional<Padder> padder{};  ///< Where a batch is to be padded to its longest sample.
  const GeometryLogs* trails = nullptr;
  std::optional<Size> geometry{};  ///< The size that the last geometry op left.

  /// Throws BadSpec: "<op> takes <wanted>, not <type>".
  [[noreturn]] void refuse(std::string_view wanted) const;

  /// These refuse samples that are not images.
  [[nodiscard]] Size size() const;
  [[nodiscard]] std::int64_t channels() const;
  void set_size(Size to);
  void need_image() const;
  /// Refuses bytes and text.
  void need_numbers() const;
  /// Refuses what cannot be the bytes of a file.
  void need_file() const;
};

/// Each checks its options and its input, and changes `form` to describe its output. Throws BadSpec.
Op make_cast(const proto::Arguments& arguments, OpSignature& form);
Op make_center_crop(const proto::Arguments& arguments, OpSignature& form);
Op make_decode_audio(const proto::Arguments& arguments, OpSignature& form);
Op make_decode_image(const proto::Arguments& arguments, OpSignature& form);
Op make_decode_npy(const proto::Arguments& arguments, OpSignature& form);
Op make_follow(const proto::Arguments& arguments, OpSignature& form);
Op make_layout(const proto::Arguments& arguments, OpSignature& form);
Op make_normalize(const proto::Arguments& arguments, OpSignature& form);
Op make_pad_sequence(const proto::Arguments& arguments, OpSignature& form);
Op make_quantize(const proto::Arguments& arguments, OpSignature& form);
Op make_random_crop(const proto::Arguments& arguments, OpSignature& form);
Op make_random_flip(const proto::Arguments& arguments, OpSignature& form);
Op make_random_resized_crop(const proto::Arguments& arguments, OpSignature& form);
Op make_reshape(const proto::Arguments& arguments, OpSignature& form);
Op make_resize(const proto::Arguments& arguments, OpSignature& form);

/// The option `size`: one number for a square, or a height and a width.
Size read_size(const proto::Arguments& arguments);
/// The options `interpolation` and `antialias`.
Filter read_filter(const proto::Arguments& arguments);

/// Where a crop of `inner` starts in `outer`, drawn uniformly.
inline std::int64_t draw_offset(common::Draws& draws, std::int64_t outer, std::int64_t inner) {
  return static_cast<std::int64_t>(draws.below(outer - inner + 1));
}

}  // namespace stoker::daemon
