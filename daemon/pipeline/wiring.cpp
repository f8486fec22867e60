#include "daemon/pipeline/wiring.hpp"

#include "daemon/pipeline/registry.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

FieldRequest read_request(const proto::FieldOps& entry) {
  FieldRequest request{entry.field, entry.field, {}, {}, {}};
  for (const proto::Document& op : entry.ops) {
    OpTraits traits = traits_of(op);
    if (traits.selects_input && &op == entry.ops.data()) {
      request.input = find_op(op)->read(op).text("field");
      continue;
    }
    if (traits.follows_field && !request.leader) request.leader = op["field"].text();
    request.ops.push_back(op);
    request.traits.push_back(std::move(traits));
  }
  return request;
}

std::size_t index_of(std::span<const std::string> names, const std::string& name) {
  return static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
}

}  // namespace

Wiring::Wiring(std::span<const proto::FieldOps> ops, std::span<const std::string> known_inputs) {
  for (const proto::FieldOps& entry : ops) requests_.push_back(read_request(entry));
  for (const FieldRequest& request : requests_) {
    if (!request.leader) continue;
    const std::string& name = *request.leader;
    const auto leader = std::ranges::find(requests_, name, &FieldRequest::name);
    if (leader != requests_.end() && leader->leader) {
      refuse_ops(request.name,
                 proto::concat("follow names \"", name, "\", which follows a field itself: name that one"));
    }
    const bool is_input = index_of(known_inputs, name) < known_inputs.size() && passes_through(name);
    if (leader == requests_.end() && !is_input) {
      refuse_ops(request.name, proto::concat("follow: field must be the name of another field that has ops, ",
                                             "not \"", name, "\""));
    }
    geometry_logs_->try_emplace(name);
  }
}

bool Wiring::decodes_images() const {
  return std::ranges::any_of(
      requests_, [](const FieldRequest& request) { return request.any(&OpTraits::decodes_images); });
}

bool Wiring::passes_through(const std::string& input) const {
  return std::ranges::none_of(requests_, [&](const FieldRequest& request) {
    return request.input == input || request.name == input;
  });
}

std::vector<Wire> Wiring::connect(std::span<const std::string> inputs, std::string_view owner) const {
  std::vector<Wire> wires;
  for (std::size_t index = 0; index < requests_.size(); ++index) {
    const FieldRequest& request = requests_[index];
    const std::size_t input = index_of(inputs, request.input);
    if (input == inputs.size()) {
      const std::vector<std::string_view> names(inputs.begin(), inputs.end());
      throw proto::BadSpec(proto::concat("ops: the ", owner, " has no field \"", request.input, "\"",
                                         names.empty() ? "" : "; name " + proto::alternatives(names)));
    }
    const std::size_t namesake = index_of(inputs, request.name);
    wires.push_back({index, input, namesake < inputs.size() ? namesake : inputs.size() + index});
  }
  // A field that follows another needs that one's geometry log to be complete.
  std::ranges::stable_partition(wires, [&](const Wire& wire) { return !requests_[*wire.request].leader; });
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    if (passes_through(inputs[input])) wires.push_back({std::nullopt, input, input});
  }
  return wires;
}

void refuse_ops(std::string_view field, std::string_view why) {
  throw proto::BadSpec(proto::concat("ops for \"", field, "\": ", why));
}

void refuse_duplicate_field(std::string_view field) {
  throw proto::BadSpec(
      proto::concat("ops: two fields would be named \"", field, "\"; rename one with the op field"));
}

void refuse_time_major() {
  throw proto::BadSpec("time_major finds no sequence among the fields: give one pad_sequence");
}

}  // namespace stoker::daemon
