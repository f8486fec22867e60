#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <sstream>

#include "common/spawn.hpp"
#include "proto/text.hpp"
#include "tests/soak/trainers.hpp"

namespace stoker::soak {
namespace {

class PythonTrainers final : public Trainers {
 public:
  PythonTrainers(const test::Sandbox& sandbox, std::vector<std::string> command) {
    std::array<int, 2> ends{};
    ::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data());
    socket_.reset(ends[0]);
    common::Fd theirs(ends[1]);
    const common::Fd log(::open((sandbox / "trainers.log").c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600));
    command.push_back(sandbox / "");
    launcher_ = common::spawn(command, {common::current_environment(), {theirs.get(), log.get(), log.get()}});
    theirs.reset();
    std::istringstream lines(receive());
    for (std::string name; std::getline(lines, name);) names_.push_back(name);
  }
  PythonTrainers(const PythonTrainers&) = delete;
  PythonTrainers& operator=(const PythonTrainers&) = delete;
  ~PythonTrainers() override { common::kill_child(launcher_, false); }

  [[nodiscard]] std::vector<std::string> names() const override { return names_; }

  int start(std::size_t trainer, const std::filesystem::path& journal, std::uint64_t seed) override {
    const std::string request = proto::concat(names_.at(trainer), "\n", journal.string(), "\n", seed);
    ::send(socket_.get(), request.data(), request.size(), MSG_NOSIGNAL);
    return std::stoi(receive());
  }

  [[nodiscard]] bool handle_signals() const override { return true; }
  /// A forked interpreter copies its parent's pages as it first touches them.
  [[nodiscard]] std::uint64_t memory_slack() const override { return 8U << 20U; }
  /// The first count may be lower than usual, if it is taken just after a fault. For example, a shared queue
  /// may then have lost one of its members.
  [[nodiscard]] std::uint64_t descriptor_slack() const override { return 6; }

 private:
  std::string receive() {
    std::array<char, 1024> text{};
    const ssize_t size = ::recv(socket_.get(), text.data(), text.size(), 0);
    if (size <= 0) throw std::runtime_error("the launcher of the Python trainers has failed");
    return {text.data(), static_cast<std::size_t>(size)};
  }

  common::Fd socket_;
  int launcher_ = 0;
  std::vector<std::string> names_;
};

}  // namespace

std::unique_ptr<Trainers> python_trainers(const test::Sandbox& sandbox, std::vector<std::string> command) {
  return std::make_unique<PythonTrainers>(sandbox, std::move(command));
}

}  // namespace stoker::soak
