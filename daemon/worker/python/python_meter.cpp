#include "daemon/worker/python/python_meter.hpp"

#include "common/errors.hpp"
#include "common/python/convert.hpp"
#include "daemon/worker/python/arrays.hpp"
#include "daemon/worker/python/sample_ops.hpp"
#include "proto/errors.hpp"

namespace stoker::daemon {
namespace {

class PythonMeter final : public LengthMeter {
 public:
  explicit PythonMeter(nb::handle lengths) : lengths_(lengths) {}

  void start() override {
    const nb::gil_scoped_acquire gil;
    lengths_.attr("start")();
  }

  double measure(std::uint64_t id) override {
    const nb::gil_scoped_acquire gil;
    const nb::object result = lengths_.attr("measure")(id, length_draws_key(id));
    if (nb::isinstance<nb::float_>(result)) return nb::cast<double>(result);
    const std::string message = to_utf8_string(result[0]);
    if (nb::cast<bool>(result[1])) throw common::BadSample(message);
    throw proto::BadSpec(message);
  }

 private:
  nb::handle lengths_;  ///< The job keeps it alive.
};

}  // namespace

std::unique_ptr<LengthMeter> make_python_meter(nb::handle lengths, const std::string& field) {
  const nb::object source_options = lengths.attr("native_source");
  if (source_options.is_none()) return std::make_unique<PythonMeter>(lengths);
  return make_native_meter(nb::cast<PythonSource&>(lengths.attr("source")).source(),
                           common::to_document(source_options),
                           nb::cast<SampleOps&>(lengths.attr("all_ops")).chains(), field);
}

}  // namespace stoker::daemon
