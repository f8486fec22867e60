#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

namespace stoker::daemon {

/// Owns a read-only view of a whole file. It needs no descriptor, survives a fork, and stays at its
/// address when moved.
class MappedFile {
 public:
  MappedFile() = default;

  /// Maps the whole file. On failure it returns nothing, with errno set.
  static std::optional<MappedFile> of(int fd);

  [[nodiscard]] std::string_view bytes() const {
    return data_ ? std::string_view(data_.get(), data_.get_deleter().size) : std::string_view();
  }

 private:
  struct Unmap {
    std::size_t size;
    void operator()(char* data) const;
  };

  std::unique_ptr<char, Unmap> data_{nullptr, Unmap{0}};
};

}  // namespace stoker::daemon
