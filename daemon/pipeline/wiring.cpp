#include "daemon/pipeline/wiring.hpp"

#include <numeric>

#include "daemon/codecs/media_stores.hpp"
#include "daemon/pipeline/registry.hpp"
#include "daemon/pipeline/shared_decode.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

std::size_t index_of(std::span<const std::string> names, const std::string& name) {
  return static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
}

/// Returns whether a Python op of the request makes a field without reading it.
bool creates_field(const FieldRequest& request, const std::string& field) {
  return field != request.name && lists(request.writes, field) && !lists(request.reads, field);
}

bool must_wait_for(const FieldRequest& request, const FieldRequest& other) {
  if (&request == &other) return false;
  const auto is_made_by_other = [&](const std::string& field) {
    return field == other.name || creates_field(other, field);
  };
  return lists(request.leaders, other.name) || creates_field(other, request.input) ||
         std::ranges::any_of(request.reads, is_made_by_other) ||
         std::ranges::any_of(request.side_inputs, is_made_by_other);
}

[[noreturn]] void refuse_missing_input(const std::string& field, std::span<const std::string> inputs,
                                       std::string_view owner) {
  const std::vector<std::string_view> names(inputs.begin(), inputs.end());
  throw proto::BadSpec(proto::concat("ops: the ", owner, " has no field \"", field, "\"",
                                     names.empty() ? "" : "; name " + proto::alternatives(names)));
}

[[noreturn]] void refuse_shared_labels(const FieldRequest& labels) {
  throw proto::BadSpec(proto::concat(
      "ops: \"", labels.name, "\" cannot be the labels of both \"", labels.labelled_boxes[0], "\" and \"",
      labels.labelled_boxes[1],
      "\", since each drops boxes of its own. Copy it with the op field, and name one ",
      "copy in each follow's option labels. For boxes that have no labels, give that option an empty list"));
}

}  // namespace

Wiring::Wiring(std::span<const proto::FieldOps> ops, const BatchSignature& batch,
               std::span<const std::string> known_inputs, Reporter& reporter)
    : requests_(read_requests(ops, batch)) {
  for (const FieldRequest& request : requests_) {
    if (request.shared_decode) shared_decodes_.push_back(request.shared_decode.get());
    for (const std::string& field : request.side_inputs) {
      if (field != request.name) side_inputs_->try_emplace(field);
    }
    for (const std::string& leader : request.leaders) {
      check_leader(request, leader, known_inputs);
      geometry_logs_->try_emplace(leader);
    }
  }
  order_requests();
  warn_of_unmoved_coordinates(known_inputs, reporter);
}

void Wiring::warn_of_unmoved_coordinates(std::span<const std::string> inputs, Reporter& reporter) const {
  const auto moved = std::ranges::find_if(requests_, [](const FieldRequest& request) {
    return request.input == "image" && request.any(&proto::OpTraits::geometry);
  });
  if (moved == requests_.end()) return;
  for (const std::string kind : {"boxes", "keypoints"}) {
    if (!lists(inputs, kind) || !passes_through(kind)) continue;
    reporter.warn(proto::concat("the ops for \"", moved->name, "\" move the image, but \"", kind,
                                "\" stays as it is. Give that field the op follow with the kind \"", kind,
                                "\", or an empty list of ops if it should not move"));
  }
}

void Wiring::check_leader(const FieldRequest& request, const std::string& name,
                          std::span<const std::string> known_inputs) const {
  const auto leader = std::ranges::find(requests_, name, &FieldRequest::name);
  if (name == request.leader_as(proto::Annotation::labels)) {
    if (leader != requests_.end() && !leader->leader_as(proto::Annotation::boxes).empty()) return;
    refuse_ops(
        request.name,
        proto::concat(
            "follow: labels must follow a field whose ops follow an image with the kind \"boxes\", not \"",
            name, "\""));
  }
  if (leader != requests_.end() && !leader->leaders.empty()) {
    refuse_ops(request.name,
               proto::concat("follow names \"", name, "\", which follows a field itself: name that one"));
  }
  if (leader == requests_.end() && !(lists(known_inputs, name) && passes_through(name))) {
    refuse_ops(request.name, proto::concat("follow: field must be the name of another field that has ops, ",
                                           "not \"", name, "\""));
  }
}

// Each round takes all the requests that wait for none of those that are left.
void Wiring::order_requests() {
  std::vector<std::size_t> left(requests_.size());
  std::iota(left.begin(), left.end(), 0);
  while (!left.empty()) {
    std::vector<std::size_t> waiting;
    for (const std::size_t index : left) {
      const auto is_awaited = [&](std::size_t other) {
        return must_wait_for(requests_[index], requests_[other]);
      };
      (std::ranges::any_of(left, is_awaited) ? waiting : order_).push_back(index);
    }
    if (waiting.size() == left.size()) refuse_cycle(waiting);
    left = std::move(waiting);
  }
}

