#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <fstream>
#include <iostream>
#include <thread>

#include "common/errors.hpp"
#include "common/random.hpp"
#include "common/spawn.hpp"
#include "proto/text.hpp"
#include "tests/soak/clients.hpp"
#include "tests/soak/streams.hpp"

namespace stoker::soak {
namespace {

using proto::concat;

/// A saved state, and the batch that must follow it.
struct Checkpoint {
  std::uint64_t epoch = 0;
  std::uint64_t step = 0;
  std::array<char, 1024> state{};  ///< It is empty before the first checkpoint.
};

struct Journal {
  std::atomic<std::uint64_t> batches;
  /// A new checkpoint is written beside the latest, so that a death leaves one whole.
  std::array<Checkpoint, 2> checkpoints;
  std::atomic<std::uint32_t> latest;
};
static_assert(sizeof(Journal) <= kJournalBytes);

/// Returns the reason for an error that faults cause by design, or nothing for any other.
std::optional<std::string_view> expected_reason(const Error& error, bool opening) {
  const auto says = [&](std::string_view words) {
    return std::string_view(error.what()).find(words) != std::string_view::npos;
  };
  if (says("is it stopped?")) return "the daemon was silent past the timeout";
  const auto* killed = dynamic_cast<const QueueKilled*>(&error);
  if (killed == nullptr) return std::nullopt;
  if (killed->reason() == Reason::sample_error && says("as did the one before"))
    return "a sample lost its worker twice";
  if (opening && (killed->reason() == Reason::daemon_lost || says("template process")))
    return "a first open was killed";
  return std::nullopt;
}

class Reader {
 public:
  Reader(const Stream& stream, Journal& journal, std::uint64_t seed)
      : stream_(stream), journal_(journal), draws_(seed) {}

  /// Opens a loader at the latest checkpoint, and returns the reason of the expected error that ends it.
  std::string_view resume() {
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
      const std::optional<std::string_view> reason = expected_reason(error, !loader);
      if (!reason) throw;
      return *reason;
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

class NativeTrainers final : public Trainers {
 public:
  explicit NativeTrainers(const test::Sandbox& sandbox)
      : sandbox_(sandbox), streams_(record_streams(sandbox)) {}

  [[nodiscard]] std::vector<std::string> names() const override {
    std::vector<std::string> names;
    names.reserve(streams_.size());
    for (const Stream& stream : streams_) names.push_back(stream.name);
    return names;
  }

  int start(std::size_t trainer, const std::filesystem::path& journal, std::uint64_t seed) override {
    const int parent = ::getpid();
    std::cout.flush();
    const int pid = ::fork();
    if (pid < 0) common::throw_errno("cannot fork");
    if (pid > 0) return pid;
    common::die_with_parent(parent);
    ::dup2(::open((sandbox_ / "trainers.log").c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600), STDERR_FILENO);
    common::close_from(STDERR_FILENO + 1);
    // This makes malloc return copied batches to the kernel, so that they do not look like a leak.
    ::mallopt(M_MMAP_THRESHOLD, 32 << 10);
    try {
      const auto mapped = std::static_pointer_cast<Journal>(map_journal(journal));
      for (Reader reader(streams_.at(trainer), *mapped, seed);;) {
        const std::string event = concat("resumes because ", reader.resume(), "\n");
        std::ofstream(sandbox_ / "events", std::ios::app) << event;
      }
    } catch (const std::exception& error) {
      std::cerr << error.what() << std::endl;
    }
    ::_exit(1);
  }

  [[nodiscard]] bool handle_signals() const override { return false; }
  [[nodiscard]] std::uint64_t memory_slack() const override { return kMemorySlack; }
  [[nodiscard]] std::uint64_t descriptor_slack() const override { return 0; }

 private:
  const test::Sandbox& sandbox_;
  std::vector<Stream> streams_;
};

}  // namespace

std::unique_ptr<Trainers> native_trainers(const test::Sandbox& sandbox) {
  return std::make_unique<NativeTrainers>(sandbox);
}

}  // namespace stoker::soak
