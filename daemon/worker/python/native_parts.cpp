#include "daemon/worker/python/native_parts.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <mutex>

#include "common/python/convert.hpp"
#include "common/ring/activity.hpp"
#include "daemon/codecs/image/image_stores.hpp"
#include "daemon/pipeline/chain.hpp"
#include "daemon/pipeline/filler.hpp"
#include "daemon/sources/files/bus_error_guard.hpp"
#include "proto/errors.hpp"

namespace stoker::daemon {
namespace {

namespace nb = nanobind;
using common::to_str;

/// A Python object's contiguous bytes.
class Buffer {
 public:
  Buffer(nb::handle object, int flags) {
    if (PyObject_GetBuffer(object.ptr(), &view_, flags) != 0) throw nb::python_error();
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(&view_); }

  [[nodiscard]] std::span<std::byte> bytes() const {
    return {static_cast<std::byte*>(view_.buf), static_cast<std::size_t>(view_.len)};
  }

 private:
  Py_buffer view_{};
};

nb::object to_python(const proto::FieldType& type, const common::TensorView& view) {
  const auto copy = [](proto::DType dtype, const proto::Shape& shape, const void* data) {
    return common::borrow_array(dtype, shape, data).attr("copy")();
  };
  if (type.kind == proto::FieldKind::bytes || type.kind == proto::FieldKind::text) {
    nb::object bytes = nb::bytes(view.data, view.bytes().size());
    return type.kind == proto::FieldKind::text ? bytes.attr("decode")("utf-8", "surrogateescape") : bytes;
  }
  if (type.kind == proto::FieldKind::bytes_list) return common::to_bytes_list(view.bytes());
  if (type.kind != proto::FieldKind::sparse) return copy(view.dtype, view.shape, view.data);
  const std::int64_t count = view.shape[1];
  const std::array<std::int32_t, 2> indptr{0, static_cast<std::int32_t>(count)};
  return nb::module_::import_("stoker._shared.batch")
      .attr("Sparse")(copy(proto::DType::int32, {2}, indptr.data()),
                      copy(proto::DType::int32, {count}, view.data),
                      copy(proto::DType::float32, {count}, view.data + count * sizeof(std::int32_t)),
                      nb::make_tuple(1, type.shape[0]));
}

struct PySource {
  [[nodiscard]] std::uint64_t checked(std::int64_t id) const {
    if (static_cast<std::uint64_t>(id) >= source->info().count)
      throw nb::index_error("there is no such sample");
    return static_cast<std::uint64_t>(id);
  }

  [[nodiscard]] nb::dict read(std::int64_t id) const {
    const std::vector<proto::Field>& fields = source->info().fields;
    std::vector<common::TensorView> views(fields.size());
    // Python's faulthandler takes SIGBUS over when a worker starts.
    static std::once_flag guarded;
    std::call_once(guarded, BusErrorGuard::install_handler);
    nb::dict sample;
    // Each sample is confirmed by itself, since the user's code sees it before its batch is complete.
    read_confirmed(*source, [&] {
      source->read(checked(id), views);
      for (std::size_t i = 0; i < fields.size(); ++i) {
        sample[to_str(fields[i].name)] = to_python(fields[i].type, views[i]);
      }
    });
    return sample;
  }

  /// Local storage is left alone: the samples are read at once, and by this worker.
  void read_ahead(const std::vector<std::int64_t>& ids) const {
    if (!source->info().remote) return;
    for (const std::int64_t id : ids) source->read_ahead(checked(id));
    source->start_reading_ahead();
  }

  std::shared_ptr<Source> source;
};

proto::FieldType type_of(const std::optional<std::string>& dtype, const std::vector<std::int64_t>& shape) {
  if (!dtype) return proto::FieldType::of_bytes();
  const auto* found = std::find(proto::kDTypeNames.begin(), proto::kDTypeNames.end(), *dtype);
  if (found == proto::kDTypeNames.end())
    throw proto::BadSpec("the native ops do not take values of dtype " + *dtype);
  return {proto::FieldKind::tensor, static_cast<proto::DType>(found - proto::kDTypeNames.begin()),
          proto::Shape(shape)};
}

struct PyStores {
  std::shared_ptr<ImageStores> stores;
};

struct PyGeometryLogs {
  explicit PyGeometryLogs(const std::vector<std::string>& leaders) {
    for (const std::string& leader : leaders) (*trails)[leader];
  }

  void clear() const {
    for (auto& [leader, trail] : *trails) trail.steps.clear();
  }

