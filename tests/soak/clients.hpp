#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "tests/soak/reader.hpp"

namespace stoker::soak {

/// Runs a child process for each stream, which reads that stream.
class Clients {
 public:
  /// The clients' warnings and errors go to `log`.
  Clients(std::vector<Stream> streams, std::filesystem::path log, std::uint64_t seed);

  [[nodiscard]] std::size_t size() const { return streams_.size(); }
  [[nodiscard]] const Stream& stream(std::size_t client) const { return streams_.at(client); }
  [[nodiscard]] const Journal& journal(std::size_t client) const { return *journals_.at(client); }
  [[nodiscard]] std::vector<int> pids() const;

  /// Kills a client with SIGKILL, and starts another from its last saved state. Throws if the client had
  /// failed.
  void replace(std::size_t client);
  /// Waits until each client has read `count` more batches. Throws if one fails or hangs.
  void await_batches(std::uint64_t count) const;
  /// Kills every client with SIGKILL. Throws if one had failed.
  void kill_all();

 private:
  void start(std::size_t client);
  void kill(std::size_t client);

  std::vector<Stream> streams_;
  std::filesystem::path log_;
  std::uint64_t seed_;
  std::vector<std::shared_ptr<Journal>> journals_;
  std::vector<std::unique_ptr<test::Child>> children_;
};

}  // namespace stoker::soak
