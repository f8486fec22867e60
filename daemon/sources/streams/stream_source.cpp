#include "daemon/sources/streams/stream_source.hpp"

#include <algorithm>

#include "common/errors.hpp"
#include "daemon/sources/definition.hpp"
#include "daemon/sources/streams/indexed_stream.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

std::uint64_t largest_row_count(const std::vector<LaneCursor>& cursors, std::size_t count_word,
                                std::size_t ended_word) {
  std::uint64_t largest = 0;
  for (const LaneCursor& words : cursors) {
    if (words[ended_word] != proto::kEndedLaneWord) largest = std::max(largest, words[count_word]);
  }
  return largest;
}

std::string StreamSource::describe(std::int64_t id, std::string_view key) const {
  return locate(id).append(key.empty() ? "" : ", ").append(key);
}

void StreamSource::use_staged(std::string_view records) {
  staged_.clear();
  while (!records.empty()) {
    const std::string_view rest = records;
    staged_.emplace_back(take_record(records, values_).id, rest);
  }
  std::ranges::sort(staged_, {}, &decltype(staged_)::value_type::first);
}

std::int64_t StreamSource::choose_replacement(common::Draws& draws, bool prefers_example,
                                              std::int64_t id) const {
  std::vector<std::int64_t> choices;
  if (prefers_example || staged_.size() < 2) {
    for (std::size_t example = 0; example < examples_.size(); ++example) {
      if (examples_[example].may_replace) choices.push_back(static_cast<std::int64_t>(example));
    }
  }
  if (choices.empty()) {
    for (const auto& [other, record] : staged_) {
      if (other != id) choices.push_back(other);
    }
  }
  return choices.empty() ? id : choices[draws.below(choices.size())];
}

std::string_view StreamSource::find_record(std::int64_t id) const {
  if (static_cast<std::uint64_t>(id) < examples_.size())
    return {examples_[id].record.data(), examples_[id].record.size()};
  const auto found = std::ranges::lower_bound(staged_, id, {}, &decltype(staged_)::value_type::first);
  return found != staged_.end() && found->first == id ? found->second : std::string_view();
}

std::string_view StreamSource::name(std::uint64_t id) {
  StreamSample sample{.id = static_cast<std::int64_t>(id)};
  if (std::string_view record = find_record(sample.id); !record.empty())
    sample = take_record(record, values_);
  return name_ = knows(sample.id) ? describe(sample.id, sample.key) : "";
}

void StreamSource::read(std::uint64_t id, std::span<common::TensorView> fields) {
  std::string_view record = find_record(static_cast<std::int64_t>(id));
  if (record.empty())
    throw common::BadSample(proto::concat("the start of ", info_.origin, " has no sample that can be read"));
  const StreamSample sample = take_record(record, values_);
  STOKER_CHECK(sample.fields.size() == fields.size());
  std::ranges::copy(sample.fields, fields.begin());
  annotated_shape_ = sample.annotated_shape;
}

std::unique_ptr<StreamSource> open_as_stream(const proto::Document& options, const StreamSettings& settings,
                                             Reporter& reporter) {
  const SourceDefinition& chosen = definition_of(options);
  if (chosen.open_stream == nullptr)
    return stream_by_index(open_source(options, reporter), settings, reporter);
  return chosen.open_stream(proto::Arguments(options, chosen.schema, "kind"), settings, reporter);
}

}  // namespace stoker::daemon
