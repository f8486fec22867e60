#pragma once

#include <atomic>
#include <memory>

#include "client/src/order/batch_order.hpp"

namespace stoker::client {

inline constexpr const char* kPassIsOver =
    "this pass is over: a newer one has begun, or the loader was moved to another epoch";

/// One iterator's way through one epoch. It begins when its first batch is asked for.
struct Pass {
  bool begun = false;
  std::atomic<bool> ended = false;
  std::uint64_t offer = 0;  ///< The number of its latest offer.
};

/// A loader's position, and the rules by which passes, set_epoch and saved states move it.
///
/// A batch is handed over in two steps. An *offer* names the cursor after it and leaves the position alone,
/// since the caller may yet fail to deliver it. The *commit* moves the position.
///
/// The caller must let one thread in at a time, except that any thread may commit at any time.
class Epochs {
 public:
  Epochs() = default;
  /// Makes a copy of a loader that had this cursor and this value of `moved`.
  Epochs(const Cursor& cursor, bool moved) : cursor_(cursor), offered_(cursor), moved_(moved) {}
  virtual ~Epochs() = default;

  /// Returns the cursor just after the last batch that was committed.
  const Cursor& cursor();
  /// Whether a batch has been committed since the last seek.
  bool moved();
  /// Whether a pass has begun, and has neither finished nor been ended by a seek.
  [[nodiscard]] bool in_pass() const { return in_pass_; }

  /// Makes the next pass start at the cursor, and ends the pass under way.
  void seek(const Cursor& cursor);
  /// Seeks to the start of an epoch, unless the loader is in that epoch and has not moved since the last
  /// seek. So a restored position survives a trainer that names its epoch.
  void set_epoch(std::uint64_t epoch);
  /// Returns the number of batches that come before the cursor in its epoch.
  std::uint64_t step() { return step_at(cursor()); }
  /// Seeks to the point after that many batches of the cursor's epoch.
  void seek_step(std::uint64_t step);

  /// Comes before each offer. The first call makes this the pass under way and calls `start`; if that throws,
  /// the next call tries again. A pass starts at the last seek's cursor, or at the next epoch if a batch has
  /// been committed since. Throws as `check` does.
  template <class Start>
  void enter(const std::shared_ptr<Pass>& pass, const Start& start) {
    if (!pass->begun) {
      begin(pass);
      start();
      pass->begun = true;
    }
    check(pass);
  }
  /// Throws Error unless this is the pass under way.
  void check(const std::shared_ptr<Pass>& pass) const;
  void record_offer(Pass& pass, Cursor after);
  /// Moves the position past the pass's latest offer, unless a seek has come since. It never waits.
  void commit(const Pass& pass);
  /// Ends a pass that has no batch left, and seeks to the next epoch.
  void finish(Pass& pass);

 protected:
  /// Returns the cursor just after the last offer, whether or not that was committed.
  [[nodiscard]] const Cursor& offered() const { return offered_; }
  /// Returns the cursor at which a new pass would start.
  Cursor upcoming();
  /// Whether an iterator still holds the pass under way.
  [[nodiscard]] bool pass_is_held() const { return !pass_.expired(); }

 private:
  void begin(const std::shared_ptr<Pass>& pass);
  /// These three are as in BatchOrder.
  virtual Cursor epoch_start(const Cursor& /*from*/, std::uint64_t epoch) { return {.epoch = epoch}; }
  virtual std::uint64_t step_at(const Cursor& cursor) { return cursor.position; }
  virtual Cursor after_steps(const Cursor& cursor, std::uint64_t steps) { return {cursor.epoch, steps}; }
  /// Runs before a seek. If it throws, the position stays.
  virtual void before_seek(const Cursor& /*target*/) {}

  Cursor cursor_;
  Cursor offered_;
  bool moved_ = false;
  bool in_pass_ = false;
  std::weak_ptr<Pass> pass_;
  /// Counts offers and seeks, so that the commit of an earlier offer has no effect.
  std::atomic<std::uint64_t> offers_ = 1;
  std::atomic<std::uint64_t> committed_ = 0;
};

}  // namespace stoker::client
