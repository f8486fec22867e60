#include "tests/system/harness.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iomanip>
#include <iostream>
#include <numeric>

#include "client/src/queue/connection.hpp"
#include "common/errors.hpp"
#include "tests/daemon/sources/fixtures.hpp"
#include "tests/support/images/encode.hpp"

namespace stoker::test {

namespace fs = std::filesystem;
using proto::concat;

Child::Child(const std::function<int()>& body) : pid_((std::cout.flush(), ::fork())) {
  if (pid_ < 0) common::throw_errno("cannot fork");
  if (pid_ > 0) return;
  // Catch2's handlers would report the child's death as the test's.
  for (const int signal : {SIGINT, SIGTERM, SIGSEGV, SIGABRT}) std::signal(signal, SIG_DFL);
  int code = 100;
  try {
    code = body();
  } catch (const std::exception& error) {
    std::cerr << error.what() << std::endl;
  }
  std::cout.flush();
  ::_exit(code);
}

Child::~Child() {
  if (reaped_) return;
  ::kill(pid_, SIGKILL);
  wait();
}

int Child::wait() {
  int status = 0;
  while (::waitpid(pid_, &status, 0) < 0 && errno == EINTR) continue;
  reaped_ = true;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int exec(const std::vector<std::string>& command) {
  std::vector<char*> arguments(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) arguments[i] = const_cast<char*>(command[i].c_str());
  return ::execv((fs::path(BIN_DIR) / command[0]).c_str(), arguments.data());
}

Sandbox::Sandbox()
    : socket_("STOKER_SOCKET", folder_ / "run/socket"),
      cache_("STOKER_CACHE_DIR", folder_ / "cache"),
      daemon_("STOKER_DAEMON", BIN_DIR "/stokerd") {}

Sandbox::~Sandbox() {
  try {
    if (const auto connection = client::Connection::find()) send(connection->daemon_pid(), SIGKILL);
  } catch (const std::exception& error) {
    std::cerr << error.what() << std::endl;
  }
}

Result Sandbox::capture(const std::function<int()>& body) const {
  Child child([&] {
    ::dup2(::creat((folder_ / "out").c_str(), 0600), STDOUT_FILENO);
    ::dup2(::creat((folder_ / "err").c_str(), 0600), STDERR_FILENO);
    return body();
  });
  return {child.wait(), common::read_file(folder_ / "out").value(),
          common::read_file(folder_ / "err").value()};
}

Result Sandbox::run(const std::vector<std::string>& command) const {
  return capture([&] { return exec(command); });
}

Source Sandbox::numbers(std::uint32_t count) const {
  std::string pixels;
  std::string ids;
  for (std::uint32_t id = 0; id < count; ++id) {
    pixels.append(16, static_cast<char>(id));
    for (const unsigned shift : {24U, 16U, 8U, 0U}) ids += static_cast<char>(id >> shift);
  }
  const fs::path images = folder_ / concat("images-", count);
  const fs::path numbers = folder_ / concat("labels-", count);
  if (!fs::exists(images)) {
    write_file(images, idx_bytes({count, 4, 4}, pixels));
    write_file(numbers, idx_bytes({count}, ids, IdxType::int32));
  }
  return sources::idx(images, numbers);
}

Source Sandbox::photos(int count) const {
  for (int id = 0; id < count; ++id) {
    if (!fs::exists(photo(id)))
      write_file(photo(id), encode_jpeg(noise({40 + id % 23, 70 - id % 31, 3}, id)));
  }
  return sources::image_folder(folder_ / "photos");
}

fs::path Sandbox::photo(int id) const {
  return folder_ / "photos" / (id < 5 ? "cat" : "dog") / concat(std::setw(4), std::setfill('0'), id, ".jpg");
}

void Sandbox::block(int id) const {
  fs::remove(photo(id));
  if (::mkfifo(photo(id).c_str(), 0600) != 0) common::throw_errno("cannot make a FIFO");
}

std::map<std::string, std::vector<Op>> training_ops() {
  return {{"image",
           {ops::decode_image(), ops::random_resized_crop(32), ops::random_flip(),
            ops::normalize({0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}), ops::layout("CHW")}}};
}

proto::Status status() {
  client::Connection connection = client::Connection::find().value();
  const client::Hooks hooks;
  client::Deadline deadline(client::kStartTimeout, hooks);
  connection.channel().send(proto::AskStatus{});
  return std::get<proto::Status>(connection.await(deadline).value().message);
}

namespace {

/// Returns the fields of /proc/PID/stat after the name: the state, the parent's pid and so on.
std::istringstream process_fields(const std::string& pid) {
  const std::string text = common::read_file(concat("/proc/", pid, "/stat")).value_or(") X 0");
  return std::istringstream(text.substr(text.rfind(')') + 1));
}

}  // namespace

std::vector<int> children_of(int daemon) {
  std::vector<int> pids;
  for (const auto& entry : fs::directory_iterator("/proc")) {
    const std::string name = entry.path().filename();
    char state = 0;
    int parent = 0;
    if (std::isdigit(name[0]) != 0 && process_fields(name) >> state >> parent && parent == daemon) {
      pids.push_back(std::stoi(name));
    }
  }
  return pids;
}

bool gone(int pid) {
  char state = 'X';
  process_fields(std::to_string(pid)) >> state;
  return state == 'X' || state == 'Z';
}

bool all_gone(const std::vector<int>& pids) {
  return eventually([&] { return std::all_of(pids.begin(), pids.end(), gone); });
}

bool no_named_segment() {
  return eventually([] {
    const fs::directory_iterator names("/dev/shm");
    return std::none_of(begin(names), end(names), [](const auto& entry) {
      return entry.path().filename().string().starts_with("stoker");
    });
  });
}

bool holds_a_ring(int pid) {
  return common::read_file(concat("/proc/", pid, "/maps")).value().find("stoker-ring") != std::string::npos;
}

void send(int pid, int signal) {
  STOKER_CHECK(pid > 1);
  ::kill(pid, signal);
}

void kill_daemon() {
  const int daemon = status().pid;
  std::vector<int> family = children_of(daemon);
  family.push_back(daemon);
  send(daemon, SIGKILL);
  STOKER_CHECK(all_gone(family));
}

std::vector<std::int64_t> labels(const Batch& batch) {
  const auto values = batch["label"].span<std::int64_t>();
  return {values.begin(), values.end()};
}

std::vector<std::int64_t> labels(Loader& loader) {
  std::vector<std::int64_t> all;
  for (const Batch& batch : loader) {
    for (const std::int64_t label : labels(batch)) all.push_back(label);
  }
  return all;
}

std::vector<std::int64_t> counting(std::int64_t count) {
  std::vector<std::int64_t> numbers(static_cast<std::size_t>(count));
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

std::vector<std::string> contents(Loader& loader) {
  std::vector<std::string> batches;
  for (const Batch& batch : loader) {
    std::string& bytes = batches.emplace_back();
    const auto append = [&](auto values) {
      bytes.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
    };
    append(batch.ids());
    append(batch.valid());
    append(batch["image"].bytes());
    append(batch["label"].bytes());
  }
  return batches;
}

QueueKilled read_until_killed(Loader& loader) {
  try {
    eventually([&] { return labels(loader).empty(); });
  } catch (const QueueKilled& error) {
    return error;
  }
  throw std::runtime_error("the queue was never killed");
}

}  // namespace stoker::test
