#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "common/random.hpp"
#include "common/tensor.hpp"
#include "daemon/image/geometry_log.hpp"
#include "daemon/pipeline/padder.hpp"
#include "daemon/pipeline/side_inputs.hpp"
#include "proto/document.hpp"
#include "proto/field.hpp"

namespace stoker::daemon {

struct MediaStores;
struct SharedDecode;
class Source;

/// What a chain shares with the other chains of its queue. Any pointer may be null.
struct ChainContext {
  std::shared_ptr<MediaStores> stores{};
  std::shared_ptr<GeometryLogs> geometry_logs{};
  std::string field{};  ///< The field that the chain makes. If it has a geometry log, the chain writes it.
  /// Whether the input's first axis counts the frames of an image. Ops then draw once for all of them.
  bool frame_axis = false;
  std::shared_ptr<SharedDecode> shared_decode{};
  /// Points to the source if the chain's input is its SourceInfo::annotated_field. The chain must then run on
  /// each sample before the source reads the next.
  const Source* annotated_by = nullptr;
  std::shared_ptr<SideInputs> side_inputs{};  ///< The caller fills them before each prepare.
};

/// The ops of one field, compiled once per queue. It owns its scratch memory, so one thread uses it.
/// A sample takes three calls, in order: prepare, decode, write.
class Chain {
 public:
  /// `ops` are `{"op": ..., ...}` objects, perhaps none. Throws BadSpec for an op that is unknown, has
  /// bad options, or cannot take what the one before gives.
  Chain(std::span<const proto::Document> ops, const proto::FieldType& input,
        const ChainContext& context = {});
  Chain(Chain&& other) noexcept;
  Chain& operator=(Chain&& other) noexcept;
  ~Chain();

  [[nodiscard]] const proto::FieldType& output() const;
  /// Returns the int64 fields that the ops add, each as a suffix to the name of the chain's field.
  [[nodiscard]] const std::vector<std::string>& extra_names() const;
  /// Returns how to pad the results, if the caller must pad them to the longest of their batch.
  [[nodiscard]] const std::optional<Padder>& padder() const;
  /// Returns a hash of what the ops have loaded besides their options, such as a tokenizer.
  [[nodiscard]] std::uint64_t loaded_hash() const;
  /// Returns whether the last op pads sequences.
  [[nodiscard]] bool pads() const;
  /// Returns whether the result is a CHW image, or nothing if no op takes it for an image.
  [[nodiscard]] std::optional<bool> channels_first() const;
  /// Returns whether an op takes the sample for an image. An op that also suits a sequence of vectors, such
  /// as a flip, does not count.
  [[nodiscard]] bool treats_images() const;

  /// Makes the sample's draws and works out its result, doing as little of the work as it can.
  /// `input` must last until write. Returns the result's dtype and shape, with no data; they agree
  /// with all that output() knows. Throws BadSample.
  const common::TensorView& prepare(const common::TensorView& input, common::Draws draws);
  /// Returns the sample's values for extra_names(). They last until the next prepare.
  [[nodiscard]] std::span<const std::int64_t> extras() const;
  /// Decodes as much of an encoded input as the result needs. Throws BadSample.
  void decode();
  /// Writes exactly the result's bytes at `out`, which is aligned for its dtype. A release store
  /// after this call publishes them.
  void write(std::byte* out);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace stoker::daemon
