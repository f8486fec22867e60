#pragma once

#include <vector>

#include "client/src/order/batch_order.hpp"
#include "client/src/order/saved_state.hpp"
#include "proto/messages.hpp"
#include "proto/spec.hpp"

namespace stoker::client {

/// Cuts a sampler's ids into batches by the spec's batch_size and last_batch, or takes a batch sampler's
/// batches as they come. A subclass reads the sampler, and is asked for one batch's ids at a time, so a
/// sampler may be endless.
///
/// A cursor's position counts batches. To resume, the sampler is read again up to there, but no sample is.
class SamplerOrder : public BatchOrder {
 public:
  /// `batched` says that the sampler is a batch sampler.
  SamplerOrder(const proto::Spec& spec, const proto::Opened& queue, bool batched);

  /// Throws BadSpec if the sampler does not give the ids that the cursor has a checksum of.
  void start(const Cursor& cursor) override;
  void stop() override { reading_.reset(); }
  std::optional<Step> next() override;
  Cursor epoch_start(const Cursor& from, std::uint64_t epoch) override;
  [[nodiscard]] std::uint64_t steps(const Cursor& cursor) const override;
  [[nodiscard]] std::string save(const Cursor& cursor) const override;
  [[nodiscard]] Cursor load(const proto::Document& state) override;

 protected:
  [[nodiscard]] bool started() const { return reading_.has_value(); }
  [[nodiscard]] bool rolls_over() const { return last_batch_ == proto::LastBatch::rollover; }

 private:
  /// Begins to read an epoch's ids. Returns the rank whose draws they get.
  virtual std::uint64_t begin_epoch(std::uint64_t epoch) = 0;
  /// Returns a sampler's next `count` ids, or fewer at its end.
  virtual Ids read_ids(std::size_t count) = 0;
  /// Returns a batch sampler's next batch, or nothing at its end.
  virtual std::optional<Ids> read_batch() = 0;
  /// Returns the number of a sampler's ids, or of a batch sampler's batches.
  [[nodiscard]] virtual std::uint64_t length(std::uint64_t epoch) const = 0;
  /// Returns the advice for check_ids_repeat.
  [[nodiscard]] virtual std::string_view advice() const = 0;

  /// How far the sampler has been read.
  struct Reading {
    Cursor cursor;                  ///< Just after the last step that `next` gave.
    std::uint64_t sample_position;  ///< The position of the next step's first row.
    Ids unbatched;                  ///< Ids that are in no batch yet. At the end, these roll over.
    bool exhausted = false;
    std::optional<BatchRequest> following{};  ///< The next step's request, if it has been read.
  };

  /// Reads the following request unless that has been done. Returns false at the sampler's end.
  bool read_following(Reading& reading);
  /// Returns the next batch's ids without padding, or nothing at the end.
  std::optional<Ids> cut(Reading& reading);

  bool batched_;
  std::uint32_t batch_size_;
  proto::LastBatch last_batch_;
  std::uint64_t seed_;
  StateIdentity identity_;
  std::optional<Reading> reading_;
};

}  // namespace stoker::client
