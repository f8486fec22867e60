#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "common/fd.hpp"
#include "daemon/remote/pages/objects.hpp"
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

  /// What an index says of each file's contents. It is empty if there is no index.
  using Indexed = std::vector<std::optional<IndexedContents>>;

  /// Records each file's state. Throws BadSpec unless all are regular files that are not empty. A file on a
  /// server is taken to be as `indexed` says, so the caller must check what it reads there. `choose_store`
  /// gets the first such file. The reporter must stay valid until end_opening().
  Shards(const std::vector<std::string>& paths, const Indexed& indexed,
         Store::Options (*choose_store)(const Object& first), Reporter& reporter);
  /// Makes a list of the files of `all` that have these numbers, in the states that it has recorded. The two
  /// lists may be used on different threads.
  Shards(const Shards& all, std::span<const std::size_t> numbers, Reporter& reporter);

  [[nodiscard]] std::size_t count() const { return shards_.size(); }
  [[nodiscard]] bool remote() const { return objects_ != nullptr; }
  /// Returns the file's path, or its address without secrets.
  [[nodiscard]] const std::string& path(std::size_t shard) const { return shards_[shard].path; }
  /// Returns the last part of the path or the address, which a copy of the file elsewhere has too.
  [[nodiscard]] std::string file_name(std::size_t shard) const;
  [[nodiscard]] const State& state(std::size_t shard) const { return shards_[shard].state; }
  /// Returns a hash of where the file is and of its state.
  [[nodiscard]] std::uint64_t copy_hash(std::size_t shard) const;
  [[nodiscard]] bool inflated(std::size_t shard) const { return shards_[shard].contents.inflated; }
  [[nodiscard]] std::uint64_t size(std::size_t shard) const;
  /// Appends a location such as "train-007.tar at byte 1536".
  void append_location(std::size_t shard, std::uint64_t offset, std::string& text) const;

  /// Inflates a compressed shard. After this call, its size and offsets refer to the inflated contents.
  /// Throws BadSpec.
  void inflate(std::size_t shard, Cache& cache, Reporter& reporter);
  /// Undoes inflate(), so that the cache directory may remove the inflated copy.
  void drop_inflated(std::size_t shard) { shards_[shard].contents = {}; }
  /// Fills `out`, which must end within size(). Throws BadSample or FileChanged, or RemoteError for a file on
  /// a server.
  void read(std::size_t shard, std::uint64_t offset, std::span<char> out);
  /// If the file is on a server, fills `out` from there and not from a cache, and returns true.
  bool read_afresh(std::size_t shard, std::uint64_t offset, std::span<char> out);
  /// Works like read(), but returns false where that would make a new request to a server.
  bool peek(std::size_t shard, std::uint64_t offset, std::span<char> out);
  /// Asks the storage to start reading those bytes. It never fails.
  void read_ahead(std::size_t shard, std::uint64_t offset, std::uint64_t size);
  void start_reading_ahead();
  /// These work as those of ObjectReader do, for a file on a server.
  [[nodiscard]] bool is_in_flight(std::size_t shard, std::uint64_t offset, std::uint64_t size) const;
  void release(std::size_t shard, std::uint64_t offset, std::uint64_t size);
  /// Makes room in the cache directory for the files on servers, if the bytes of others are in the way.
  void reclaim_cache() const;
  /// Closes descriptors and connections, so that forked workers do not share them. A read opens what it
  /// needs.
  void end_opening();
  /// Prepares for reading the files from front to back, until the next end_opening(). Meanwhile a file on a
  /// server is not cached if `skip_cache` returns true for its first bytes.
  void begin_scan(bool (*skip_cache)(std::string_view start), Reporter& reporter);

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

  /// Returns the file's number in `objects_`, if its bytes are read from there.
  [[nodiscard]] std::optional<std::size_t> fetched_object(std::size_t shard) const {
    return inflated(shard) ? std::nullopt : shards_[shard].object;
  }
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
