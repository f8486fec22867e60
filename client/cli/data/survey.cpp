#include "client/cli/data/survey.hpp"

#include <algorithm>

namespace stoker::cli {
namespace {

using proto::Cause;
using proto::Reason;

constexpr std::size_t kVoters = 32;
constexpr int kIdleOpenings = 3;

bool stacks_unknown_shapes(const std::vector<proto::Field>& fields) {
  return std::ranges::any_of(fields, [](const proto::Field& field) {
    return field.type.kind == proto::FieldKind::tensor && !field.type.fixed();
  });
}

/// The cause's message, less the words that name its sample.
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

Survey::Survey(client::Request request, client::Hooks hooks)
    : request_(std::move(request)),
      hooks_(std::move(hooks)),
      queue_(client::with_public_errors([&] { return std::make_unique<TrialQueue>(request_, hooks_); })),
      count_(queue_->opened().count),
      fingerprint_(queue_->opened().fingerprint),
      needs_model_(request_.spec.batch_size > 1 && stacks_unknown_shapes(queue_->opened().fields)) {}

void Survey::advance() {
  client::with_public_errors([&] {
    post_tickets();
    for (Trial& trial : queue_->take()) judge(std::move(trial));
    if (const std::optional<Cause> cause = queue_->cause(); cause && !finished()) reopen(*cause);
    const bool all_voted = next_ == count_ && votes_.size() == unchecked_.size();
    if (votes_.size() >= kVoters || (all_voted && !votes_.empty())) elect_model();
  });
}

void Survey::post_tickets() {
  while (queue_->has_room() && (!again_.empty() || next_ < count_)) {
    std::vector<std::int64_t> ids;
    if (model_) ids.push_back(*model_);
    if (again_.empty()) {
      const std::uint64_t rows = needs_model_ && !model_ ? 1 : request_.spec.batch_size - ids.size();
      for (const std::uint64_t end = std::min(count_, next_ + rows); next_ < end; ++next_)
        unchecked_.insert(unchecked_.end(), ids.emplace_back(next_));
    } else {
      // A sample's second try is by itself, so that no other's fault can bring it a third.
      ids.push_back(again_.extract(again_.begin()).value());
    }
    queue_->post(std::move(ids));
  }
}

void Survey::judge(Trial trial) {
  idle_openings_ = 0;
  for (const Cause& fault : trial.faults) {
    if (std::ranges::count(trial.ids, fault.sample.value_or(-1)) == 0) throw client::to_error(fault);
    blame(fault);
  }
  if (needs_model_ && trial.ids.size() == 1 && trial.faults.empty()) {
    // It had no model beside it, so its shape has yet to be judged.
    if (model_) return try_again(trial.ids[0]);
    if (unchecked_.contains(trial.ids[0])) votes_[trial.ids[0]] = std::move(trial.shapes);
    return;
  }
  auto id = trial.ids.begin();
  for (; id != trial.ids.end() && (trial.faults.empty() || trial.faults[0].sample != *id); ++id)
    unchecked_.erase(*id);
  for (; id != trial.ids.end(); ++id) try_again(*id);
}

void Survey::elect_model() {
  std::map<std::string, int> tally;
  for (const auto& [id, shapes] : votes_) ++tally[shapes];
  model_ = std::ranges::max_element(votes_, {}, [&](const auto& vote) { return tally[vote.second]; })->first;
  unchecked_.erase(*model_);
  for (const auto& [id, shapes] : std::exchange(votes_, {})) try_again(id);
}

void Survey::blame(const Cause& fault) {
  const std::int64_t id = fault.sample.value();
  // A worker can be killed, or memory can run out, whatever the sample in hand. Twice is the sample's doing.
  const bool may_be_chance = fault.reason == Reason::worker_died || fault.reason == Reason::out_of_memory;
  if ((may_be_chance && suspects_.insert(id).second) || !bad_.insert(id).second) return;
  findings_[id] = {id, fault.sample_name, fault.reason, error_of(fault)};
  unchecked_.erase(id);
  again_.erase(id);
  votes_.erase(id);
  if (model_ == id) model_.reset();
}

void Survey::reopen(const Cause& cause) {
  if (cause.reason == Reason::stopped) throw client::to_error(cause);
  if (cause.sample && static_cast<std::uint64_t>(*cause.sample) < next_ && !bad_.contains(*cause.sample)) {
    blame(cause);
  } else if (cause.reason == Reason::timeout || ++idle_openings_ > kIdleOpenings) {
    throw client::to_error({.reason = cause.reason, .message = cause.message});
  }
  for (const std::int64_t id : queue_->pending()) try_again(id);
  if (finished()) return;
  queue_->close();
  // Its ring goes first, since there may be no room for two.
  queue_.reset();
  queue_ = std::make_unique<TrialQueue>(request_, hooks_);
  if (queue_->opened().count != count_ || queue_->opened().fingerprint != fingerprint_)
    throw Error("the dataset has changed during the check");
}

void Survey::try_again(std::int64_t id) {
  if (unchecked_.contains(id)) again_.insert(id);
}

std::vector<Finding> Survey::take_findings(bool all) {
  std::vector<Finding> ready;
  while (!findings_.empty() && (all || unchecked_.empty() || findings_.begin()->first < *unchecked_.begin()))
    ready.push_back(std::move(findings_.extract(findings_.begin()).mapped()));
  return ready;
}

void Survey::close() {
  if (queue_) queue_->close();
}

}  // namespace stoker::cli
