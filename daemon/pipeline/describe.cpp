#include "daemon/pipeline/describe.hpp"

#include <iostream>
#include <iterator>
#include <nlohmann/json.hpp>

#include "daemon/pipeline/registry.hpp"
#include "daemon/sources/definition.hpp"
#include "proto/errors.hpp"

namespace stoker::daemon {

int print_definitions() {
  nlohmann::json all;
  for (const OpDefinition& op : op_definitions()) {
    nlohmann::json& entry = all["ops"].emplace_back(to_document(op.schema).json());
    entry["traits"] = to_document(op.traits).json();
  }
  for (const SourceDefinition& source : source_definitions())
    all["sources"].push_back(to_document(source.schema).json());
  return std::cout << all.dump(2) << std::endl ? 0 : 1;
}

int report_traits() {
  try {
    const auto ops = proto::Document::unpack(std::string(std::istreambuf_iterator(std::cin), {})).list();
    if (!ops) throw proto::BadMessage("its input is not a list of ops");
    nlohmann::json traits = nlohmann::json::array();
    for (const proto::Document& op : *ops) traits.push_back(to_document(traits_of(op)).json());
    return std::cout << proto::Document(std::move(traits)).pack() << std::flush ? 0 : 1;
  } catch (const proto::BadMessage& error) {
    std::cerr << "stokerd " << proto::kTraitsFlag << ": " << error.what() << '\n';
    return 1;
  }
}

}  // namespace stoker::daemon