void Wiring::refuse_cycle(std::span<const std::size_t> waiting) const {
  const auto awaited_by = [&](std::size_t index) {
    return *std::ranges::find_if(
        waiting, [&](std::size_t other) { return must_wait_for(requests_[index], requests_[other]); });
  };
  // A request may wait for the cycle without being part of it. Following as many dependencies as there are
  // requests always ends inside the cycle.
  std::size_t index = waiting[0];
  for (std::size_t step = 0; step < waiting.size(); ++step) index = awaited_by(index);
  refuse_ops(
      requests_[index].name,
      proto::concat("they need \"", requests_[awaited_by(index)].name,
                    "\", whose own ops need their result. The inputs of a Python op have been through all "
                    "of their own ops, and labels follow their boxes. To run ops on an output afterwards, "
                    "give it a new name"));
}

bool Wiring::any(bool proto::OpTraits::*trait) const {
  return std::ranges::any_of(requests_, [trait](const FieldRequest& request) { return request.any(trait); });
}

std::uint64_t Wiring::fingerprint(std::uint64_t source) const {
  // The order of the fields differs between the clients, so they are taken by name.
  std::map<std::string_view, const FieldRequest*> by_name;
  for (const FieldRequest& request : requests_) by_name[request.name] = &request;
  for (const auto& [name, request] : by_name) {
    for (const proto::Document& op : request->ops) source = with_fingerprint_of(op, source);
  }
  return source;
}

ChainContext Wiring::shared_context(const std::string& origin, std::optional<std::uint64_t> cache,
                                    Reporter& reporter) const {
  ChainContext context{
      .stores = open_media_stores(origin, cache, any(&proto::OpTraits::decodes_images), reporter),
      .geometry_logs = geometry_logs_,
      .side_inputs = side_inputs_};
  if (any(&proto::OpTraits::decodes_video)) context.stores->video_indexes = open_video_indexes(origin);
  return context;
}

void Wiring::begin_sample() const {
  for (auto& [leader, log] : *geometry_logs_) {
    log.steps.clear();
    log.result.reset();
  }
  for (SharedDecode* shared : shared_decodes_) shared->begin_sample();
}

bool Wiring::passes_through(const std::string& input) const {
  return std::ranges::none_of(requests_, [&](const FieldRequest& request) {
    return request.input == input || request.name == input ||
           (lists(request.reads, input) && !lists(request.writes, input));
  });
}

bool Wiring::is_made_in_python(const FieldRequest& request) const {
  return std::ranges::any_of(requests_,
                             [&](const FieldRequest& other) { return creates_field(other, request.input); });
}

std::string Wiring::native_follower_of(const FieldRequest& leader) const {
  const auto follower = std::ranges::find_if(requests_, [&](const FieldRequest& request) {
    return lists(request.leaders, leader.name) &&
           request.leader_as(proto::Annotation::labels) != leader.name &&
           !request.any(&proto::OpTraits::runs_in_python) && !is_made_in_python(request);
  });
  return follower == requests_.end() ? "" : follower->name;
}

void Wiring::check_reads(const FieldRequest& request, std::span<const std::string> inputs,
                         std::string_view owner) const {
  std::vector<std::string> fields = request.reads;
  std::ranges::copy(request.side_inputs, std::back_inserter(fields));
  for (const std::string& field : fields) {
    const auto makes_it = [&](const FieldRequest& other) {
      return (other.name == field && !other.optional) || creates_field(other, field);
    };
    if (!lists(inputs, field) && std::ranges::none_of(requests_, makes_it))
      refuse_missing_input(field, inputs, owner);
  }
}

std::vector<Wire> Wiring::connect(std::span<const std::string> inputs, std::string_view owner) const {
  std::vector<Wire> wires;
  for (const std::size_t index : order_) {
    const FieldRequest& request = requests_[index];
    check_reads(request, inputs, owner);
    std::optional<std::size_t> input;
    if (!is_made_in_python(request)) {
      if (lists(inputs, request.input)) input = index_of(inputs, request.input);
      if (!input && request.optional) continue;
      if (!input && !request.starts_from_other_fields()) refuse_missing_input(request.input, inputs, owner);
    }
    if (request.labelled_boxes.size() > 1) refuse_shared_labels(request);
    const std::size_t same_name = index_of(inputs, request.name);
    wires.push_back({index, input, same_name < inputs.size() ? same_name : inputs.size() + index});
  }
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    if (passes_through(inputs[input])) wires.push_back({std::nullopt, input, input});
  }
  return wires;
}

void refuse_duplicate_field(std::string_view field) {
  throw proto::BadSpec(
      proto::concat("ops: two fields would be named \"", field, "\"; rename one with the op field"));
}

void refuse_side_input(std::string_view field, std::string_view found) {
  throw proto::BadSpec(proto::concat("ops: the field \"", field,
                                     "\" must have numbers for the op that names it, not ", found));
}

void refuse_time_major() {
  throw proto::BadSpec("time_major finds no sequence among the fields: give one pad_sequence");
}

}  // namespace stoker::daemon
