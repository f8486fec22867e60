#include "tests/soak/family.hpp"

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
  int parent = 0;  ///< 0 if it has gone.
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

bool Relative::signal(int number) const {
  return ::syscall(SYS_pidfd_send_signal, handle_.get(), number, nullptr, 0) == 0;
}

Family::Family() {
  if (::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) common::throw_errno("cannot become a subreaper");
}

Family::~Family() {
  test::eventually([] {
    const std::vector<Relative> left = relatives({});
    for (const Relative& relative : left) relative.signal(SIGKILL);
    return left.empty();
  });
}

std::vector<Relative> relatives(const std::vector<int>& keep) {
  const int self = ::getpid();
  const std::vector<Entry> entries = all_processes();
  // A child's number is its own until it is reaped here, so it can vouch for a grandchild.
  std::vector<int> parents{self};
  for (const Entry& entry : entries) {
    if (entry.parent != self) continue;
    if (!entry.dead) parents.push_back(entry.pid);
    if (entry.dead && std::count(keep.begin(), keep.end(), entry.pid) == 0)
      ::waitpid(entry.pid, nullptr, WNOHANG);
  }
  const auto related = [&](const Entry& entry) {
    return !entry.dead && std::count(parents.begin(), parents.end(), entry.parent) != 0;
  };
  std::vector<Relative> found;
  for (const Entry& entry : entries) {
    if (!related(entry)) continue;
    common::Fd handle(static_cast<int>(::syscall(SYS_pidfd_open, entry.pid, 0)));
    if (!handle && errno == ENOSYS) common::throw_errno("the soak needs pidfd_open, of Linux 5.3");
    // If the handle's process lives to get a signal, it is the one that this second look saw.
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
