#pragma once

#include <array>
#include <deque>

#include "daemon/sources/packing/document_reader.hpp"

namespace stoker::daemon {

/// Holds the documents that `pack` chooses among, and keeps account of those that it has used.
///
/// A rank's documents come from its lanes in an order that depends on the world size. But those of one lane
/// of one source, which form a *sequence*, always come in the same order. So a cursor is the stream's cursor
/// at a checkpoint before the oldest unused document, and then for each sequence a bit for each later
/// document that has been used. On any world size, the pool then gives exactly the tokens that are left. On
/// the same one, it holds the same documents at the same positions.
class DocumentPool {
 public:
  /// Only the documents before this position may be used ahead of the oldest. It must not change.
  static constexpr std::size_t kLookahead = 512;

  struct Entry {
    TokenDocument document;
    std::size_t sequence;
    std::uint64_t number;           ///< It counts the sequence's documents since start().
    bool is_used = false;           ///< Whether all its tokens have been used.
    std::uint64_t used_tokens = 0;  ///< Only the oldest unused document of a sequence may be used in part.
  };

  DocumentPool(const StreamSource& stream, DocumentReader reader)
      : stream_(&stream), reader_(std::move(reader)) {}

  [[nodiscard]] std::uint32_t cursor_words() const;
  /// It reads the first cursor_words() of each cursor.
  void start(const LaneOrdering& ordering, const std::vector<LaneCursor>& cursors);
  [[nodiscard]] std::vector<LaneCursor> cursors() const;

  /// Returns the first document that is not wholly used, or null at the stream's end. This moves the
  /// positions of all entries, and may remove the used ones. Throws BadSpec if the documents are not those of
  /// the cursors.
  Entry* oldest();
  /// Returns the entry at a position, or null beyond the stream's end. It throws as oldest() does.
  Entry* at(std::size_t position);

 private:
  /// What a cursor has for one sequence.
  struct Marks {
    void set(std::uint64_t bit) { used.at(bit / 64) |= std::uint64_t{1} << (bit % 64); }
    [[nodiscard]] bool has(std::uint64_t bit) const {
      return bit < kLookahead && (used.at(bit / 64) >> (bit % 64) & 1U) != 0;
    }
    /// Returns the position after the last bit that is set.
    [[nodiscard]] std::uint64_t end() const;

    std::array<std::uint64_t, kLookahead / 64> used{};
    std::uint64_t id_checksum = 0;  ///< It covers the ids of the documents that `used` marks.
    /// The low 32 bits count the used tokens of the first document that is not marked. The high ones are a
    /// checksum of all its tokens.
    std::uint64_t partial = 0;
  };
  struct Sequence {
    /// The marks that start() was given. `id_checksum` and `partial` are cleared as their documents are read.
    Marks restored{};
    std::uint64_t read = 0;
    std::uint64_t before_checkpoint = 0;
  };

  void apply_restored_marks(Entry& entry);
  [[noreturn]] void refuse_other_documents(const Entry& entry) const;

  const StreamSource* stream_;
  DocumentReader reader_;
  std::vector<LaneCursor> checkpoint_;  ///< The stream's cursors just before the first entry.
  std::vector<Sequence> sequences_;  ///< It has those of the first lane, then those of the next, and so on.
  std::deque<Entry> entries_;
  std::size_t oldest_ = 0;
};

}  // namespace stoker::daemon
