#pragma once

// What the files that build sources, ops and specs have in common.

#include <nlohmann/json.hpp>
#include <optional>
#include <stoker/spec.hpp>

#include "proto/document.hpp"

namespace stoker::client {

/// Reads and writes the options of a Source or an Op. Those are stored as MessagePack, which keeps JSON out
/// of the public headers.
struct Encoding {
  template <class Part>
  static Part make(const nlohmann::json& options) {
    Part part;
    part.encoded_ = proto::Document(options).pack();
    return part;
  }

  template <class Part>
  static nlohmann::json options(const Part& part) {
    if (part.encoded_.empty()) return nullptr;
    return proto::Document::unpack(part.encoded_).json();
  }

  template <class Part>
  static nlohmann::json options(const std::vector<Part>& parts) {
    nlohmann::json list = nlohmann::json::array();
    for (const Part& part : parts) list.push_back(options(part));
    return list;
  }
};

inline Op make_op(const char* name, nlohmann::json options) {
  options["op"] = name;
  return Encoding::make<Op>(options);
}

/// These two return null for an option that is left out.
template <class T>
nlohmann::json or_null(const std::optional<T>& value) {
  return value ? nlohmann::json(*value) : nlohmann::json();
}

template <class Container>
nlohmann::json unless_empty(const Container& values) {
  return values.empty() ? nlohmann::json() : nlohmann::json(values);
}

}  // namespace stoker::client
