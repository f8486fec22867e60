#pragma once

#include <string>
#include <vector>

#include "daemon/remote/target.hpp"
#include "daemon/sources/shards/sample_decoder.hpp"

namespace stoker::daemon {

/// The first samples of a list of shards, from which a stream takes its fields and their types. Every rank
/// reads the same ones. Once a decoder has been made from them, any number of threads may make more like it.
class FirstSamples final : public ScannedSamples {
 public:
  /// Throws BadSpec if none can be read. It leaves no thread, descriptor or connection.
  FirstSamples(const ShardFormat& format, const std::vector<std::string>& paths, Locator& locator,
               Reporter& reporter);

  [[nodiscard]] const std::string& origin() const override { return origin_; }
  [[nodiscard]] bool are_only_the_first() const override { return true; }
  [[nodiscard]] std::uint64_t count() const override { return samples_.size(); }
  [[nodiscard]] std::uint64_t damaged() const override { return 0; }
  /// The result's `shard` is the sample's id here. shard_of() gives the real one.
  [[nodiscard]] ShardSample sample(std::uint64_t id) override;
  [[nodiscard]] std::size_t shard_of(std::uint64_t id) const { return samples_[id].shard; }
  [[nodiscard]] const std::vector<SamplePart>& parts() const override { return parts_; }
  std::optional<std::uint32_t> expect_part(std::string_view name) override;
  std::string_view read(const ShardSample& sample, std::uint64_t offset, std::size_t size,
                        std::vector<char>& buffer) override;

 private:
  class Scan;

  /// A sample that is not damaged.
  struct Kept {
    std::size_t shard;
    std::uint64_t offset;
    std::uint32_t size;
    std::string note;
    std::size_t start;  ///< Where its bytes start in `bytes_`.
  };

  std::string origin_;
  std::vector<Kept> samples_;
  std::string bytes_;
  std::vector<SamplePart> parts_;
};

}  // namespace stoker::daemon
