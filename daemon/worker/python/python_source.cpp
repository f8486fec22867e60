#include "daemon/worker/python/python_source.hpp"

#include <array>
#include <mutex>

#include "common/python/convert.hpp"
#include "daemon/sources/files/bus_error_guard.hpp"
#include "daemon/worker/python/arrays.hpp"

namespace stoker::daemon {
namespace {

using proto::DType;
using proto::FieldKind;

/// A Python dataset as a Source. Its only field is the sample, and that field's data is the Python object.
class DatasetSource final : public Source {
 public:
  DatasetSource(nb::object read, std::uint64_t count, std::string origin)
      : read_(std::move(read)),
        info_{count, {{"sample", {FieldKind::object, DType::uint8, {}}}}, {}, 0, std::move(origin)} {}

  [[nodiscard]] const SourceInfo& info() const override { return info_; }
  std::string_view name(std::uint64_t /*id*/) override { return {}; }
  void read(std::uint64_t id, std::span<common::TensorView> fields) override {
    sample_.reset();
    sample_ = read_(static_cast<std::int64_t>(id));
    fields[0].data = reinterpret_cast<const std::byte*>(sample_.ptr());
  }

 private:
  nb::object read_;
  SourceInfo info_;
  nb::object sample_;
};

nb::object copy_to_new_array(DType dtype, const proto::Shape& shape, const void* data) {
  nb::object array = common::make_array(dtype, shape, nb::none());
  const Buffer buffer(array);
  std::copy_n(static_cast<const std::byte*>(data), buffer.bytes().size(), buffer.bytes().data());
  return array;
}

nb::object to_sparse_row(const proto::FieldType& type, const common::TensorView& view) {
  const std::int64_t count = view.shape[1];
  const std::array<std::int32_t, 2> indptr{0, static_cast<std::int32_t>(count)};
  return nb::module_::import_("stoker._shared.batch")
      .attr("Sparse")(copy_to_new_array(DType::int32, {2}, indptr.data()),
                      copy_to_new_array(DType::int32, {count}, view.data),
                      copy_to_new_array(DType::float32, {count}, view.data + count * sizeof(std::int32_t)),
                      nb::make_tuple(1, type.shape[0]));
}

/// Returns a field's value as a Python object that outlives the source's next read.
nb::object to_python(const proto::FieldType& type, const common::TensorView& view) {
  switch (type.kind) {
    case FieldKind::object:
      return nb::borrow(reinterpret_cast<PyObject*>(const_cast<std::byte*>(view.data)));
    case FieldKind::bytes:
      return nb::bytes(view.data, view.bytes().size());
    case FieldKind::text:
      return nb::bytes(view.data, view.bytes().size()).attr("decode")("utf-8", "surrogateescape");
    case FieldKind::bytes_list:
      return common::to_bytes_list(view.bytes());
    case FieldKind::sparse:
      return to_sparse_row(type, view);
    default:
      return copy_to_new_array(view.dtype, view.shape, view.data);
  }
}

}  // namespace

PythonSource::PythonSource(std::unique_ptr<Source> native)
    : source_(std::move(native)), values_(source_->info().fields.size()) {
  for (const proto::Field& field : source_->info().fields) names_.push_back(common::to_str(field.name));
}

PythonSource::PythonSource(nb::object read, std::uint64_t count, std::string origin)
    : source_(std::make_shared<DatasetSource>(std::move(read), count, std::move(origin))), values_(1) {}

std::span<const proto::Field> PythonSource::known_fields() const {
  return std::span(source_->info().fields).first(names_.size());
}

nb::object PythonSource::read(std::int64_t id) {
  const std::vector<proto::Field>& fields = source_->info().fields;
  if (names_.empty()) {
    source_->read(id, values_);
    return to_python(fields[0].type, values_[0]);
  }
  // Python's faulthandler takes SIGBUS over when a worker starts.
  static std::once_flag guarded;
  std::call_once(guarded, BusErrorGuard::install_handler);
  nb::dict sample;
  // Each sample is confirmed by itself, since the user's code sees it before its batch is complete.
  read_confirmed(*source_, [&] {
    source_->read(id, values_);
    for (std::size_t i = 0; i < fields.size(); ++i) sample[names_[i]] = to_python(fields[i].type, values_[i]);
  });
  return sample;
}

}  // namespace stoker::daemon
