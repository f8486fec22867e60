#include "client/python/binding/options.hpp"

#include "client/src/api/errors.hpp"
#include "common/python/convert.hpp"
#include "proto/arguments.hpp"
#include "proto/file_names.hpp"
#include "proto/spec.hpp"

namespace stoker::client {

void bind_options(nb::module_& module) {
  module.attr("MAX_CAPACITY") = proto::kMaxCapacity;
  module.attr("MAX_ROWS") = proto::kMaxRows;
  module.attr("MAX_WORKERS") = proto::kMaxWorkers;
  module.attr("UNKNOWN_BATCH_SIZE") = proto::kUnknownBatchSize;
  module.def("source_for_name", [](nb::handle file) {
    return common::to_str(proto::source_for_name(common::to_bytes(file)).value_or(""));
  });
  module.def("check_recovery", [](nb::handle options) {
    with_public_errors([&] {
      proto::Spec spec;
      proto::read_recovery(proto::Arguments(common::to_document(options), "DataLoader"), spec);
    });
  });
}

}  // namespace stoker::client
