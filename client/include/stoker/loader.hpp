#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <stoker/batch.hpp>
#include <stoker/export.hpp>
#include <stoker/spec.hpp>
#include <string>
#include <vector>

namespace stoker {

namespace client {
struct BatchData;
struct Pass;
class Stream;
}  // namespace client

/// An open queue and a position in its stream. Any thread may call it; calls take turns.
/// It belongs to the process that made it: in a forked child, calls throw and the destructor does nothing.
class STOKER_API Loader {
 public:
  /// One pass over an epoch. Stepping it waits for a batch, and throws QueueKilled if none will come.
  /// It must not outlive the loader.
  class STOKER_API Iterator {
   public:
    using value_type = Batch;
    using difference_type = std::ptrdiff_t;

    const Batch& operator*() const { return current().value(); }
    const Batch* operator->() const { return &**this; }
    Iterator& operator++();
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return !current(); }

   private:
    friend class Loader;
    explicit Iterator(client::Stream& stream);
    /// Reads only when the batch is looked at, so that begin() by itself advances nothing.
    const std::optional<Batch>& current() const;

    client::Stream* stream_;
    std::shared_ptr<client::Pass> pass_;
    mutable std::optional<Batch> batch_;
  };

  /// Opens a queue, starting a daemon if none runs. Throws SpecError or DaemonUnavailable; or QueueKilled
  /// if the open itself dies or stalls.
  explicit Loader(const Spec& spec);
  Loader(Loader&& other) noexcept;
  Loader& operator=(Loader&& other) noexcept;
  ~Loader();

  /// Begins a pass, which is the next epoch. A pass that follows an abandoned pass has no rollover carry.
  Iterator begin();
  [[nodiscard]] std::default_sentinel_t end() const { return {}; }

  /// Returns the number of batches in the pass under way, or else in the next. Throws Error for a stream that
  /// has no `steps`, or that ends.
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] std::uint64_t epoch() const;
  /// Makes the next pass that epoch, and ends the pass under way. A restored position in it is kept.
  void set_epoch(std::uint64_t epoch);

  /// Returns the position just after the last batch handed out, as JSON text. It is the same on every rank,
  /// except for a stream.
  [[nodiscard]] std::string state_dict() const;
  /// Makes the next pass go on from a saved position, at any world size. Throws SpecError if the state
  /// belongs to another stream. To resume `sources::stream` at another world size, give a JSON list of all
  /// ranks' states.
  void load_state_dict(std::string_view state);

  /// Returns one batch of exactly these samples, which may repeat. The position does not move.
  Batch fetch(std::span<const std::int64_t> ids);
  Batch fetch(std::initializer_list<std::int64_t> ids) { return fetch(std::span(ids.begin(), ids.size())); }

  /// Returns each sample's file name or key. Throws SpecError if an id is out of range.
  [[nodiscard]] std::vector<std::string> names(std::span<const std::int64_t> ids) const;
  [[nodiscard]] std::vector<std::string> names(std::initializer_list<std::int64_t> ids) const {
    return names(std::span(ids.begin(), ids.size()));
  }

  [[nodiscard]] std::vector<Field> fields() const;
  /// Returns the names of the classes by label. It is empty if the source has none.
  [[nodiscard]] const std::vector<std::string>& classes() const;
  /// Returns the queue's entry in `stoker status --json`, as JSON text.
  [[nodiscard]] std::string stats() const;

  /// Ends the workers, and any read that another thread is waiting in. Held batches stay valid.
  void close();

 private:
  static Batch wrap(std::shared_ptr<client::BatchData> data);
  [[nodiscard]] client::Stream& stream() const;

  std::unique_ptr<client::Stream> stream_;
};

}  // namespace stoker
