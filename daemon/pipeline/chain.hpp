#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "common/random.hpp"
#include "common/tensor.hpp"
#include "daemon/image/geometry_log.hpp"
#include "daemon/pipeline/padder.hpp"
#include "proto/document.hpp"
#include "proto/field.hpp"

namespace stoker::daemon {

struct ImageStores;

/// What a chain shares with the others of its queue. Either pointer may be null.
struct ChainContext {
  std::shared_ptr<ImageStores> stores{};
  std::shared_ptr<GeometryLogs> trails{};
  std::string field{};  ///< The chain's own. If that has a trail, the chain adds to it.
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
  /// The int64 fields that it adds, as what follows its own field's name.
  [[nodiscard]] const std::vector<std::string>& extra_names() const;
  /// Set where results must yet be padded to the longest of their batch.
  [[nodiscard]] const std::optional<Padder>& padder() const;
  /// Whether its last op is pad_sequence.
  [[nodiscard]] bool pads() const;
  /// Whether an op takes the sample for an image.
  [[nodiscard]] bool treats_images() const;

  /// Makes the sample's draws and works out its result, doing as little of the work as it can.
  /// `input` must last until write. Returns the result's dtype and shape, with no data; they agree
  /// with all that output() knows. Throws BadSample.
  const common::TensorView& prepare(const common::TensorView& input, common::Draws draws);
  /// The values for extra_names(), from prepare until the next.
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
