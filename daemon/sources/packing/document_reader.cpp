#include "daemon/sources/packing/document_reader.hpp"

#include "common/ring/activity.hpp"
#include "daemon/sources/rows.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

void DocumentReader::start(const LaneOrdering& ordering, const std::vector<LaneCursor>& cursors) {
  *this = DocumentReader(*stream_, fields_, tokenizer_, timeout_);
  stream_->start(ordering, cursors);
  limit_.emplace(*stream_, timeout_, cursors.size());
}

std::optional<TokenDocument> DocumentReader::next() {
  if (ready_ == 0) {
    while (!ended_ && jobs_.size() < (tokenizer_ ? tokenizer_->useful_jobs() : 1)) read_job();
    if (jobs_.empty() && failure_) std::rethrow_exception(failure_);
    if (jobs_.empty()) return std::nullopt;
    if (tokenizer_) tokenizer_->wait(*jobs_.front().first);
    ready_ = jobs_.front().second;
    jobs_.pop_front();
  }
  --ready_;
  TokenDocument document = std::move(documents_.front());
  documents_.pop_front();
  if (!document.job) return document;
  const std::map<std::size_t, std::string>& faults = document.job->batch.faults;
  const auto fault = faults.lower_bound(document.first_text);
  if (fault != faults.end() && fault->first < document.first_text + fields_.size()) {
    const std::string& name = stream_->info().fields[fields_[fault->first - document.first_text]].name;
    document.fault =
        proto::concat(tokenizer_ ? "the tokenizer fails on its \"" : "its \"", name, "\": ", fault->second);
  }
  return document;
}

void DocumentReader::read_job() {
  // A job is large enough to be worth its trip to a helper, and small enough for the first rows to come soon.
  constexpr std::size_t kJobBytes = std::size_t{256} << 10U;
  constexpr std::size_t kJobDocuments = 1024;
  const auto job = std::make_shared<Tokenizer::Job>(Tokenizer::Job{{.texts_per_document = fields_.size()}});
  const std::size_t first = documents_.size();
  const IsInBatch never = [](std::int64_t /*id*/) { return false; };
  try {
    while (!ended_ && documents_.size() - first < kJobDocuments &&
           job->batch.text.size() + std::span(job->batch.ids).size_bytes() < kJobBytes) {
      common::Activity::heartbeat();
      const StreamSample sample = stream_->next(never);
      ended_ = sample.kind == StreamSample::Kind::end;
      if (sample.kind == StreamSample::Kind::good || sample.kind == StreamSample::Kind::bad) add(sample, job);
      if (!ended_) limit_.value().note(sample);
    }
  } catch (const std::exception&) {
    failure_ = std::current_exception();
    ended_ = true;
  }
  if (documents_.size() == first) return;
  jobs_.emplace_back(job, documents_.size() - first);
  if (tokenizer_) tokenizer_->submit(job);
}

void DocumentReader::add(const StreamSample& sample, const std::shared_ptr<Tokenizer::Job>& job) {
  TokenDocument& document =
      documents_.emplace_back(TokenDocument{sample.id, sample.lane, sample.source, stream_->round(),
                                            std::string(sample.key), std::string(sample.fault)});
  if (++count_ % kCheckpointInterval == 0) document.checkpoint = stream_->cursors();
  if (sample.kind == StreamSample::Kind::bad) return;
  TextBatch& batch = job->batch;
  document.job = job;
  document.first_text = tokenizer_ ? batch.sizes.size() : batch.starts.size() - 1;
  for (const std::size_t field : fields_) {
    const common::TensorView& value = sample.fields[field];
    if (tokenizer_) {
      batch.add({reinterpret_cast<const char*>(value.data), value.bytes().size()});
    } else if (!add_ids(value, batch)) {
      batch.faults[batch.starts.size() - 2] = "token ids must be from 0 to 2**32 - 1";
    }
  }
}

bool DocumentReader::add_ids(const common::TensorView& value, TextBatch& batch) {
  wide_ids_.resize(value.shape.elements());
  convert_numbers(value.dtype, value.data, std::span(wide_ids_));
  batch.ids.insert(batch.ids.end(), wide_ids_.begin(), wide_ids_.end());
  batch.starts.push_back(batch.ids.size());
  std::uint64_t bits = 0;
  for (const std::int64_t id : wide_ids_) bits |= static_cast<std::uint64_t>(id);
  return bits <= UINT32_MAX;
}

}  // namespace stoker::daemon
