#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace stoker::test {

/// Says why the running test cannot be run here, and has CTest report it as skipped. Return after it.
void skip(const std::string& why);
/// The same for something that scripts/test installs. Under CI it throws instead, which fails the test.
void skip_without(const std::string& package);
bool skipped();

/// STOKER_TEST_SEED, or else a fresh seed. Either way it is printed.
std::uint64_t random_seed();

/// A folder or file under STOKER_TEST_DATA. Where there is none, the test is marked as skipped.
std::optional<std::filesystem::path> outside_data(const std::string& name);
/// One of the Fashion-MNIST files. Where it is not installed, the test is marked as skipped.
std::optional<std::filesystem::path> fashion_mnist(const std::string& name);

/// Whether the condition came true within a generous deadline.
bool eventually(const std::function<bool()>& condition);

/// Makes the folders on the way, too.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// A fresh private folder, removed with all that it holds.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

/// Sets an environment variable, or with no value unsets it, until the end of the scope.
class ScopedVariable {
 public:
  ScopedVariable(std::string name, const std::optional<std::string>& value);
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable();

 private:
  std::string name_;
  std::optional<std::string> before_;
};

}  // namespace stoker::test
