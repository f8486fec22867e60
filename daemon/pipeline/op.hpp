#pragma once

// What the file of an op needs. Such a file lies under daemon/ops/, defines `OpDefinition define_NAME()`,
// and has one line in the table in registry.cpp.

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/random.hpp"
#include "daemon/pipeline/batch_op.hpp"
#include "daemon/pipeline/padder.hpp"
#include "daemon/pipeline/sample_builder.hpp"
#include "daemon/pipeline/side_inputs.hpp"
#include "proto/arguments.hpp"
#include "proto/field.hpp"
#include "proto/op_traits.hpp"

namespace stoker::daemon {

using proto::LayoutEffect;
using proto::OpTraits;
using proto::Parameter;
using proto::ShapeEffect;

struct MediaStores;
struct SharedDecode;
class Source;

/// A compiled op, which is called once for each sample. Throws BadSample.
using Op = std::function<void(SampleBuilder&, common::Draws&)>;

/// What is known about the samples between two ops when the queue opens. Dimensions may be kVaries.
struct OpSignature {
  proto::FieldType type;
  ImageLayout layout = ImageLayout::hwc;
  bool frame_axis = false;  ///< Whether an axis counts the frames of a clip.
  /// Whether the next op opens files itself, so that read_file need only pass it the path.
  bool next_opens_files = false;
  std::string_view op;  ///< The name of the op that is being compiled, for errors.
  /// The int64 fields that the ops so far add, each as a suffix to the field's name, such as "_rate". The op
  /// that adds one calls SampleBuilder::add_extra once for each sample.
  std::vector<std::string> extras{};
  /// Set if the samples are decoded audio. It is their rate in hertz, or kVaries if each has its own.
  std::optional<std::int64_t> sample_rate{};
  /// A hash of what the ops have loaded besides their options, such as a tokenizer. Cached lengths depend on
  /// it.
  std::uint64_t loaded_hash = 0;
  std::optional<Padder> padder{};  ///< Set if each batch is to be padded to its longest sample.
  const GeometryLogs* geometry_logs = nullptr;
  const SideInputs* side_inputs = nullptr;
  GeometryLog* own_log = nullptr;  ///< The log of this field, or null if no other follows it.
  /// Set if other fields decode the same file. The first image decoder takes it.
  std::shared_ptr<SharedDecode> shared_decode{};
  /// Set if the source knows which size the file's image must have. The first image decoder takes it.
  const Source* annotated_by = nullptr;
  std::shared_ptr<MediaStores> stores{};  ///< The caches that a decoder may use, or null.
  std::optional<Size> geometry{};         ///< The size that the last geometry op left.

  /// Throws BadSpec: "<op> takes <wanted>, not <type>".
  [[noreturn]] void refuse(std::string_view wanted) const;

  /// Returns the length of the frame axis, if there is one.
  [[nodiscard]] std::optional<std::int64_t> frames() const;
  /// These four refuse samples that are not images.
  [[nodiscard]] Size size() const;
  [[nodiscard]] std::int64_t channels() const;
  void set_size(Size to);
  void need_image() const;
  /// Notes that the op leaves each image with a size of its own, so that a batch is a list.
  void set_ragged();
  /// Notes that the op makes new axes, which a later op that needs an image takes for (H, W, C).
  void forget_image_axes() {
    layout = ImageLayout::hwc;
    frame_axis = false;
  }
  /// Refuses bytes and text.
  void need_numbers() const;
  /// Refuses what cannot be the bytes of a file.
  void need_file() const;
};

/// All that Stoker knows about one op.
struct OpDefinition {
  proto::Schema schema;
  OpTraits traits{};
  /// Sets the traits that depend on the options, if any do. The options have not been checked yet, so it
  /// must accept any value, and leave the error to `compile`.
  void (*refine_traits)(const proto::Document& options, OpTraits& traits) = nullptr;
  /// Checks the input and whatever the schema cannot say about the options, and changes `signature` to
  /// describe the output. Throws BadSpec. It is null for an op that the pipeline carries out itself.
  Op (*compile)(const proto::Arguments& arguments, OpSignature& signature) = nullptr;
  /// Does the same for an op that is listed in `batch_ops`. It is null for an op that cannot be.
  BatchOp (*compile_batch)(const proto::Arguments& arguments, BatchSignature& signature) = nullptr;
  /// Identifies code from outside Stoker that the op runs, which must be the same when a saved state resumes.
  std::uint64_t (*fingerprint)(const proto::Arguments& arguments) = nullptr;

  /// Checks `{"op": ..., ...}` against the schema, and fills in the defaults. Throws BadSpec.
  [[nodiscard]] proto::Arguments read(const proto::Document& options) const {
    return {options, schema, "op"};
  }
};

/// Returns the sample as the bytes of a file, for the decoder `op`. Throws BadSample unless it is uint8, and
/// for a gzip file.
std::span<const std::uint8_t> file_bytes(SampleBuilder& sample, std::string_view op);

/// If the decoder's input `is_text`, wraps the decoder so that its errors suggest read_file. Otherwise it
/// returns the decoder unchanged.
Op suggesting_read_file(Op decoder, bool is_text);

/// Returns the numbers in an unchecked option that should be one number or a list of them.
std::vector<double> numbers_in(const proto::Document& option);
/// Does the same for names.
std::vector<std::string> names_in(const proto::Document& option);

}  // namespace stoker::daemon
