#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/document.hpp"

namespace stoker::proto {

/// The order of an image's axes after an op.
enum class LayoutEffect : std::uint8_t {
  unchanged,
  hwc,
  chw,
  cthw,      ///< The channels of a clip come before its frames. With the others, the frames come first.
  reshaped,  ///< The op makes new axes. A later op that needs an image takes them for HWC.
};

/// Whether the samples of a field have one shape after an op. A field whose samples differ in shape is
/// *ragged*, and its batches are lists.
enum class ShapeEffect : std::uint8_t {
  unchanged,
  one_shape,          ///< The field is stacked, whatever it was before.
  unknown,            ///< Only the samples can tell.
  unknown_if_ragged,  ///< A stacked field stays so. For any other, only the samples can tell.
  ragged,             ///< The field is ragged, whatever it was before.
};

/// What a field holds, if it follows another.
enum class Annotation : std::uint8_t {
  none,
  mask,
  boxes,  ///< The op's option `labels` names the fields that have a row for each box.
  keypoints,
  labels,  ///< The field has a row for each box of the field that it follows.
};

/// What code outside an op may know about it without compiling it. Code tests these, and never an op's name.
struct OpTraits {
  bool selects_input = false;  ///< Its option `field` names the field that its chain takes as its input.
  bool follows_field = false;  ///< Its option `field` names the field whose geometry it repeats.
  Annotation annotation = Annotation::none;
  bool runs_in_python = false;
  bool names_fields = false;  ///< Its options `inputs` and `outputs` name the fields that it reads and makes.
  bool reads_files = false;   ///< It turns a path into the file's bytes.
  bool decodes = false;       ///< Its input is the bytes of a file.
  bool decodes_images = false;
  bool decodes_audio = false;
  bool decodes_video = false;
  bool opens_files = false;        ///< It is best given a path, since it reads only parts of the file.
  bool geometry = false;           ///< It moves an image's pixels, as a crop, a flip or a resize does.
  bool treats_as_image = false;    ///< Its result is an image.
  bool depends_on_layout = false;  ///< Its result depends on whether an image is HWC or CHW.
  bool takes_any_length = false;   ///< It need not be compiled again for another length of the first axis.
  bool pads_sequences = false;
  bool pads_to_longest = false;  ///< It leaves the padding until the batch's longest sample is known.
  LayoutEffect layout = LayoutEffect::unchanged;
  ShapeEffect shape = ShapeEffect::unchanged;
  /// For an op that rescales values: a result `y` came from `y * inverse_scale + inverse_offset`. Each has
  /// one number, or one for each channel. Both are empty for any other op.
  std::vector<double> inverse_scale{};
  std::vector<double> inverse_offset{};
  std::vector<std::string> side_inputs{};  ///< The other fields whose numbers it takes.

  /// Returns whether an image is CHW after the op, given that before it. Nothing means unknown.
  [[nodiscard]] std::optional<bool> channels_first_after(std::optional<bool> before) const {
    if (layout != LayoutEffect::unchanged) return layout == LayoutEffect::chw || layout == LayoutEffect::cthw;
    return geometry ? before.value_or(false) : before;
  }

  /// Returns whether the field is ragged after the op, given that before it. Nothing means that only the
  /// samples can tell.
  [[nodiscard]] std::optional<bool> ragged_after(std::optional<bool> before) const {
    if (shape == ShapeEffect::unchanged) return before;
    if (shape == ShapeEffect::ragged) return true;
    if (shape == ShapeEffect::one_shape || (shape == ShapeEffect::unknown_if_ragged && before == false))
      return false;
    return std::nullopt;
  }
};

/// These two convert traits to and from the form in which stokerd reports them to the CLI.
Document to_document(const OpTraits& traits);
OpTraits read_traits(const Document& document);

/// With this argument, stokerd reads a MessagePack list of ops from standard input, and writes a list of
/// their traits to standard output.
inline constexpr std::string_view kTraitsFlag = "--traits";

}  // namespace stoker::proto
