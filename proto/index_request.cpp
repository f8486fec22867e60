#include "proto/index_request.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "proto/arguments.hpp"
#include "proto/spec.hpp"

namespace stoker::proto {

IndexRequest IndexRequest::unpack(std::string_view bytes) {
  const Arguments given(Document::unpack(bytes), "index");
  return {given["source"], given.path("output"),
          static_cast<std::size_t>(given.integer("workers", 1, kMaxWorkers)),
          given.number("timeout", 0, INFINITY)};
}

std::string IndexRequest::pack() const {
  const nlohmann::json all{
      {"source", source.json()}, {"output", output}, {"workers", workers}, {"timeout", timeout}};
  return Document(all).pack();
}

}  // namespace stoker::proto
