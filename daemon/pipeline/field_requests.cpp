#include "daemon/pipeline/field_requests.hpp"

#include <map>
#include <nlohmann/json.hpp>
#include <optional>

#include "daemon/pipeline/registry.hpp"
#include "daemon/pipeline/shared_decode.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::Annotation;
using Requests = std::vector<FieldRequest>;

void insert_op(FieldRequest& request, std::size_t position, const proto::Document& op) {
  const OpTraits traits = traits_of(op);
  if (const auto leader = op["field"].text(); traits.follows_field && leader)
    request.leaders.push_back(*leader);
  std::ranges::copy(traits.side_inputs, std::back_inserter(request.side_inputs));
  if (traits.names_fields) {
    std::ranges::copy(names_in(op["inputs"]), std::back_inserter(request.reads));
    const bool makes_own = op["outputs"].is_null();
    std::ranges::copy(makes_own ? std::vector{request.name} : names_in(op["outputs"]),
                      std::back_inserter(request.writes));
  }
  request.ops.insert(request.ops.begin() + static_cast<std::ptrdiff_t>(position), op);
  request.traits.insert(request.traits.begin() + static_cast<std::ptrdiff_t>(position), traits);
}

FieldRequest read_request(const proto::FieldOps& entry) {
  FieldRequest request{entry.field, entry.field};
  for (const proto::Document& op : entry.ops) {
    if (traits_of(op).selects_input && &op == entry.ops.data()) {
      request.input = find_op(op)->read(op).text("field");
    } else {
      insert_op(request, request.ops.size(), op);
    }
  }
  return request;
}

/// Makes a field lose the rows whose boxes are dropped. That comes before any padding.
void follow_rows(FieldRequest& request, const std::string& boxes, bool only_objects) {
  if (request.name == boxes || !request.leader_as(Annotation::labels).empty()) return;
  const auto padding = std::ranges::find_if(request.traits, &OpTraits::pads_sequences);
  const nlohmann::json op{
      {"op", "follow"}, {"field", boxes}, {"kind", "labels"}, {"only_objects", only_objects}};
  insert_op(request, padding - request.traits.begin(), proto::Document(op));
}

/// Returns the fields that the request's boxes have for their labels, or nothing if it does not name any.
std::optional<std::vector<std::string>> named_labels(const FieldRequest& boxes) {
  const auto op = std::ranges::find(boxes.traits, Annotation::boxes, &OpTraits::annotation);
  if (op == boxes.traits.end()) return std::nullopt;
  const proto::Document named = boxes.ops[op - boxes.traits.begin()]["labels"];
  return named.is_null() ? std::nullopt : std::optional(names_in(named));
}

/// Makes each request that reads the field `labels` drop the rows that `boxes` drops, and adds a request if
/// there is none. It leaves alone a copy that some boxes name as their own labels, and a request whose ops
/// already say which boxes it follows. `optional` means that the boxes name no labels, so that `labels` is
/// only the default.
void make_labels_follow(Requests& requests, const std::string& labels, const std::string& boxes,
                        bool optional) {
  if (std::ranges::count(requests, labels, &FieldRequest::name) +
          std::ranges::count(requests, labels, &FieldRequest::input) ==
      0)
    requests.push_back({.name = labels, .input = labels, .optional = optional});
  const auto is_named = [&](const std::string& field) {
    return std::ranges::any_of(requests, [&](const FieldRequest& other) {
      return lists(named_labels(other).value_or(std::vector<std::string>()), field);
    });
  };
  for (FieldRequest& request : requests) {
    const bool is_wanted = request.name == labels ? !optional || !is_named(labels)
                                                  : request.input == labels && !is_named(request.name);
    const bool chooses_itself =
        request.labelled_boxes.empty() && !request.leader_as(Annotation::labels).empty();
    if (!is_wanted || chooses_itself || lists(request.labelled_boxes, boxes)) continue;
    request.labelled_boxes.push_back(boxes);
    follow_rows(request, boxes, false);
  }
}

void make_rows_follow_boxes(Requests& requests) {
  for (std::size_t index = 0; index < requests.size(); ++index) {
    const FieldRequest boxes = requests[index];
    if (boxes.leader_as(Annotation::boxes).empty()) continue;
    const auto named = named_labels(boxes);
    for (const std::string& labels : named.value_or(std::vector<std::string>{"labels"}))
      make_labels_follow(requests, labels, boxes.name, !named);
    for (FieldRequest& request : requests) {
      if (request.leader_as(Annotation::keypoints) == boxes.leader_as(Annotation::boxes))
        follow_rows(request, boxes.name, true);
    }
  }
}

void add_conversions(Requests& requests, const BatchSignature& batch) {
  for (const auto& [name, op] : batch.conversions) {
    auto request = std::ranges::find(requests, name, &FieldRequest::name);
    // If the sample lacks the field, the error comes from the batch ops, which can say what to do.
    if (request == requests.end())
      request = requests.insert(request, {.name = name, .input = name, .optional = true});
    insert_op(*request, request->ops.size(), op);
  }
}

/// Gives one decoder to the requests that read one field, and decode it in the same way.
void share_decodes(Requests& requests) {
  std::map<std::string, std::vector<FieldRequest*>> views;
  for (FieldRequest& request : requests) {
    const std::size_t decoder =
        std::ranges::find_if_not(request.traits, &OpTraits::reads_files) - request.traits.begin();
    if (decoder == request.ops.size() || !request.traits[decoder].decodes_images) continue;
    std::string steps = request.input;
    for (std::size_t i = 0; i <= decoder; ++i)
      steps += find_op(request.ops[i])->schema.with_defaults(request.ops[i]).pack();
    views[steps].push_back(&request);
  }
  for (const auto& [steps, sharers] : views) {
    if (sharers.size() == 1) continue;
    const auto shared = std::make_shared<SharedDecode>();
    for (FieldRequest* request : sharers) request->shared_decode = shared;
  }
}

}  // namespace

std::string FieldRequest::leader_as(Annotation kind) const {
  const auto op = std::ranges::find(traits, kind, &OpTraits::annotation);
  return op == traits.end() ? "" : ops[op - traits.begin()]["field"].text().value_or("");
}

bool FieldRequest::starts_from_other_fields() const {
  return !ops.empty() && traits[0].names_fields && !ops[0]["inputs"].is_null() &&
         !lists(names_in(ops[0]["inputs"]), name);
}

Requests read_requests(std::span<const proto::FieldOps> ops, const BatchSignature& batch) {
  Requests requests;
  for (const proto::FieldOps& entry : ops) requests.push_back(read_request(entry));
  make_rows_follow_boxes(requests);
  add_conversions(requests, batch);
  share_decodes(requests);
  return requests;
}

void refuse_ops(std::string_view field, std::string_view why) {
  throw proto::BadSpec(proto::concat("ops for \"", field, "\": ", why));
}

}  // namespace stoker::daemon
