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

/// Reads the bytes of a list of files, of any number and size, on disks or on servers. No other code in this
/// folder knows where the files are. A raw file is read and never mapped, since a mapping would grow each
/// worker's page tables.
class Shards {
 public:
  /// Identifies the version of a file that is being read.
  struct State {
    Stamp stamp;  ///< For a file on a server, the inode is the object's identity and the times are zero.
    std::uint64_t size = 0;

    bool operator==(const State&) const = default;
  };

  /// Records each file's state. Throws BadSpec unless all are regular files that are not empty. `origin`
  /// names them in the cache directory. `compressed` tells from a file's first bytes whether it will be
  /// inflated. The reporter must stay valid until end_opening().
  Shards(const std::vector<std::string>& paths, const std::string& origin,
         bool (*compressed)(std::string_view start), Reporter& reporter);

  [[nodiscard]] std::size_t count() const { return shards_.size(); }
  [[nodiscard]] bool remote() const { return objects_ != nullptr; }
  /// Returns the file's path, or its address without secrets.
  [[nodiscard]] const std::string& path(std::size_t shard) const { return shards_[shard].path; }
  [[nodiscard]] const State& state(std::size_t shard) const { return shards_[shard].state; }
  [[nodiscard]] bool inflated(std::size_t shard) const { return shards_[shard].contents.inflated; }
  [[nodiscard]] std::uint64_t size(std::size_t shard) const;
  /// Appends a location such as "train-007.tar at byte 1536".
  void append_location(std::size_t shard, std::uint64_t offset, std::string& text) const;

  /// Inflates a compressed shard. After this call, its size and offsets refer to the inflated contents.
  /// Throws BadSpec.
  void inflate(std::size_t shard, Cache& cache, Reporter& reporter);
  /// Fills `out`, which must end within size(). Throws BadSample or FileChanged, or RemoteError for a file on
  /// a server.
  void read(std::size_t shard, std::uint64_t offset, std::span<char> out);
  /// Asks the storage to start reading those bytes. It never fails.
  void read_ahead(std::size_t shard, std::uint64_t offset, std::uint64_t size);
  void start_reading_ahead();
  /// Closes descriptors and connections, so that forked workers do not share them. A read opens what it
  /// needs. Until this call, the files on servers are best read from front to back.
  void end_opening();
  /// Lets the template read the files from front to back once more, until the next end_opening().
  void begin_scan(Reporter& reporter);

 private:
  struct Shard {
    std::string path;
    std::string real_path;  ///< This path stays valid if the working directory changes, or a link does.
    State state;
    Contents contents{};                  ///< This is set only if the file was inflated.
    std::optional<std::size_t> object{};  ///< Its number in `objects_`, if it is on a server.
    FileWatch watch{};                    ///< This is set only if the file is on a disk.
  };
  struct Open {
    std::size_t shard = 0;
    common::Fd file;
  };

  Contents download(const Shard& shard, Cache& cache, Reporter& reporter);
  /// Returns a negative number on failure, with errno set.
  int descriptor(std::size_t shard);

  std::vector<Shard> shards_;
  std::unique_ptr<ObjectReader> objects_;
  /// A cache of open files, indexed by the shard's number modulo its size. Under a shuffle, no other policy
  /// would hit more often.
  std::array<Open, 64> open_;
};

}  // namespace stoker::daemon
