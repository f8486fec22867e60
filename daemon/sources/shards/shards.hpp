#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "common/fd.hpp"
#include "daemon/remote/objects.hpp"
#include "daemon/sources/files/contents.hpp"

namespace stoker::daemon {

/// The bytes of a list of files, of any number and size, on disks or on servers. Nothing else in this folder
/// knows where they lie.
/// A raw file is read and never mapped, since a mapping would grow each worker's page tables.
class Shards {
 public:
  /// Which state of a file is being read.
  struct State {
    Stamp stamp;  ///< On a server, its identity stands in for the inode, and the rest is zero.
    std::uint64_t size = 0;

    bool operator==(const State&) const = default;
  };

  /// Takes each file's state. Throws BadSpec unless all are regular files with something in them.
  /// `origin` names them in the cache directory. `compressed` tells which will be inflated.
  /// The reporter must last until end_opening().
  Shards(const std::vector<std::string>& paths, const std::string& origin,
         bool (*compressed)(std::string_view start), Reporter& reporter);

  [[nodiscard]] std::size_t count() const { return shards_.size(); }
  [[nodiscard]] bool remote() const { return objects_ != nullptr; }
  /// Of an address, what may be shown.
  [[nodiscard]] const std::string& path(std::size_t shard) const { return shards_[shard].path; }
  [[nodiscard]] const State& state(std::size_t shard) const { return shards_[shard].state; }
  [[nodiscard]] bool inflated(std::size_t shard) const { return shards_[shard].contents.inflated; }
  [[nodiscard]] std::uint64_t size(std::size_t shard) const;
  /// Appends "train-007.tar at byte 1536".
  void append_place(std::size_t shard, std::uint64_t offset, std::string& text) const;

  /// From now on, sizes and offsets are those of a compressed file's contents. Throws BadSpec.
  void inflate(std::size_t shard, Cache& cache, Reporter& reporter);
  /// Fills `out`, which must end within size(). Throws BadSample, or FileChanged; for a file on a
  /// server, RemoteError.
  void read(std::size_t shard, std::uint64_t offset, std::span<char> out);
  /// Has the storage start on those bytes. Never fails.
  void read_ahead(std::size_t shard, std::uint64_t offset, std::uint64_t size);
  void start_reading_ahead();
  /// Closes descriptors and connections, so that forked workers do not share them. A read opens what it
  /// needs. Until this call, the files on servers are best read from front to back.
  void end_opening();

 private:
  struct Shard {
    std::string path;
    std::string real_path;  ///< Stays right if the working directory changes, or a link does.
    State state;
    Contents contents{};                  ///< Of a file that was inflated.
    std::optional<std::size_t> object{};  ///< Its number among those on servers.
    FileWatch watch{};                    ///< Of a file on a disk.
  };
  struct Open {
    std::size_t shard = 0;
    common::Fd file;
  };

  Contents download(const Shard& shard, Cache& cache, Reporter& reporter);
  /// Negative on failure, with errno set.
  int descriptor(std::size_t shard);

  std::vector<Shard> shards_;
  std::unique_ptr<Objects> objects_;
  /// A shard's place is its number modulo the size. Under a shuffle, no cleverer choice would hit more often.
  std::array<Open, 64> open_;
};

}  // namespace stoker::daemon
