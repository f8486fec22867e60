// The module stoker._client, whose interface _client.pyi describes.

#include "client/python/binding/batches.hpp"
#include "client/python/binding/errors.hpp"
#include "client/python/binding/handover.hpp"
#include "client/python/binding/options.hpp"
#include "client/python/binding/passes.hpp"
#include "client/python/binding/prefetchers.hpp"
#include "client/python/binding/ranks.hpp"
#include "client/python/binding/states.hpp"
#include "common/python/convert.hpp"
#include "proto/version.hpp"

NB_MODULE(_client, module) {
  using namespace stoker::client;
  // Batches that a daemon thread still holds at exit are no leak.
  nb::set_leak_warnings(false);
  register_errors();
  module.attr("__version__") = stoker::common::to_str(stoker::proto::kVersion);
  bind_options(module);
  bind_batches(module);
  bind_states(module);
  nb::class_<PySession> session = bind_session(module);
  bind_prefetchers(module, session);
  bind_passes(module);
  bind_ranks(module);
  bind_handover(module);
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(survive_daemon_threads));
}
