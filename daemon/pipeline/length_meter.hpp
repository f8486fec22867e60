#pragma once

// A sample's *length* is what batch_by sorts it by. It is the value of a field that is one number, and the
// size of the first axis of any other field.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/random.hpp"
#include "daemon/sources/source.hpp"
#include "proto/spec.hpp"

namespace stoker::daemon {

/// The key of the random draws that ops make while a sample is measured. A length depends on no seed.
constexpr std::uint64_t length_draws_key(std::uint64_t id) {
  return common::derive(common::derive(0, "length"), id);
}

/// Finds the lengths of a queue's samples.
class LengthMeter {
 public:
  virtual ~LengthMeter() = default;

  /// Runs once in each process that measures, before its first sample.
  virtual void start() {}
  /// Throws BadSample, or BadSpec if the field cannot have a length.
  virtual double measure(std::uint64_t id) = 0;
  /// Returns text that has all that the lengths depend on, apart from the contents of files. It returns
  /// nothing if that cannot be known, as it cannot for Python code.
  [[nodiscard]] virtual std::optional<std::string> recipe() const { return std::nullopt; }
};

/// Returns the indices of the chains that must run to make a field. Throws BadSpec.
std::vector<std::size_t> chains_behind(std::span<const proto::FieldOps> chains, const std::string& field);

/// Returns the meter for a native source, which was opened from `source_options` and must outlive it. The
/// chains behind the field must be native. Throws BadSpec.
std::unique_ptr<LengthMeter> make_native_meter(Source& source, const proto::Document& source_options,
                                               std::span<const proto::FieldOps> chains,
                                               const std::string& field);

}  // namespace stoker::daemon
