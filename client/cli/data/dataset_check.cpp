#include "client/cli/data/dataset_check.hpp"

#include <algorithm>

namespace stoker::cli {
namespace {

using proto::Cause;
using proto::Reason;

constexpr std::size_t kShapesToCompare = 32;
constexpr int kMaxOpeningsWithoutProgress = 3;

bool stacks_unknown_shapes(const std::vector<proto::Field>& fields) {
  return std::ranges::any_of(fields, [](const proto::Field& field) {
    return field.type.kind == proto::FieldKind::tensor && !field.type.fixed();
  });
}

/// Returns the cause's message without the words that name its sample.
std::string error_of(const Cause& cause) {
  const std::string sample = proto::describe_sample(cause.sample.value(), cause.sample_name);
  std::string_view text = cause.message;
  if (text.starts_with(sample + ": ")) {
    text.remove_prefix(sample.size() + 2);
  } else if (text.ends_with(" on " + sample)) {
    text.remove_suffix(sample.size() + 4);
    if (text.ends_with(',')) text.remove_suffix(1);
  }
  return std::string(text);
}

}  // namespace

DatasetCheck::DatasetCheck(client::OpenRequest request, client::Hooks hooks)
    : request_(std::move(request)),
      hooks_(std::move(hooks)),
      queue_(client::with_public_errors([&] { return std::make_unique<CheckQueue>(request_, hooks_); })),
      count_(queue_->opened().count),
      fingerprint_(queue_->opened().fingerprint),
      needs_reference_(request_.spec.batch_size > 1 && stacks_unknown_shapes(queue_->opened().fields)) {}

void DatasetCheck::advance() {
  client::with_public_errors([&] {
    post_tickets();
    for (TicketResult& result : queue_->take()) record_result(std::move(result));
    if (const std::optional<Cause> cause = queue_->cause(); cause && !finished()) reopen(*cause);
    const bool all_seen = next_ == count_ && shapes_seen_.size() == unchecked_.size();
    if (shapes_seen_.size() >= kShapesToCompare || (all_seen && !shapes_seen_.empty())) choose_reference();
  });
}

void DatasetCheck::post_tickets() {
  while (queue_->has_room() && (!to_retry_.empty() || next_ < count_)) {
    std::vector<std::int64_t> ids;
    if (reference_) ids.push_back(*reference_);
    if (to_retry_.empty()) {
      const std::uint64_t rows = needs_reference_ && !reference_ ? 1 : request_.spec.batch_size - ids.size();
      for (const std::uint64_t end = std::min(count_, next_ + rows); next_ < end; ++next_)
        unchecked_.insert(unchecked_.end(), ids.emplace_back(next_));
    } else {
      // A sample is retried alone, so that another sample's fault cannot force a third try.
      ids.push_back(to_retry_.extract(to_retry_.begin()).value());
    }
    queue_->post(std::move(ids));
  }
}

void DatasetCheck::record_result(TicketResult result) {
  openings_without_progress_ = 0;
  for (const Cause& fault : result.faults) {
    if (std::ranges::count(result.ids, fault.sample.value_or(-1)) == 0) throw client::to_error(fault);
    record_fault(fault);
  }
  if (needs_reference_ && result.ids.size() == 1 && result.faults.empty()) {
    // The sample was loaded without the reference, so its shape has not been checked yet.
    if (reference_) return retry(result.ids[0]);
    if (unchecked_.contains(result.ids[0])) shapes_seen_[result.ids[0]] = std::move(result.shapes);
    return;
  }
  auto id = result.ids.begin();
  for (; id != result.ids.end() && (result.faults.empty() || result.faults[0].sample != *id); ++id)
    unchecked_.erase(*id);
  for (; id != result.ids.end(); ++id) retry(*id);
}

void DatasetCheck::choose_reference() {
  std::map<std::string, int> counts;
  for (const auto& [id, shapes] : shapes_seen_) ++counts[shapes];
  reference_ = std::ranges::max_element(shapes_seen_, {}, [&](const auto& seen) {
                 return counts[seen.second];
               })->first;
  unchecked_.erase(*reference_);
  for (const auto& [id, shapes] : std::exchange(shapes_seen_, {})) retry(id);
}

void DatasetCheck::record_fault(const Cause& fault) {
  const std::int64_t id = fault.sample.value();
  // A worker can be killed, or memory can run out, on any sample. Only a second failure counts against it.
  const bool may_be_chance = fault.reason == Reason::worker_died || fault.reason == Reason::out_of_memory;
  if ((may_be_chance && failed_once_.insert(id).second) || !bad_.insert(id).second) return;
  findings_[id] = {id, fault.sample_name, fault.reason, error_of(fault)};
  unchecked_.erase(id);
  to_retry_.erase(id);
  shapes_seen_.erase(id);
  if (reference_ == id) reference_.reset();
}

void DatasetCheck::reopen(const Cause& cause) {
  if (cause.reason == Reason::stopped) throw client::to_error(cause);
  if (cause.sample && static_cast<std::uint64_t>(*cause.sample) < next_ && !bad_.contains(*cause.sample)) {
    record_fault(cause);
  } else if (cause.reason == Reason::timeout || ++openings_without_progress_ > kMaxOpeningsWithoutProgress) {
    throw client::to_error({.reason = cause.reason, .message = cause.message});
  }
  for (const std::int64_t id : queue_->pending()) retry(id);
  if (finished()) return;
  queue_->close();
  // The old ring is freed first, since there may be no room for two.
  queue_.reset();
  queue_ = std::make_unique<CheckQueue>(request_, hooks_);
  if (queue_->opened().count != count_ || queue_->opened().fingerprint != fingerprint_)
    throw Error("the dataset has changed during the check");
}

void DatasetCheck::retry(std::int64_t id) {
  if (unchecked_.contains(id)) to_retry_.insert(id);
}

std::vector<Finding> DatasetCheck::take_findings(bool all) {
  std::vector<Finding> ready;
  while (!findings_.empty() && (all || unchecked_.empty() || findings_.begin()->first < *unchecked_.begin()))
    ready.push_back(std::move(findings_.extract(findings_.begin()).mapped()));
  return ready;
}

void DatasetCheck::close() {
  if (queue_) queue_->close();
}

}  // namespace stoker::cli
