#pragma once

// A *record* holds a stream's sample, undecoded, on its way from a file to a worker. Records are never
// stored.

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "common/tensor.hpp"

namespace stoker::daemon {

/// One result of reading a stream. It owns nothing.
struct StreamSample {
  enum class Kind : std::uint8_t {
    good,
    bad,
    none,  ///< The stream has moved on without a sample, as when a filter drops one.
    end,
  };

  Kind kind = Kind::none;
  std::int64_t id = 0;
  std::string_view key{};                        ///< It is empty if the format has no keys.
  std::span<const common::TensorView> fields{};  ///< A bad sample has none, or those of read_intact_fields().
  std::string_view fault{};                      ///< What is wrong with a bad sample.
  std::optional<proto::Shape> annotated_shape{};  ///< As in Source.
  /// The sample's lane among those of the rank, and its source among those of a blend. The samples that agree
  /// in both come in one order on any world size. A record holds neither.
  std::uint32_t lane = 0;
  std::uint32_t source = 0;
};

/// Reads what can still be read of a bad sample, so that a filter can test it. `read` must set the wanted
/// ones of `fields`, or throw BadSample.
void read_intact_fields(std::span<common::TensorView> fields,
                        const std::function<void(const std::vector<bool>& wanted)>& read);
/// Returns whether the sample has a value for a field of one number or one text.
bool has_intact_field(const StreamSample& sample, std::size_t field);

/// Returns the size of a good or a bad sample's record, which is a multiple of 8.
std::size_t record_size(const StreamSample& sample);
/// `out` must be aligned to 8 bytes.
void write_record(const StreamSample& sample, char* out);
void append_record(const StreamSample& sample, std::vector<char>& out);

/// Takes the first record off `records`. The result points into that record, and into `fields`.
StreamSample take_record(std::string_view& records, std::vector<common::TensorView>& fields);

}  // namespace stoker::daemon