  std::shared_ptr<GeometryLogs> trails = std::make_shared<GeometryLogs>();
};

class PyChain {
 public:
  PyChain(nb::handle ops, const std::optional<std::string>& dtype, const std::vector<std::int64_t>& shape,
          const PyStores& images, const PyGeometryLogs& trails, const std::string& field)
      : input_(type_of(dtype, shape)),
        chain_(common::to_document(ops).list().value(), input_, {images.stores, trails.trails, field}) {}

  nb::tuple prepare(nb::handle value, std::uint64_t key, const std::string& field) {
    const common::Activity::Guard activity_guard;
    const std::span<std::byte> bytes = value_.emplace(value, PyBUF_SIMPLE).bytes();
    view_ = {input_.dtype.value(), input_.shape, bytes.data()};
    if (!view_.shape.known()) {
      view_.shape[0] = input_.kind == proto::FieldKind::bytes ? std::ssize(bytes)
                                                              : static_cast<std::int64_t>(nb::len(value));
    }
    STOKER_CHECK(view_.bytes().size() == bytes.size());
    const common::TensorView& result = chain_.prepare(view_, common::Draws(key ^ field_key(field)));
    result_bytes_ = result.shape.bytes(result.dtype);
    return nb::make_tuple(to_str(name(result.dtype)), common::to_tuple(result.shape));
  }

  [[nodiscard]] nb::dict extras() const {
    nb::dict values;
    for (std::size_t i = 0; i < chain_.extras().size(); ++i)
      values[to_str(chain_.extra_names().at(i))] = chain_.extras()[i];
    return values;
  }

  void write(nb::handle out) {
    const common::Activity::Guard activity_guard;
    const Buffer room(out, PyBUF_WRITABLE);
    STOKER_CHECK(value_ && room.bytes().size() == result_bytes_);
    chain_.decode();
    chain_.write(room.bytes().data());
    value_.reset();
  }

 private:
  proto::FieldType input_;
  Chain chain_;
  std::optional<Buffer> value_;
  common::TensorView view_;
  std::uint64_t result_bytes_ = 0;
};

}  // namespace

void bind_native_parts(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Opening>(module, "Opening")
      .def("progress", [](Opening& self, const std::string& text) { self.reporter.progress(text); })
      .def("image_stores",
           [](Opening& self, nb::handle origin, bool decodes) {
             return PyStores{open_image_stores(common::to_bytes(origin), self.cache, decodes, self.reporter)};
           })
      .def("open_source", [](Opening& self, nb::handle options) {
        return PySource{open_source(common::to_document(options), self.reporter)};
      });

  nb::class_<common::Activity>(module, "OpActivity")
      .def("__init__",
           [](common::Activity* self, nb::handle name) {
             new (self) common::Activity(proto::Stage::ops, common::to_bytes(name));
           })
      .def("enter", &common::Activity::enter);

  const nb::class_<PyStores> stores(module, "ImageStores");

  nb::class_<PySource>(module, "Source")
      .def_prop_ro("origin", [](const PySource& self) { return to_str(self.source->info().origin); })
      .def_prop_ro("count", [](const PySource& self) { return self.source->info().count; })
      .def_prop_ro("fingerprint", [](const PySource& self) { return self.source->info().fingerprint; })
      .def_prop_ro("classes",
                   [](const PySource& self) {
                     nb::list names;
                     for (const std::string& each : self.source->info().classes) names.append(to_str(each));
                     return names;
                   })
      .def_prop_ro("fields",
                   [](const PySource& self) {
                     nb::list names;
                     for (const proto::Field& field : self.source->info().fields)
                       names.append(to_str(field.name));
                     return names;
                   })
      .def_prop_ro("ragged_fields",
                   [](const PySource& self) {
                     nb::list names;
                     for (const proto::Field& field : self.source->info().fields) {
                       if (field.type.kind == proto::FieldKind::ragged) names.append(to_str(field.name));
                     }
                     return names;
                   })
      .def("name",
           [](const PySource& self, std::int64_t id) {
             const std::string_view name = self.source->name(self.checked(id));
             return nb::bytes(name.data(), name.size());
           })
      .def("read_ahead", &PySource::read_ahead)
      .def("read", &PySource::read);

  nb::class_<PyGeometryLogs>(module, "Trails")
      .def(nb::init<const std::vector<std::string>&>())
      .def("clear", &PyGeometryLogs::clear);

  nb::class_<PyChain>(module, "Chain")
      .def(nb::init<nb::handle, const std::optional<std::string>&, const std::vector<std::int64_t>&,
                    const PyStores&, const PyGeometryLogs&, const std::string&>(),
           "ops"_a, "dtype"_a.none(), "shape"_a, "stores"_a, "trails"_a, "field"_a)
      .def("extras", &PyChain::extras)
      .def("prepare", &PyChain::prepare)
      .def("write", &PyChain::write);
}

}  // namespace stoker::daemon
