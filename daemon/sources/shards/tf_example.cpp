#include "daemon/sources/shards/tf_example.hpp"

#include <protozero/pbf_reader.hpp>

#include "common/errors.hpp"

namespace stoker::daemon {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

[[noreturn]] void fail_to_parse() {
  throw common::BadSample("the record is not a tf.train.Example or a SequenceExample");
}

std::string_view take_bytes(pbf_reader& message) {
  if (message.wire_type() != pbf_wire_type::length_delimited) fail_to_parse();
  const protozero::data_view view = message.get_view();
  return {view.data(), view.size()};
}

/// Calls `visit` for each field numbered 1 to `last`. `visit` must consume the field's value.
template <class Visit>
void each_field(std::string_view bytes, std::uint32_t last, const Visit& visit) try {
  for (pbf_reader message(bytes.data(), bytes.size()); message.next();) {
    if (message.tag() <= last) {
      visit(message);
    } else {
      message.skip();
    }
  }
} catch (const protozero::exception&) {
  fail_to_parse();
}

}  // namespace

void list_features(std::string_view record, std::vector<EncodedFeature>& features) {
  features.clear();
  each_field(record, 2, [&](pbf_reader& top) {
    const bool is_list = top.tag() == 2;
    each_field(take_bytes(top), 1, [&](pbf_reader& map) {
      EncodedFeature& feature = features.emplace_back(EncodedFeature{{}, {}, is_list});
      each_field(take_bytes(map), 2, [&](pbf_reader& entry) {
        std::string_view& member = entry.tag() == 1 ? feature.name : feature.encoded;
        member = take_bytes(entry);
      });
    });
  });
}

void FeatureValues::decode(const EncodedFeature& feature) {
  steps.clear();
  strings.clear();
  floats.clear();
  integers.clear();
  if (!feature.is_list) return add_step(feature.encoded);
  each_field(feature.encoded, 1, [&](pbf_reader& list) { add_step(take_bytes(list)); });
}

void FeatureValues::add_step(std::string_view feature) {
  const std::size_t strings_before = strings.size();
  const std::size_t floats_before = floats.size();
  const std::size_t integers_before = integers.size();
  const std::size_t before = count();
  FeatureKind kind = FeatureKind::none;
  each_field(feature, 3, [&](pbf_reader& choice) {
    // The three lists are alternatives, so one of another kind replaces what came before it.
    if (const auto chosen = static_cast<FeatureKind>(choice.tag()); chosen != kind) {
      kind = chosen;
      strings.resize(strings_before);
      floats.resize(floats_before);
      integers.resize(integers_before);
    }
    add_values(kind, take_bytes(choice));
  });
  steps.push_back({kind, count() - before});
}

void FeatureValues::add_values(FeatureKind kind, std::string_view list) {
  each_field(list, 1, [&](pbf_reader& value) {
    // Numbers may come singly or packed.
    if (kind == FeatureKind::floats && value.wire_type() == pbf_wire_type::fixed32)
      return floats.push_back(value.get_float());
    if (kind == FeatureKind::integers && value.wire_type() == pbf_wire_type::varint)
      return integers.push_back(value.get_int64());
    const std::string_view bytes = take_bytes(value);
    if (kind == FeatureKind::bytes) {
      strings.push_back(bytes);
    } else if (kind == FeatureKind::floats) {
      if (bytes.size() % sizeof(float) != 0) fail_to_parse();
      const std::size_t before = floats.size();
      floats.resize(before + bytes.size() / sizeof(float));
      bytes.copy(reinterpret_cast<char*>(floats.data() + before), bytes.size());
    } else {
      for (const char *at = bytes.data(), *end = at + bytes.size(); at != end;)
        integers.push_back(static_cast<std::int64_t>(protozero::decode_varint(&at, end)));
    }
  });
}

}  // namespace stoker::daemon
