#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "daemon/pipeline/length_meter.hpp"
#include "daemon/sources/files/payload.hpp"

namespace stoker::daemon {

/// The result of measuring some samples.
struct ScannedLengths {
  std::vector<double> lengths;
  /// These are the ids of the bad samples, if those are skipped. Their entries in `lengths` mean nothing.
  std::vector<std::uint64_t> bad_ids;
  /// It lists the samples' own files that were read, in the form that files_are_unchanged takes.
  std::string files;

  void write(PayloadWriter& writer) const;
};

/// A view of what ScannedLengths::write has written.
struct StoredLengths {
  static StoredLengths read(PayloadReader& reader);

  std::span<const double> lengths;
  std::span<const std::uint64_t> bad_ids;
  std::string_view files;
};

/// Measures samples for a template, in short-lived processes. So the user's code leaves no state in the
/// template, and a crash can be blamed on its sample.
struct LengthScan {
  LengthMeter& meter;
  Source* source;  ///< It is null for a Python dataset.
  const proto::BatchBy& limits;
  Reporter& reporter;
  /// With 0, the template does the work itself, which it must if it cannot fork.
  std::uint32_t processes;
  /// Calls its argument, which forks, with whatever must be done around that and in the child.
  std::function<int(const std::function<int()>&)> around_fork;

  /// Measures `count` samples, whose ids `id_at` gives in rising order. Throws BadSpec for a length that the
  /// limits do not allow, and for a bad sample unless those are skipped.
  [[nodiscard]] ScannedLengths run(std::uint64_t count,
                                   const std::function<std::uint64_t(std::uint64_t)>& id_at) const;
  /// Throws BadSpec, which names the sample, unless a batch can hold a sample of this length.
  void check(std::uint64_t id, double length) const;
};

/// Returns whether each file that a scan has listed is still as it was then, without opening any.
bool files_are_unchanged(std::string_view files, Reporter& reporter);

}  // namespace stoker::daemon
