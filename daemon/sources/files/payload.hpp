#pragma once

// Writing and reading payloads. A payload is the result of parsing a file, which is kept in the cache
// directory.

#include <cstring>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "common/errors.hpp"
#include "daemon/cache/hash.hpp"
#include "daemon/sources/files/contents.hpp"

namespace stoker::daemon {

/// Writes a payload, and gathers small writes into large ones.
class PayloadWriter {
 public:
  explicit PayloadWriter(const Append& append) : append_(append) {}

  void add(std::string_view bytes) {
    buffer_ += bytes;
    if (buffer_.size() >= std::size_t{1} << 18U) flush();
  }
  /// The values must have no padding.
  template <class Value>
  void put_all(std::span<const Value> values) {
    add({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
  }
  template <class Value>
  void put(const Value& value) {
    put_all(std::span(&value, 1));
  }
  void put_text(std::string_view text) {
    put<std::uint64_t>(text.size());
    add(text);
  }
  /// Pads to a multiple of 8 bytes.
  void align() { buffer_.append(-size() % 8, '\0'); }

  [[nodiscard]] std::uint64_t size() const { return written_ + buffer_.size(); }
  /// Returns the hash of all that was written so far.
  std::uint64_t hash() {
    flush();
    return hasher_.value();
  }
  void flush() {
    append_(buffer_);
    hasher_.add(buffer_);
    written_ += buffer_.size();
    buffer_.clear();
  }

 private:
  const Append& append_;
  std::string buffer_;
  std::uint64_t written_ = 0;
  Hasher hasher_;
};

/// Reads what a PayloadWriter wrote. The cache has verified the payload, so reading past its end is a Bug.
class PayloadReader {
 public:
  explicit PayloadReader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool done() const { return rest_.empty(); }
  std::string_view take(std::uint64_t size) {
    STOKER_CHECK(size <= rest_.size());
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }
  template <class Value>
  Value get() {
    Value value{};
    std::memcpy(&value, take(sizeof(value)).data(), sizeof(value));
    return value;
  }
  /// Returns a view of `count` values, which must be aligned.
  template <class Value>
  std::span<const Value> get_all(std::uint64_t count) {
    return {reinterpret_cast<const Value*>(take(count * sizeof(Value)).data()), count};
  }
  std::string_view get_text() { return take(get<std::uint64_t>()); }
  void align() { take(-reinterpret_cast<std::uintptr_t>(rest_.data()) % 8); }
  /// Takes a value off the end. A summary is stored there, since it is known last.
  template <class Value>
  Value get_last() {
    STOKER_CHECK(sizeof(Value) <= rest_.size());
    const std::string_view last = rest_.substr(rest_.size() - sizeof(Value));
    rest_.remove_suffix(last.size());
    return PayloadReader(last).get<Value>();
  }

 private:
  std::string_view rest_;
};

/// Describes how one kind of payload is made from a file.
struct PayloadBuilder {
  std::string kind;
  std::uint64_t version;
  /// Everything other than the file that the payload depends on. Each distinct value gets its own cached
  /// file.
  std::string options;
  std::function<void(PayloadWriter&)> write;
  bool must_fit = false;
};

/// Returns the payload that `builder` writes, aligned to 8 bytes. It comes from the cache unless the file's
/// state has changed. Throws FileChanged if the file changes while it is parsed.
CachedFile open_parsed(const std::string& path, const Contents& file, const PayloadBuilder& builder,
                       Cache& cache);

}  // namespace stoker::daemon
