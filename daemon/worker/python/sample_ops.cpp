#include "daemon/worker/python/sample_ops.hpp"

#include <nanobind/stl/optional.h>

#include "common/python/convert.hpp"
#include "daemon/pipeline/columns.hpp"
#include "daemon/pipeline/stacked_field.hpp"
#include "daemon/worker/python/python_ticket.hpp"

namespace stoker::daemon {
namespace {

using proto::OpTraits;

/// Returns the key of a field that the sample does not have. Digits stand for a position in a tuple.
nb::object new_key(const nb::object& given) {
  const nb::str text(given);
  return nb::cast<bool>(text.attr("isdigit")()) ? nb::object(nb::int_(given)) : given;
}

/// Returns the name under which a key is wired. A member of a string enumeration does not print as its text.
nb::str key_name(nb::handle key) {
  return PyUnicode_Check(key.ptr()) ? nb::borrow<nb::str>(key) : nb::str(key);
}

/// Sets one field of the sample at `row`. A tuple is replaced by a new one.
void set_field(const nb::list& samples, std::size_t row, nb::handle key, nb::handle value) {
  const nb::object sample = samples[row];
  if (!nb::isinstance<nb::tuple>(sample)) {
    sample[key] = value;
    return;
  }
  const nb::list values(sample);
  nb::handle{values}[key] = value;
  samples[row] = nb::tuple(nb::handle{values});
}

}  // namespace

SampleOps::SampleOps(const nb::dict& ops, const BatchSignature& batch, const PythonSource& source,
                     bool may_defer, std::optional<std::uint64_t> cache, Reporter& reporter)
    : known_fields_(source.known_fields().begin(), source.known_fields().end()),
      entries_(read_entries(ops)),
      chains_(read_chains(ops)),
      wiring_(chains_, batch, names_of(known_fields_), reporter),
      fields_of_(field_helpers().attr("fields_of")),
      names_fields_(wiring_.any(&OpTraits::names_fields)),
      tracks_latest_(names_fields_ || !wiring_.side_inputs().empty()) {
  // A native source's fields are known, so a wrong name can be refused before the first batch.
  if (!known_fields_.empty()) std::ignore = wiring_.connect(names_of(known_fields_), "source");
  ChainContext context = wiring_.shared_context(source.source().info().origin, cache, reporter);
  for (const FieldRequest& request : std::span(wiring_.requests()).subspan(entries_.size()))
    entries_.push_back({common::to_str(request.name), {}, false, {}});
  for (std::size_t index = 0; index < entries_.size(); ++index) {
    const FieldRequest& request = wiring_.requests()[index];
    context.shared_decode = request.shared_decode;
    const bool is_annotated =
        request.input == source.source().info().annotated_field && !wiring_.is_made_in_python(request);
    context.annotated_by = is_annotated ? &source.source() : nullptr;
    const proto::Field* input = wiring_.is_made_in_python(request) ? nullptr : known_field(request.input);
    columns_.emplace_back(request, input != nullptr ? input->type.path : proto::PathOf::none,
                          to_utf8_string(nb::str(nb::handle{entries_[index].key})), entries_[index].functions,
                          is_ragged(index), may_defer && !is_annotated && !is_needed_by_others(request),
                          wiring_.native_follower_of(request), context);
  }
}

std::optional<bool> SampleOps::is_ragged(std::size_t request) const {
  const std::vector<FieldRequest>& requests = wiring_.requests();
  const proto::Field* input = known_field(requests[request].input);
  std::optional<bool> ragged = input != nullptr && input->type.kind == proto::FieldKind::ragged;
  if (wiring_.is_made_in_python(requests[request])) ragged.reset();
  const auto leader =
      std::ranges::find(requests, requests[request].leader_as(proto::Annotation::mask), &FieldRequest::name);
  for (const OpTraits& op : requests[request].traits) {
    const bool follows_ragged =
        op.annotation == proto::Annotation::mask && leader != requests.end() &&
        std::ranges::count(leader->traits, proto::ShapeEffect::ragged, &OpTraits::shape) > 0;
    ragged = follows_ragged ? is_ragged(leader - requests.begin()) : op.ragged_after(ragged);
  }
  return entries_[request].as_list ? true : ragged;
}

bool SampleOps::is_needed_by_others(const FieldRequest& request) const {
  return request.shared_decode || wiring_.geometry_logs()->contains(request.name) ||
         wiring_.side_inputs().contains(request.name) ||
         std::ranges::any_of(wiring_.requests(), [&](const FieldRequest& other) {
           return &other != &request && lists(other.reads, request.name);
         });
}

std::vector<proto::FieldOps> SampleOps::read_chains(const nb::dict& ops) {
  const nb::object as_list = field_helpers().attr("as_list");
  // An op's option `field` has a key as it prints, which may differ from the name under which it is wired.
  nb::dict names;
  for (const nb::handle key : ops.keys()) names[nb::str(key)] = to_utf8(key_name(key));
  std::vector<proto::FieldOps> chains;
  for (const auto& [key, chain] : ops) {
    proto::FieldOps& field = chains.emplace_back(proto::FieldOps{to_utf8_string(key_name(key)), {}});
    for (const nb::handle op : chain) {
      const nb::object options = op.attr("copy")();
      if (options.attr("pop")("fn", nb::none()).is(as_list)) continue;
      if (const nb::object named = options.attr("get")("field"); names.contains(named))
        options["field"] = nb::object(names[named]);
      field.ops.push_back(common::to_document(options));
    }
  }
  return chains;
}

std::vector<SampleOps::Entry> SampleOps::read_entries(const nb::dict& ops) const {
  const nb::object as_list = field_helpers().attr("as_list");
  const nb::object with_named_fields = field_helpers().attr("with_named_fields");
  std::vector<Entry> entries;
  for (const auto& [key, chain] : ops) {
    Entry& entry = entries.emplace_back(Entry{nb::borrow(key), {}, false, {}});
    for (const nb::handle op : chain) {
      if (entry.as_list) refuse_ops(to_utf8_string(key_name(key)), "put as_list last");
      const nb::object function = op.attr("get")("fn");
      entry.as_list = function.is(as_list);
      if (!entry.as_list && !function.is_none())
        entry.functions.push_back(with_named_fields(function, op, key_name(key), latest_, made_));
    }
  }
  return entries;
}

const proto::Field* SampleOps::known_field(const std::string& name) const {
  const auto found = std::ranges::find(known_fields_, name, &proto::Field::name);
  return found == known_fields_.end() ? nullptr : &*found;
}

std::string SampleOps::name_of(nb::handle key) const {
  // Equal keys need not print alike, as 1 and 1.0 do not.
  const auto same = std::ranges::find_if(entries_, [&](const Entry& entry) { return entry.key.equal(key); });
  if (same != entries_.end()) return wiring_.requests()[same - entries_.begin()].name;
  return to_utf8_string(key_name(key));
}

void SampleOps::read_fields(nb::handle fields) {
  const std::size_t count = nb::len(fields);
  if (count != keys_.size()) wires_.reset();
  keys_.resize(count);
  values_.clear();
  const auto add = [&](nb::handle key, nb::handle value) {
    nb::object& last = keys_[values_.size()];
    if (!last.is_valid() || !(last.is(key) || last.equal(key))) {
      wires_.reset();
      last = nb::borrow(key);
    }
    values_.push_back(nb::borrow(value));
  };
  if (nb::isinstance<nb::dict>(fields)) {
    for (const auto& [key, value] : nb::borrow<nb::dict>(fields)) add(key, value);
  } else {
    for (const nb::handle value : nb::borrow<nb::tuple>(fields)) add(nb::int_(values_.size()), value);
  }
  if (!wires_) connect();
}

void SampleOps::connect() {
  names_.clear();
  for (const nb::object& key : keys_) names_.push_back(name_of(key));
  wires_ = wiring_.connect(names_, "sample");
  for (Entry& entry : entries_) entry.result_key.reset();
  kept_.clear();
  for (const Wire& wire : *wires_) {
    if (wire.position < keys_.size()) kept_.push_back(wire.position);
  }
  std::ranges::sort(kept_);
}

nb::object SampleOps::apply(nb::handle sample, std::uint64_t key) {
  if (entries_.empty()) return nb::borrow(sample);
  const bool is_plain = PyDict_CheckExact(sample.ptr()) || PyTuple_CheckExact(sample.ptr());
  const nb::object fields = is_plain ? nb::borrow(sample) : fields_of_(sample);
  const bool is_tuple = nb::isinstance<nb::tuple>(fields);
  read_fields(fields);
  wiring_.begin_sample();
  for (std::size_t index = 0; tracks_latest_ && index < keys_.size(); ++index)
    latest_[common::to_str(names_[index])] = values_[index];
  made_.clear();

  // The sample's own fields come first, in its order. New fields follow in the order in which they are made.
  nb::dict result;
  for (const std::size_t index : kept_) result[keys_[index]] = values_[index];
  for (const Wire& wire : *wires_) {
    if (wire.request) run_column(wire, key, result);
  }
  values_.clear();
  latest_.clear();
  if (!is_tuple) return result;
  const nb::list keys = result.keys();
  for (Entry& entry : entries_) {
    if (entry.result_key.is_valid()) entry.result_key = keys.attr("index")(entry.result_key);
  }
  for (const auto& [name, value] : made_) output_keys_[name] = keys.attr("index")(output_keys_[name]);
  return nb::tuple(nb::handle{result.values()});
}

void SampleOps::run_column(const Wire& wire, std::uint64_t key, const nb::dict& result) {
  const FieldRequest& request = wiring_.requests()[wire.request.value()];
  Entry& entry = entries_[*wire.request];
  const bool is_made = names_fields_ && wiring_.is_made_in_python(request);
  const nb::object input = wire.input ? values_[*wire.input]
                           : is_made  ? nb::object(made_[common::to_str(request.input)])
                                      : nb::none();
  for (const std::string& field : request.side_inputs) fill_side_input(field);
  std::optional<nb::dict> extras;
  const nb::object value = columns_[*wire.request].apply(input, key, extras);
  if (wire.input || is_made || lists(request.writes, request.name)) {
    const bool is_new = wire.position >= keys_.size();
    entry.result_key = is_new ? new_key(entry.key) : keys_[wire.position];
    if (is_new && !is_made && result.contains(entry.result_key)) refuse_duplicate_field(request.name);
    result[entry.result_key] = value;
    if (tracks_latest_) latest_[common::to_str(request.name)] = value;
  }
  keep_outputs(request, result);
  if (!extras) return;
  for (const auto& [extra, number] : *extras) {
    if (result.contains(extra)) refuse_duplicate_field(common::to_bytes(extra));
    result[extra] = number;
  }
}

void SampleOps::fill_side_input(const std::string& field) {
  const auto side_input = wiring_.side_inputs().find(field);
  if (side_input == wiring_.side_inputs().end()) return;
  const nb::object value = latest_[common::to_str(field)];
  const nb::object numbers = field_helpers().attr("as_numbers")(value);
  if (numbers.is_none()) refuse_side_input(field, to_utf8_string(nb::type_name(value.type())));
  side_input->second.assign(view_of(numbers));
}

void SampleOps::keep_outputs(const FieldRequest& request, const nb::dict& result) {
  for (const std::string& field : request.writes) {
    if (field == request.name) continue;
    const nb::object name = common::to_str(field);
    const std::size_t own = std::ranges::find(names_, field) - names_.begin();
    const nb::object key = own < keys_.size() ? keys_[own] : new_key(name);
    output_keys_[name] = key;
    result[key] = nb::object(made_[name]);
  }
}

void SampleOps::check_sequences(const nb::list& samples, PythonTicket& ticket) const {
  for (std::size_t index = 0; index < columns_.size(); ++index) {
    if (!columns_[index].ends_padded() || !entries_[index].result_key.is_valid()) continue;
    const nb::handle key = entries_[index].result_key;
    const common::TensorView first = view_of(samples[0][key]);
    for (std::uint32_t row = 1; row < samples.size(); ++row) {
      common::TensorView value = view_of(samples[row][key]);
      // The collator finds a common dtype, so only the shapes must agree.
      if (std::ranges::equal(value.shape.dims().subspan(1), first.shape.dims().subspan(1))) continue;
      ticket.mark(row);
      require_same_steps(wiring_.requests()[index].name, value, first, [&] { return ticket.describe(0); });
    }
  }
}

void SampleOps::pad(const nb::list& samples) const {
  for (std::size_t index = 0; index < columns_.size(); ++index) {
    if (!wiring_.requests()[index].any(&OpTraits::pads_to_longest)) continue;
    const Padder& padder = columns_[index].padder();
    const nb::handle key = entries_[index].result_key;
    std::size_t longest = 0;
    for (const nb::handle sample : samples) longest = std::max(longest, nb::len(nb::object(sample[key])));
    for (std::size_t row = 0; row < samples.size(); ++row) {
      const common::TensorView sequence = view_of(samples[row][key]);
      proto::Shape shape = sequence.shape;
      shape[0] = padder.round_up(static_cast<std::int64_t>(longest));
      const nb::object padded = new_array(sequence.dtype, shape);
      padder.pad(sequence.dtype, sequence.bytes(), Buffer(padded).bytes());
      set_field(samples, row, key, padded);
    }
  }
}

nb::dict SampleOps::ragged_fields() const {
  nb::dict ragged;
  for (const proto::Field& field : known_fields_) {
    if (field.type.kind == proto::FieldKind::ragged) ragged[common::to_str(field.name)] = true;
  }
  for (const nb::handle key : output_keys_.values()) ragged[key] = nb::none();
  for (std::size_t index = 0; index < columns_.size(); ++index) {
    const FieldRequest& request = wiring_.requests()[index];
    const bool is_replaced =
        output_keys_.contains(common::to_str(request.name)) && !wiring_.is_made_in_python(request);
    if (entries_[index].result_key.is_valid() && !is_replaced)
      ragged[entries_[index].result_key] = columns_[index].ragged();
  }
  return ragged;
}

nb::set SampleOps::time_major_fields(const nb::dict& fields) const {
  nb::set keys;
  for (const auto& field : fields) {
    const nb::handle key = field.first;
    const std::string name = name_of(key);
    const proto::Field* known = known_field(name);
    bool sequence = known != nullptr && known->type.sequence;
    bool image = false;
    for (std::size_t index = 0; index < entries_.size(); ++index) {
      if (!entries_[index].result_key.is_valid() || !entries_[index].result_key.equal(key)) continue;
      sequence = sequence || wiring_.requests()[index].any(&OpTraits::pads_sequences);
      image = wiring_.requests()[index].any(&OpTraits::treats_as_image);
    }
    const auto rank = nb::cast<std::size_t>(nb::getattr(field.second, "ndim", nb::int_(0)));
    if (is_time_major(name, sequence, image, rank)) keys.add(key);
  }
  if (nb::len(keys) == 0) refuse_time_major();
  return keys;
}

bool SampleOps::may_stack_all() const {
  if (known_fields_.empty() || names_fields_) return false;
  return std::ranges::all_of(wiring_.connect(names_of(known_fields_), "source"), [&](const Wire& wire) {
    if (!wire.request) return known_fields_[wire.input.value()].type.kind == proto::FieldKind::tensor;
    return columns_[*wire.request].ragged() != true &&
           !wiring_.requests()[*wire.request].any(&OpTraits::pads_to_longest);
  });
}

}  // namespace stoker::daemon
