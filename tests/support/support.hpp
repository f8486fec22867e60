#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace stoker::test {

/// Prints why the running test cannot run here, and makes CTest report it as skipped. The caller must then
/// return.
void skip(const std::string& why);
/// Skips the test for lack of a package that scripts/test installs. Under CI it throws instead, which fails
/// the test.
void skip_without(const std::string& package);
bool skipped();

/// Prints and returns STOKER_TEST_SEED, or a new random seed if that is not set.
std::uint64_t random_seed();

/// Returns a folder or file under STOKER_TEST_DATA. If it is missing, the test is marked as skipped.
std::optional<std::filesystem::path> outside_data(const std::string& name);
/// Returns one of the Fashion-MNIST files. If it is not installed, the test is marked as skipped.
std::optional<std::filesystem::path> fashion_mnist(const std::string& name);

/// Waits up to 30 seconds for the condition, and returns whether it came true.
bool eventually(const std::function<bool()>& condition);

/// Writes a file, and makes its parent folders if they are missing.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// A new private folder. The destructor removes it with its contents.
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

/// Sets an environment variable until the end of the scope, or unsets it if there is no value.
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
