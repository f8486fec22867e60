#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/tensor.hpp"
#include "daemon/reporter.hpp"
#include "proto/document.hpp"
#include "proto/field.hpp"

namespace stoker::daemon {

struct SourceInfo {
  std::uint64_t count = 0;
  std::vector<proto::Field> fields;
  std::vector<std::string> classes;
  /// Tells datasets apart in a saved state. It stays the same when the dataset is moved or copied.
  std::uint64_t fingerprint = 0;
  /// Names the dataset in the cache directory. It stays the same when samples are added or changed.
  std::string origin{};
  bool reads_ahead = false;
  /// Some of it lies on a server, so it gains from hearing of many samples at once, and early.
  bool remote = false;
};

/// Random access to samples. It is opened once, in a queue's template process, and each forked worker
/// then reads through its own copy, on one thread. So it keeps no file offset and leaves no thread
/// running in the template.
class Source {
 public:
  virtual ~Source() = default;

  [[nodiscard]] virtual const SourceInfo& info() const = 0;
  /// What a person would call the sample, such as its file's path, or empty where its id says all.
  /// Never blocks or fails. The view lasts until the next call.
  virtual std::string_view name(std::uint64_t id) = 0;
  /// A hint that this worker will read the sample in a moment. Never blocks or fails.
  virtual void expect(std::uint64_t /*id*/) {}
  /// Has the storage start on a sample that some worker will read. It may block, but never fails.
  /// It is called only if info().reads_ahead.
  virtual void read_ahead(std::uint64_t /*id*/) {}
  /// Follows each run of calls to read_ahead, so that a source can join them into fewer requests.
  virtual void start_reading_ahead() {}
  /// Points `fields`, in the order of info().fields, at the sample's values, which last until the next
  /// read. Throws BadSample, FileChanged or RemoteError.
  virtual void read(std::uint64_t id, std::span<common::TensorView> fields) = 0;
  /// Returns whether the samples that were read since the last call are those of the files as they were
  /// opened. If not, a file was only touched, and they must be read again. Values may point into a mapped
  /// file, so call it once they have been copied, and before they are delivered. It costs a system call for
  /// each file that they came from. Throws FileChanged.
  [[nodiscard]] virtual bool confirm_reads() { return true; }
};

/// Calls `use`, which reads samples and copies their values, until the source confirms them. Where a file has
/// changed, that is thrown in place of whatever its new bytes made `use` throw.
template <class Use>
void read_confirmed(Source& source, const Use& use) {
  for (bool confirmed = false; !confirmed;) {
    try {
      use();
    } catch (const std::exception&) {
      if (source.confirm_reads()) throw;
      continue;
    }
    confirmed = source.confirm_reads();
  }
}

/// Opens the source that `{"kind": ..., ...}` describes. Throws BadSpec.
std::unique_ptr<Source> open_source(const proto::Document& options, Reporter& reporter);

}  // namespace stoker::daemon
