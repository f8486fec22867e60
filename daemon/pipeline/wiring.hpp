#pragma once

// Wiring decides which of a sample's fields each chain of ops reads, and which fields a batch ends up with.
// Native queues and Python queues both use it.

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/random.hpp"
#include "daemon/image/geometry_log.hpp"
#include "daemon/pipeline/chain.hpp"
#include "daemon/pipeline/field_requests.hpp"
#include "daemon/reporter.hpp"

namespace stoker::daemon {

/// Connects one field of a sample to one field of the batch.
struct Wire {
  /// The index of the request whose ops make the field, or nothing if the field passes through unchanged.
  std::optional<std::size_t> request;
  /// The index of the sample's field that is read. There is none if a Python op makes the input, or needs
  /// none.
  std::optional<std::size_t> input;
  /// The key by which the batch's fields are sorted. It is the index of the sample's field of the same name.
  /// If there is none, it is at least the number of the sample's fields.
  std::size_t position = 0;
};

class Wiring {
 public:
  /// `known_inputs` names the sample's fields, as far as they are known when the queue opens. Throws BadSpec.
  Wiring(std::span<const proto::FieldOps> ops, const BatchSignature& batch,
         std::span<const std::string> known_inputs, Reporter& reporter);

  /// Returns the requests in the order of read_requests.
  [[nodiscard]] const std::vector<FieldRequest>& requests() const { return requests_; }
  /// Returns whether any op of any field has the trait.
  [[nodiscard]] bool any(bool proto::OpTraits::*trait) const;
  /// Returns whether a Python op of another field makes this one's input.
  [[nodiscard]] bool is_made_in_python(const FieldRequest& request) const;
  /// Returns the name of a field that follows this one and that no Python op changes, or else an empty name.
  [[nodiscard]] std::string native_follower_of(const FieldRequest& leader) const;
  /// Returns the source's fingerprint with those of the ops mixed in. Throws BadSpec.
  [[nodiscard]] std::uint64_t fingerprint(std::uint64_t source) const;
  /// Returns a log for each field that another follows.
  [[nodiscard]] const std::shared_ptr<GeometryLogs>& geometry_logs() const { return geometry_logs_; }
  /// Returns an entry for each field that a native op takes besides its own input.
  [[nodiscard]] SideInputs& side_inputs() const { return *side_inputs_; }
  /// Returns what all chains share, and opens the caches of the dataset `origin` for their decoders. `cache`
  /// is the spec's option. Throws BadSpec.
  [[nodiscard]] ChainContext shared_context(const std::string& origin, std::optional<std::uint64_t> cache,
                                            Reporter& reporter) const;
  /// Empties the logs, and forgets the shared images. Call it before the ops of each sample.
  void begin_sample() const;

  /// Returns a wire for each field of the batch, in the order in which their ops must run. A field that is
  /// only the input of others is left out. `owner` is what an error calls the holder of the `inputs`, such as
  /// "source". Throws BadSpec.
  [[nodiscard]] std::vector<Wire> connect(std::span<const std::string> inputs, std::string_view owner) const;

 private:
  [[nodiscard]] bool passes_through(const std::string& input) const;
  void check_leader(const FieldRequest& request, const std::string& name,
                    std::span<const std::string> known_inputs) const;
  void check_reads(const FieldRequest& request, std::span<const std::string> inputs,
                   std::string_view owner) const;
  void order_requests();
  [[noreturn]] void refuse_cycle(std::span<const std::size_t> waiting) const;
  void warn_of_unmoved_coordinates(std::span<const std::string> inputs, Reporter& reporter) const;

  std::vector<FieldRequest> requests_;
  std::vector<std::size_t> order_;  ///< The indices of the requests, in the order in which they run.
  std::vector<SharedDecode*> shared_decodes_;
  std::shared_ptr<GeometryLogs> geometry_logs_ = std::make_shared<GeometryLogs>();
  std::shared_ptr<SideInputs> side_inputs_ = std::make_shared<SideInputs>();
};

/// Returns what to XOR into a row's key, so that a field's draws differ from those of the other fields.
inline std::uint64_t field_key(std::string_view field) { return common::derive(0, field); }

/// Returns whether the option time_major puts a field's first dimension before the rows. It does for a known
/// sequence, and for any other field of two or more dimensions that is not an image.
inline bool is_time_major(std::string_view field, bool sequence, bool image, std::size_t rank) {
  return sequence || (rank >= 2 && !image && field != "image");
}

/// These three throw BadSpec.
[[noreturn]] void refuse_duplicate_field(std::string_view field);
[[noreturn]] void refuse_time_major();
[[noreturn]] void refuse_side_input(std::string_view field, std::string_view found);

}  // namespace stoker::daemon
