#include "tests/soak/descendants.hpp"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <sstream>

#include "common/errors.hpp"
#include "common/processes.hpp"
#include "proto/text.hpp"
#include "tests/support/support.hpp"

namespace stoker::soak {
namespace {

namespace fs = std::filesystem;
using proto::concat;

struct Entry {
  int pid = 0;
  int parent = 0;  ///< It is 0 if the process has gone.
  bool dead = false;
  std::string name{};
};

Entry entry_of(int pid) {
  const std::string text = common::read_file("/proc/" + std::to_string(pid) + "/stat").value_or("");
  const std::size_t open = text.find('(');
  const std::size_t close = text.rfind(')');
  if (close == std::string::npos) return {pid};
  const char state = text.at(close + 2);
  return {pid, std::stoi(text.substr(close + 4)), state == 'Z' || state == 'X',
          text.substr(open + 1, close - open - 1)};
}

std::vector<Entry> all_processes() {
  std::vector<Entry> entries;
  for (const auto& folder : fs::directory_iterator("/proc")) {
    const std::string name = folder.path().filename();
    if (std::isdigit(name[0]) != 0) entries.push_back(entry_of(std::stoi(name)));
  }
  return entries;
}

}  // namespace

bool Descendant::signal(int number) const {
  return ::syscall(SYS_pidfd_send_signal, handle_.get(), number, nullptr, 0) == 0;
}

Subreaper::Subreaper() {
  if (::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) common::throw_errno("cannot become a subreaper");
}

Subreaper::~Subreaper() {
  test::eventually([] {
    const std::vector<Descendant> left = descendants({});
    for (const Descendant& descendant : left) descendant.signal(SIGKILL);
    return left.empty();
  });
}

std::vector<Descendant> descendants(const std::vector<int>& keep) {
  const int self = ::getpid();
  const std::vector<Entry> entries = all_processes();
  std::vector<int> parents{self};
  for (std::size_t next = 0; next < parents.size(); ++next) {
    for (const Entry& entry : entries) {
      if (entry.parent != parents[next]) continue;
      if (!entry.dead) parents.push_back(entry.pid);
      if (entry.dead && entry.parent == self && std::count(keep.begin(), keep.end(), entry.pid) == 0)
        ::waitpid(entry.pid, nullptr, WNOHANG);
    }
  }
  const auto related = [&](const Entry& entry) {
    return !entry.dead && std::count(parents.begin(), parents.end(), entry.parent) != 0;
  };
  std::vector<Descendant> found;
  for (const Entry& entry : entries) {
    if (!related(entry)) continue;
    common::Fd handle(static_cast<int>(::syscall(SYS_pidfd_open, entry.pid, 0)));
    if (!handle && errno == ENOSYS) common::throw_errno("the soak needs pidfd_open, of Linux 5.3");
    // The process is checked again after the pidfd is opened, in case its pid was reused in between.
    if (const Entry now = entry_of(entry.pid); handle && related(now))
      found.emplace_back(now.pid, now.name, now.parent == self, std::move(handle));
  }
  return found;
}

Footprint footprint_of(int pid) {
  Footprint footprint{.memory = common::private_memory(pid)};
  footprint.descriptors =
      static_cast<std::uint64_t>(std::distance(fs::directory_iterator(concat("/proc/", pid, "/fd")), {}));
  std::istringstream maps(common::read_file(concat("/proc/", pid, "/maps")).value_or(""));
  for (std::string line; std::getline(maps, line);) {
    if (line.find("stoker-ring") != std::string::npos) ++footprint.ring_mappings;
  }
  return footprint;
}

}  // namespace stoker::soak
