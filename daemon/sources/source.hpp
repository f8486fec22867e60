#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/tensor.hpp"
#include "daemon/reporter.hpp"
#include "proto/document.hpp"
#include "proto/field.hpp"
#include "proto/lanes.hpp"
#include "proto/row_blocks.hpp"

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
  /// Whether some of the data are on a server. Such a source gains from early read_ahead() calls for many
  /// samples at once.
  bool remote = false;
  /// Names the field whose images must have the size Source::annotated_shape(). It is empty in most sources.
  std::string annotated_field{};
  /// It is set if the source is a StreamSource, whose count is 0.
  std::optional<proto::StreamShape> stream{};
  proto::RowBlocks blocks{};  ///< It is empty if any sample costs as little to read as any other.
};

/// Gives random access to samples. A StreamSource gives it only to those of one batch. A source is opened
/// once, in a queue's template process. Each forked worker then reads through its own copy, on one thread. So
/// a source must not rely on a file offset, or leave a thread running in the template.
class Source {
 public:
  virtual ~Source() = default;

  [[nodiscard]] virtual const SourceInfo& info() const = 0;
  /// Returns the sample's name for messages, such as its file's path. It is empty if the id says all there
  /// is. It never blocks or fails. The view stays valid until the next call.
  virtual std::string_view name(std::uint64_t id) = 0;
  /// Returns what Loader.names calls the sample. That is its name, unless the format gives it a key.
  virtual std::string_view key(std::uint64_t id) { return name(id); }
  /// Returns the value that the field "label" has for a class, or nothing if there is no such class. By
  /// default it is the name's position in info().classes.
  [[nodiscard]] virtual std::optional<std::int64_t> label_of(const std::string& class_name) const;
  /// Hints that this worker will read the sample in a moment. It never blocks or fails.
  virtual void expect(std::uint64_t /*id*/) {}
  /// Asks the storage to start reading a sample that some worker will need. It may block, but never fails. It
  /// is called only if info().reads_ahead is set.
  virtual void read_ahead(std::uint64_t /*id*/) {}
  /// Is called after each series of read_ahead() calls, so that a source can join them into fewer requests.
  virtual void start_reading_ahead() {}
  /// Points `fields` at the sample's values, in the order of info().fields. The values stay valid until the
  /// next read(). Throws BadSample, FileChanged or RemoteError.
  virtual void read(std::uint64_t id, std::span<common::TensorView> fields) = 0;
  /// Works like read(), but only the fields that are marked in `wanted` need to be set. A source overrides it
  /// if that spares it work, such as reading an image's file.
  virtual void read_fields(std::uint64_t id, const std::vector<bool>& /*wanted*/,
                           std::span<common::TensorView> fields) {
    read(id, fields);
  }
  /// Returns the height and width that the annotations of the sample that was last read assume for its image,
  /// if they say so.
  [[nodiscard]] virtual std::optional<proto::Shape> annotated_shape() const { return std::nullopt; }
  /// Announces that the template is about to read the samples in the order of their ids.
  virtual void begin_scan(Reporter& /*reporter*/) {}
  /// Must be called after the template has read samples. It closes what the workers must not share.
  virtual void end_scan() {}
  /// Returns whether the samples that were read since the last call can be trusted to match the files as they
  /// were opened. If not, a file was only touched, and the samples must be read again. Values may point into
  /// a mapped file, so call this after they have been copied and before they are delivered. It costs a system
  /// call for each file that they came from. Throws FileChanged.
  [[nodiscard]] virtual bool confirm_reads() { return true; }
};

/// Calls `use`, which reads samples and copies their values, again and again until the source confirms them.
/// If a file has changed, FileChanged replaces any exception that its new bytes caused in `use`.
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

/// Returns the position of the field of that name. If there is none, it throws BadSpec, whose message starts
/// with `subject` and lists the fields.
std::size_t find_field(const SourceInfo& info, std::string_view name, std::string_view subject);

/// Warns if a source will be very slow because `reader` takes its samples in any order, whatever their
/// blocks.
void warn_of_random_reads(const SourceInfo& info, std::string_view reader, Reporter& reporter);

/// Opens the source that `{"kind": ..., ...}` describes. Throws BadSpec.
std::unique_ptr<Source> open_source(const proto::Document& options, Reporter& reporter);

}  // namespace stoker::daemon
