#include "client/python/binding/python_sampler.hpp"

#include <map>

#include "client/python/binding/errors.hpp"
#include "client/python/binding/ids.hpp"
#include "client/src/order/epochs.hpp"
#include "client/src/order/sampler_order.hpp"

namespace stoker::client {
namespace {

/// A Python sampler may draw from the trainer's generators, or give other ids each time. So it is read only
/// inside a pass, and only once.
class PythonSamplerOrder final : public SamplerOrder {
 public:
  PythonSamplerOrder(nb::handle sampler, bool batched, const Session& session)
      : SamplerOrder(session.spec(), session.opened(), batched), sampler_(sampler) {}

  [[nodiscard]] bool lazy() const override { return true; }

  void start(const Cursor& cursor) override {
    stop();
    carries_.clear();
    SamplerOrder::start(cursor);
  }

  /// A generator's `finally` may change its sampler, so it must run before the sampler is told another epoch.
  void stop() override {
    SamplerOrder::stop();
    ++stops_;
    if (!items_) return;
    const nb::gil_scoped_acquire gil;
    items_ = {};
    // The exception's traceback would keep the trainer's frames alive, and all that they hold.
    StoredException::clear(sampler_);
    keep_in(sampler_, "_items", nb::none());
  }

  Cursor epoch_start(const Cursor& from, std::uint64_t epoch) override {
    carries_[from.epoch] = from.carried_ids;
    Cursor cursor = SamplerOrder::epoch_start(from, epoch);
    if (cursor.carried_ids.empty()) cursor.carried_ids = carries_[epoch];
    return cursor;
  }

  void forget_epochs() override { carries_.clear(); }

 private:
  std::uint64_t begin_epoch(std::uint64_t epoch) override {
    const nb::gil_scoped_acquire gil;
    const nb::object begun =
        unless_stopped([&] { return call_python(sampler_.attr("begin"), nb::make_tuple(epoch)); });
    items_ = keep_in(sampler_, "_items", nb::object(begun[0]));
    return static_cast<std::uint64_t>(nb::cast<std::int64_t>(begun[1]));
  }

  Ids read_ids(std::size_t count) override {
    return read([&](nb::handle items) {
      nb::list ids;
      while (ids.size() < count) {
        const nb::object id = next_item(items);
        if (!id) break;
        ids.append(id);
      }
      return to_ids(ids);
    });
  }

  std::optional<Ids> read_batch() override {
    return read([](nb::handle items) {
      const nb::object batch = next_item(items);
      return batch ? std::optional(to_ids(batch)) : std::nullopt;
    });
  }

  /// Calls `take` with the epoch's iterator, and keeps that alive meanwhile.
  template <class Take>
  std::invoke_result_t<Take, nb::handle> read(const Take& take) {
    const nb::gil_scoped_acquire gil;
    const nb::object items = nb::borrow(items_);
    return unless_stopped([&] { return storing_exceptions(sampler_, [&] { return take(items); }); });
  }

  /// Runs `action`, which calls the user's sampler. The sampler, or a signal handler that interrupts it, may
  /// call set_epoch or load_state_dict, which stops this order and frees the state that its callers are
  /// using. In that case this raises stoker.Error as a Python exception, which passes through all of those
  /// callers.
  template <class Action>
  std::invoke_result_t<Action> unless_stopped(const Action& action) {
    const std::uint64_t before = stops_;
    try {
      auto result = action();
      if (stops_ == before) return result;
    } catch (const Error&) {
      if (stops_ == before) throw;
      StoredException::clear(sampler_);
    }
    raise_again(call_python(from_errors_module("Error"), nb::make_tuple(kPassIsOver)));
  }

  [[nodiscard]] std::uint64_t length(std::uint64_t /*epoch*/) const override {
    const nb::gil_scoped_acquire gil;
    return nb::cast<std::uint64_t>(call_python(sampler_.attr("__len__")));
  }

  [[nodiscard]] std::string_view advice() const override { return kPythonSamplerAdvice; }

  nb::handle sampler_;
  nb::handle items_;         ///< The iterator over the epoch that is being read.
  std::uint64_t stops_ = 0;  ///< Counts the calls of stop.
  /// The carry of each epoch that the loader has been in since its last pass began. set_epoch may go back to
  /// one of those, and the carry cannot be worked out again.
  std::map<std::uint64_t, Ids> carries_;
};

}  // namespace

std::unique_ptr<BatchOrder> make_python_sampler_order(nb::handle sampler, bool batched,
                                                      const Session& session) {
  return std::make_unique<PythonSamplerOrder>(sampler, batched, session);
}

}  // namespace stoker::client
