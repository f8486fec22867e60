#include "tests/soak/clients.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>

#include "common/errors.hpp"
#include "common/random.hpp"
#include "common/spawn.hpp"
#include "proto/text.hpp"

namespace stoker::soak {
namespace {

std::runtime_error fault_of(const std::string& client, const char* what) {
  return std::runtime_error(proto::concat("the client of \"", client, "\" ", what));
}

}  // namespace

std::shared_ptr<void> map_journal(const std::filesystem::path& path) {
  const common::Fd file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (::ftruncate(file.get(), kJournalBytes) != 0) common::throw_errno("cannot make a journal");
  void* memory = ::mmap(nullptr, kJournalBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (memory == MAP_FAILED) common::throw_errno("cannot map a journal");
  return {memory, [](void* journal) { ::munmap(journal, kJournalBytes); }};
}

Clients::Clients(std::unique_ptr<Trainers> trainers, const test::Sandbox& sandbox, std::uint64_t seed)
    : trainers_(std::move(trainers)), seed_(seed) {
  for (const std::string& name : trainers_->names()) {
    const std::filesystem::path journal = sandbox / (name + ".journal");
    clients_.push_back(
        {name, journal, std::static_pointer_cast<std::atomic<std::uint64_t>>(map_journal(journal))});
    start(size() - 1);
  }
}

std::vector<int> Clients::pids() const {
  std::vector<int> pids;
  pids.reserve(size());
  for (const Client& client : clients_) pids.push_back(client.pid);
  return pids;
}

void Clients::start(std::size_t client) {
  seed_ = common::scramble(seed_ + 1);
  clients_.at(client).pid = trainers_->start(client, clients_[client].journal, seed_);
}

void Clients::end(std::size_t client, int signal) {
  const int pid = clients_.at(client).pid;
  test::send(pid, signal);
  if (!test::eventually([&] { return test::gone(pid); })) throw fault_of(name(client), "does not end");
  if (common::wait_for_child(pid) != (signal == SIGKILL ? SIGKILL : 0))
    throw fault_of(name(client), "failed");
}

void Clients::replace(std::size_t client, int signal) {
  end(client, signal);
  start(client);
}

void Clients::kill_all() {
  for (std::size_t client = 0; client < size(); ++client) end(client, SIGKILL);
  trainers_.reset();
}

void Clients::await_batches(std::uint64_t count) const {
  std::vector<std::uint64_t> goals(size());
  for (std::size_t client = 0; client < size(); ++client) goals[client] = batches(client) + count;
  for (std::size_t client = 0; client < size(); ++client) {
    const bool moved = test::eventually([&] {
      if (batches(client) >= goals[client]) return true;
      if (test::gone(clients_[client].pid)) throw fault_of(name(client), "failed");
      return false;
    });
    if (!moved) throw fault_of(name(client), "hangs");
  }
}

}  // namespace stoker::soak
