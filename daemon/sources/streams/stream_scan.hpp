#pragma once

#include <vector>

#include "daemon/sources/shards/sample_decoder.hpp"
#include "daemon/sources/shards/shard_scan.hpp"
#include "daemon/sources/streams/shard_input.hpp"

namespace stoker::daemon {

/// The scan of a stream. It holds the bytes from the last sample on, so a subclass can decode each sample as
/// it is added.
class StreamScan : public ShardScan, public SampleBytes {
 public:
  StreamScan(const ShardFormat& format, ShardInput::Options input)
      : format_(format), input_(std::move(input)) {}

  [[nodiscard]] const std::string& path() const final { return shown_; }
  [[nodiscard]] std::string location(std::uint64_t offset) const final;
  [[nodiscard]] std::uint64_t first_offset() const final { return first_offset_; }
  [[nodiscard]] bool is_streaming() const final { return true; }
  std::uint64_t reach(std::uint64_t offset) final;
  std::string_view view(std::uint64_t offset, std::size_t bytes) final;
  std::string_view first_bytes() final { return first_offset_ == 0 ? view(0, 4) : input_.skipped_start(); }
  std::string_view read(const ShardSample& sample, std::uint64_t offset, std::size_t size,
                        std::vector<char>& buffer) final;

 protected:
  /// Scans a shard from an offset to its end. If damage ends the scan early, it returns what is wrong and
  /// where. It throws for any other fault.
  std::optional<std::string> scan_shard(const std::string& path, std::uint64_t offset,
                                        std::uint64_t lines_before = 0);

  /// Receives each sample. Its `shard` is 0.
  virtual void use(const ShardSample& sample) = 0;
  /// Returns all the bytes that have been read from an offset in the present sample on.
  [[nodiscard]] std::string_view bytes_from(std::uint64_t offset) const;

 private:
  void on_sample(std::uint64_t offset, std::uint32_t size, std::string_view note) final;
  void make_room();

  const ShardFormat& format_;
  ShardInput input_;
  std::string shown_;
  std::uint64_t first_offset_ = 0;
  bool at_end_ = false;

  std::vector<char> buffer_;
  // These three are offsets in the shard.
  std::uint64_t buffer_start_ = 0;
  std::uint64_t needed_from_ = 0;
  std::uint64_t read_up_to_ = 0;
};

}  // namespace stoker::daemon
