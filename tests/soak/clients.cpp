#include "tests/soak/clients.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "common/errors.hpp"
#include "common/random.hpp"
#include "proto/text.hpp"

namespace stoker::soak {
namespace {

using proto::concat;

std::shared_ptr<Journal> share_journal() {
  void* memory = ::mmap(nullptr, sizeof(Journal), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) common::throw_errno("cannot map a journal");
  return {new (memory) Journal(), [](Journal* journal) { ::munmap(journal, sizeof(Journal)); }};
}

std::runtime_error failure_of(const Stream& stream) {
  return std::runtime_error(concat("the client of \"", stream.name, "\" failed"));
}

}  // namespace

Clients::Clients(std::vector<Stream> streams, std::filesystem::path log, std::uint64_t seed)
    : streams_(std::move(streams)), log_(std::move(log)), seed_(seed), children_(size()) {
  for (std::size_t client = 0; client < size(); ++client) {
    journals_.push_back(share_journal());
    start(client);
  }
}

std::vector<int> Clients::pids() const {
  std::vector<int> pids;
  for (const auto& child : children_) {
    if (child) pids.push_back(child->pid());
  }
  return pids;
}

void Clients::start(std::size_t client) {
  seed_ = common::scramble(seed_ + 1);
  children_.at(client) = std::make_unique<test::Child>([&]() -> int {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::dup2(::open(log_.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600), STDERR_FILENO);
    common::close_from(STDERR_FILENO + 1);
    // This makes malloc return copied batches to the kernel, so that they do not look like a leak.
    ::mallopt(M_MMAP_THRESHOLD, 32 << 10);
    read_for_ever(streams_[client], *journals_[client], seed_);
  });
}

void Clients::kill(std::size_t client) {
  const std::unique_ptr<test::Child> child = std::move(children_.at(client));
  test::send(child->pid(), SIGKILL);
  if (child->wait() != 128 + SIGKILL) throw failure_of(streams_[client]);
}

void Clients::replace(std::size_t client) {
  kill(client);
  start(client);
}

void Clients::kill_all() {
  for (std::size_t client = 0; client < size(); ++client) kill(client);
}

void Clients::await_batches(std::uint64_t count) const {
  std::vector<std::uint64_t> goals(size());
  for (std::size_t client = 0; client < size(); ++client) goals[client] = journal(client).batches + count;
  for (std::size_t client = 0; client < size(); ++client) {
    const bool moved = test::eventually([&] {
      if (journal(client).batches >= goals[client]) return true;
      if (test::gone(children_[client]->pid())) throw failure_of(streams_[client]);
      return false;
    });
    if (!moved) throw std::runtime_error(concat("the client of \"", streams_[client].name, "\" hangs"));
  }
}

}  // namespace stoker::soak
