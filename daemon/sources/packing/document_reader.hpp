#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/helpers/tokenizer.hpp"
#include "daemon/sources/streams/search_limit.hpp"

namespace stoker::daemon {

/// A sample of the stream that `pack` reads, with its tokens.
struct TokenDocument {
  /// Returns the tokens of all its fields, or of one. They lie in the job's batch, so they are known only
  /// once DocumentReader::next() has returned the document.
  [[nodiscard]] std::span<const std::uint32_t> tokens() const {
    return job->batch.ids_of(first_text, job->batch.texts_per_document);
  }
  [[nodiscard]] std::span<const std::uint32_t> tokens_of(std::size_t field) const {
    return job->batch.ids_of(first_text + field);
  }

  std::int64_t id;
  std::uint32_t lane;  ///< This and the next are those of StreamSample.
  std::uint32_t source;
  std::uint64_t round;
  std::string key;
  std::string fault;                      ///< It is empty unless the document is a bad sample.
  std::shared_ptr<Tokenizer::Job> job{};  ///< It is null if the stream has given a bad sample.
  std::size_t first_text = 0;
  /// The stream's cursors just after this document. Only each kCheckpointInterval-th has them.
  std::vector<LaneCursor> checkpoint{};
};

/// Taking a stream's cursors costs too much to do it for each document.
inline constexpr std::size_t kCheckpointInterval = 32;

/// Reads a stream's documents, and has them tokenised ahead of need. How far ahead depends on the timing, so
/// it keeps any error until its turn.
class DocumentReader {
 public:
  /// The stream must outlive the reader. Without a tokenizer, the fields must hold token ids.
  DocumentReader(StreamSource& stream, std::vector<std::size_t> fields, std::shared_ptr<Tokenizer> tokenizer,
                 common::Seconds timeout)
      : stream_(&stream), fields_(std::move(fields)), tokenizer_(std::move(tokenizer)), timeout_(timeout) {}

  void start(const LaneOrdering& ordering, const std::vector<LaneCursor>& cursors);
  /// Returns the next document, or nothing at the stream's end. Throws what the stream does, or BadSpec.
  std::optional<TokenDocument> next();

 private:
  /// Reads the documents for one more job.
  void read_job();
  void add(const StreamSample& sample, const std::shared_ptr<Tokenizer::Job>& job);
  /// Adds a field that has token ids already. Returns false if they do not fit.
  bool add_ids(const common::TensorView& value, TextBatch& batch);

  StreamSource* stream_;
  std::vector<std::size_t> fields_;
  std::shared_ptr<Tokenizer> tokenizer_;
  common::Seconds timeout_;

  std::optional<SearchLimit> limit_;
  std::uint64_t count_ = 0;
  bool ended_ = false;
  std::exception_ptr failure_;
  std::deque<TokenDocument> documents_;
  /// The jobs whose documents have not begun to be given out, and how many documents each has.
  std::deque<std::pair<std::shared_ptr<Tokenizer::Job>, std::size_t>> jobs_;
  std::size_t ready_ = 0;  ///< How many of the documents have their tokens.
  std::vector<std::int64_t> wide_ids_;
};

}  // namespace stoker::daemon
