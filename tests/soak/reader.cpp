#include "tests/soak/reader.hpp"

#include <thread>

#include "common/errors.hpp"
#include "common/random.hpp"
#include "proto/text.hpp"

namespace stoker::soak {
namespace {

using proto::concat;

std::optional<ExpectedError> as_expected(const Error& error, bool opening) {
  const auto says = [&](std::string_view words) {
    return std::string_view(error.what()).find(words) != std::string_view::npos;
  };
  if (says("is it stopped?")) return ExpectedError::daemon_stopped;
  const auto* killed = dynamic_cast<const QueueKilled*>(&error);
  if (killed == nullptr) return std::nullopt;
  if (killed->reason() == Reason::sample_error && says("as did the one before"))
    return ExpectedError::sample_lost_twice;
  if (opening && (killed->reason() == Reason::daemon_lost || says("template process")))
    return ExpectedError::lost_while_opening;
  return std::nullopt;
}

class Reader {
 public:
  Reader(const Stream& stream, Journal& journal, std::uint64_t seed)
      : stream_(stream), journal_(journal), draws_(seed) {}

  /// Opens a loader at the latest checkpoint, and returns when an expected error ends it.
  void resume() {
    std::optional<Loader> loader;
    try {
      loader.emplace(stream_.spec);
      const Checkpoint& saved = journal_.checkpoints.at(journal_.latest);
      if (saved.state[0] != '\0') loader->load_state_dict(saved.state.data());
      for (epoch_ = saved.epoch, step_ = saved.step;; step_ = 0) {
        read_pass(*loader);
        if (++epoch_ == kEpochs) loader->set_epoch(epoch_ = 0);
      }
    } catch (const Error& error) {
      const std::optional<ExpectedError> expected = as_expected(error, !loader);
      if (!expected) throw;
      ++journal_.expected_errors.at(static_cast<std::size_t>(*expected));
    }
  }

 private:
  struct Held {
    Batch batch;
    std::uint64_t digest;
  };

  void read_pass(Loader& loader) {
    const std::vector<std::uint64_t>& digests = stream_.batches.at(epoch_);
    for (const Batch& batch : loader) {
      expect(batch.epoch() == epoch_ && batch.step() == step_ && step_ < digests.size(),
             "a batch came out of turn");
      expect(stream_.digest(batch) == digests[step_], "a batch has a wrong byte");
      if (one_in(6)) hold({batch, digests[step_]});
      ++step_;
      if (one_in(4)) save(loader);
      if (one_in(20)) {
        expect(stream_.digest(fetch_in(loader, epoch_)) == stream_.fetches.at(epoch_),
               "a fetch has a wrong byte");
      }
      ++journal_.batches;
      if (one_in(50)) return;
      // This imitates a training step, in which the ring fills and the workers fall asleep.
      if (one_in(3)) std::this_thread::sleep_for(std::chrono::microseconds(draws_.below(4000)));
    }
    expect(step_ == digests.size(), "a pass ended early");
  }

  /// Holds on to the batch. Enough batches are held to use up the leases, and they outlive their queues and
  /// loaders.
  void hold(Held held) {
    std::optional<Held>& entry = held_.at(draws_.below(held_.size()));
    if (entry) expect(stream_.digest(entry->batch) == entry->digest, "a held batch changed");
    entry.reset();
    if (one_in(2)) entry = std::move(held);
  }

  void save(const Loader& loader) {
    const std::string state = loader.state_dict();
    const std::uint32_t next = 1 - journal_.latest;
    Checkpoint& checkpoint = journal_.checkpoints.at(next) = {epoch_, step_};
    STOKER_CHECK(state.size() < checkpoint.state.size());
    state.copy(checkpoint.state.data(), state.size());
    journal_.latest = next;
  }

  void expect(bool holds, const char* otherwise) const {
    if (!holds)
      throw std::runtime_error(concat(stream_.name, ", epoch ", epoch_, ", step ", step_, ": ", otherwise));
  }

  bool one_in(std::uint64_t count) { return draws_.below(count) == 0; }

  const Stream& stream_;
  Journal& journal_;
  common::Draws draws_;
  std::uint64_t epoch_ = 0;  ///< This and step_ identify the batch that must come next.
  std::uint64_t step_ = 0;
  std::array<std::optional<Held>, 4> held_;
};

}  // namespace

void read_for_ever(const Stream& stream, Journal& journal, std::uint64_t seed) {
  for (Reader reader(stream, journal, seed);;) reader.resume();
}

}  // namespace stoker::soak
