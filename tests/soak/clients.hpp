#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <vector>

#include "tests/soak/trainers.hpp"

namespace stoker::soak {

/// Maps a trainer's journal, and makes the file if it is new.
std::shared_ptr<void> map_journal(const std::filesystem::path& path);

/// Keeps one process running for each trainer.
class Clients {
 public:
  Clients(std::unique_ptr<Trainers> trainers, const test::Sandbox& sandbox, std::uint64_t seed);

  [[nodiscard]] std::size_t size() const { return clients_.size(); }
  [[nodiscard]] const Trainers& trainers() const { return *trainers_; }
  [[nodiscard]] const std::string& name(std::size_t client) const { return clients_.at(client).name; }
  /// Returns the number of batches that all of this client's processes have compared.
  [[nodiscard]] std::uint64_t batches(std::size_t client) const { return *clients_.at(client).batches; }
  [[nodiscard]] std::vector<int> pids() const;

  /// Ends a client with SIGKILL or SIGTERM, and starts another from its last saved state. Throws if the
  /// client had failed, or does not end.
  void replace(std::size_t client, int signal);
  /// Waits until each client has read `count` more batches. Throws if one fails or hangs.
  void await_batches(std::uint64_t count) const;
  /// Kills every client with SIGKILL, and then whatever started them. Throws if a client had failed.
  void kill_all();

 private:
  struct Client {
    std::string name;
    std::filesystem::path journal;
    std::shared_ptr<std::atomic<std::uint64_t>> batches;
    int pid = 0;
  };

  void start(std::size_t client);
  void end(std::size_t client, int signal);

  std::unique_ptr<Trainers> trainers_;
  std::uint64_t seed_;
  std::vector<Client> clients_;
};

}  // namespace stoker::soak
