#include "daemon/sources/packing/document_pool.hpp"

#include <bit>
#include <cstring>

#include "common/errors.hpp"
#include "daemon/cache/bytes.hpp"
#include "daemon/cache/hash.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

std::uint64_t checksum_of_id(const TokenDocument& document) { return common::derive(0, document.id); }

std::uint64_t describe_partial_use(const TokenDocument& document, std::uint64_t used_tokens) {
  return hash(bytes_of_all(document.tokens())) << 32U | used_tokens;
}

}  // namespace

std::uint64_t DocumentPool::Marks::end() const {
  for (std::size_t word = used.size(); word-- > 0;) {
    if (used.at(word) != 0) return 64 * word + std::bit_width(used.at(word));
  }
  return 0;
}

std::uint32_t DocumentPool::cursor_words() const {
  return stream_->info().stream.value().cursor_words +
         stream_->sources() * sizeof(Marks) / sizeof(std::uint64_t);
}

void DocumentPool::start(const LaneOrdering& ordering, const std::vector<LaneCursor>& cursors) {
  checkpoint_.clear();
  sequences_.clear();
  entries_.clear();
  oldest_ = 0;
  for (const LaneCursor& words : cursors) {
    auto word = words.begin() + stream_->info().stream.value().cursor_words;
    checkpoint_.emplace_back(words.begin(), word);
    // The marks of a lane that has ended are filled with the word that says so.
    const bool has_ended = std::ranges::count(words, proto::kEndedLaneWord) == std::ssize(words);
    for (std::uint32_t source = 0; source < stream_->sources(); ++source) {
      Marks marks;
      for (std::uint64_t& bits : marks.used) bits = *word++;
      marks.id_checksum = *word++;
      marks.partial = *word++;
      sequences_.push_back({has_ended ? Marks() : marks});
    }
  }
  reader_.start(ordering, checkpoint_);
}

std::vector<LaneCursor> DocumentPool::cursors() const {
  std::vector<Marks> all(sequences_.size());
  for (std::size_t index = 0; index < all.size(); ++index) {
    const auto& [restored, read, before_checkpoint] = sequences_[index];
    all[index] = {{}, restored.id_checksum, restored.partial};
    for (std::uint64_t number = read, end = restored.end(); number < end; ++number) {
      if (restored.has(number)) all[index].set(number - before_checkpoint);
    }
  }
  for (const Entry& entry : entries_) {
    Marks& marks = all[entry.sequence];
    if (entry.is_used) {
      marks.set(entry.number - sequences_[entry.sequence].before_checkpoint);
      marks.id_checksum ^= checksum_of_id(entry.document);
    } else if (entry.used_tokens > 0) {
      marks.partial = describe_partial_use(entry.document, entry.used_tokens);
    }
  }
  std::vector<LaneCursor> cursors = checkpoint_;
  for (std::size_t index = 0; index < all.size(); ++index) {
    LaneCursor& words = cursors[index / stream_->sources()];
    words.insert(words.end(), all[index].used.begin(), all[index].used.end());
    words.insert(words.end(), {all[index].id_checksum, all[index].partial});
  }
  return cursors;
}

DocumentPool::Entry* DocumentPool::oldest() {
  for (;;) {
    Entry* entry = at(oldest_);
    if (entry == nullptr || !entry->is_used) return entry;
    if (++oldest_ < kCheckpointInterval) continue;
    checkpoint_ = std::move(entry->document.checkpoint);
    STOKER_CHECK(!checkpoint_.empty());
    for (; oldest_ > 0; --oldest_, entries_.pop_front())
      ++sequences_[entries_.front().sequence].before_checkpoint;
  }
}

DocumentPool::Entry* DocumentPool::at(std::size_t position) {
  while (entries_.size() <= position) {
    std::optional<TokenDocument> document = reader_.next();
    if (!document) return nullptr;
    const std::size_t sequence = std::size_t{document->lane} * stream_->sources() + document->source;
    apply_restored_marks(
        entries_.emplace_back(Entry{*std::move(document), sequence, sequences_.at(sequence).read++}));
  }
  return &entries_[position];
}

void DocumentPool::apply_restored_marks(Entry& entry) {
  Marks& restored = sequences_[entry.sequence].restored;
  if (restored.has(entry.number)) {
    entry.is_used = true;
    restored.id_checksum ^= checksum_of_id(entry.document);
    if (entry.number + 1 == restored.end() && restored.id_checksum != 0) refuse_other_documents(entry);
  } else if (restored.partial != 0) {
    entry.used_tokens = restored.partial & UINT32_MAX;
    if (!entry.document.fault.empty() || entry.used_tokens > entry.document.tokens().size() ||
        describe_partial_use(entry.document, entry.used_tokens) != std::exchange(restored.partial, 0))
      refuse_other_documents(entry);
  }
}

void DocumentPool::refuse_other_documents(const Entry& entry) const {
  throw proto::BadSpec(proto::concat(
      "pack finds other documents or tokens near ", stream_->describe(entry.document.id, entry.document.key),
      " than when the state was saved, so it cannot go on without losing or repeating some. Has the data, a "
      "filter or the tokenizer changed?"));
}

}  // namespace stoker::daemon
