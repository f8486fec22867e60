#include "tests/support/support.hpp"

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <random>
#include <thread>

#include "common/clock.hpp"
#include "common/errors.hpp"
#include "common/paths.hpp"

namespace stoker::test {
namespace {

namespace fs = std::filesystem;

bool& skip_flag() {
  static bool flag = false;
  return flag;
}

void set_variable(const std::string& name, const std::optional<std::string>& value) {
  if (value) {
    ::setenv(name.c_str(), value->c_str(), 1);
  } else {
    ::unsetenv(name.c_str());
  }
}

}  // namespace

void skip(const std::string& why) {
  std::cout << "skipped: " << why << std::endl;
  skip_flag() = true;
}

void skip_without(const std::string& package) {
  const std::string why = "it needs " + package;
  if (!common::environment("CI").value_or("").empty()) throw std::runtime_error(why);
  skip(why);
}

bool skipped() { return skip_flag(); }

std::uint64_t random_seed() {
  const auto given = common::environment("STOKER_TEST_SEED");
  const std::uint64_t seed = given ? std::stoull(*given) : std::random_device()();
  std::cout << "STOKER_TEST_SEED=" << seed << std::endl;
  return seed;
}

std::optional<fs::path> outside_data(const std::string& name) {
  const auto root = common::environment("STOKER_TEST_DATA");
  if (root && fs::exists(fs::path(*root) / name)) return fs::path(*root) / name;
  skip("it needs " + name + " in the folder that STOKER_TEST_DATA names");
  return std::nullopt;
}

std::optional<fs::path> fashion_mnist(const std::string& name) {
  fs::path path = fs::path("/usr/share/datasets/fashion-mnist") / name;
  if (fs::exists(path)) return path;
  skip_without("Debian's dataset-fashion-mnist");
  return std::nullopt;
}

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = common::Clock::now() + std::chrono::seconds(30);
  while (!condition()) {
    if (common::Clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

void write_file(const fs::path& path, std::string_view bytes) {
  fs::create_directories(path.parent_path());
  std::ofstream file(path, std::ios::binary);
  if (!(file << bytes << std::flush)) common::throw_errno("cannot write " + path.string());
}

TempDir::TempDir() {
  std::string name = fs::temp_directory_path() / "stoker-test-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) common::throw_errno("cannot make " + name);
  path_ = name;
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

ScopedVariable::ScopedVariable(std::string name, const std::optional<std::string>& value)
    : name_(std::move(name)), before_(common::environment(name_.c_str())) {
  set_variable(name_, value);
}

ScopedVariable::~ScopedVariable() { set_variable(name_, before_); }

}  // namespace stoker::test
