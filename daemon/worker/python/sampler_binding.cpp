#include "daemon/worker/python/sampler_binding.hpp"

#include <frameobject.h>
#include <nanobind/stl/string.h>
#include <sys/prctl.h>

#include "common/processes.hpp"
#include "common/ring/activity.hpp"

namespace stoker::daemon {
namespace {

namespace nb = nanobind;

/// Pauses the garbage collector, whose finalizers could let the thread that is being read run on. With
/// sys._current_frames(), that can deadlock some releases of Python 3.11.
class PausedCollector {
 public:
  PausedCollector() = default;
  PausedCollector(const PausedCollector&) = delete;
  PausedCollector& operator=(const PausedCollector&) = delete;
  ~PausedCollector() {
    if (was_enabled_) PyGC_Enable();
  }

 private:
  bool was_enabled_ = PyGC_Disable() != 0;
};

struct StackReader {
  [[nodiscard]] nb::list read(nb::handle root) const {
    const PausedCollector paused;
    const auto own = [](auto* object) { return nb::steal(reinterpret_cast<PyObject*>(object)); };
    nb::list codes;
    for (nb::object frame = own(PyThreadState_GetFrame(thread)); frame.is_valid();) {
      auto* const raw = reinterpret_cast<PyFrameObject*>(frame.ptr());
      const nb::object code = own(PyFrame_GetCode(raw));
      if (code.is(root)) return codes;
      codes.append(code);
      frame = own(PyFrame_GetBack(raw));
    }
    return {};
  }

  PyThreadState* thread = PyThreadState_Get();
};

}  // namespace

void bind_sampler(nb::module_& module) {
  nb::class_<StackReader>(module, "StackReader").def(nb::init<>()).def("read", &StackReader::read);
  module.def("show_function", [](const std::string& name) { common::Activity::show_function(name); });
  module.def("name_sampler_thread", [] { ::prctl(PR_SET_NAME, common::kSamplerThreadName); });
}

}  // namespace stoker::daemon
