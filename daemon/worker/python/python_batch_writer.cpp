#include "daemon/worker/python/python_batch_writer.hpp"

#include <algorithm>

#include "common/errors.hpp"
#include "common/python/convert.hpp"

namespace stoker::daemon {
namespace {

/// Copies an array into `room`, in row-major order and with the given dtype.
void copy_array(nb::handle array, nb::handle dtype, std::span<std::byte> room) {
  if (room.empty()) return;
  Py_buffer view{};
  if (array.attr("dtype").is(dtype) && PyObject_GetBuffer(array.ptr(), &view, PyBUF_SIMPLE) == 0) {
    const bool fits = view.len == std::ssize(room);
    if (fits) std::copy_n(static_cast<const std::byte*>(view.buf), view.len, room.data());
    PyBuffer_Release(&view);
    STOKER_CHECK(fits);
    return;
  }
  // The array needs a cast or has gaps, and NumPy handles both in one pass.
  PyErr_Clear();
  const nb::object bytes = common::borrow_array(proto::DType::uint8, {std::ssize(room)}, room.data());
  bytes.type()(array.attr("shape"), dtype, bytes)[nb::ellipsis()] = array;
}

}  // namespace

void PythonBatchWriter::begin(const common::Claim& claim, common::Extents& extents) {
  claim_ = claim;
  fingerprints_.clear();
  if (claim.lays_out) return slot_.begin(claim, extents);
  slot_.join(claim, extents);
  // The layout has a part for each array, then the fingerprints, and then the pickle.
  STOKER_CHECK(slot_.parts().size() >= 2);
  const std::size_t arrays = slot_.parts().size() - 2;
  expected_ = {reinterpret_cast<const std::uint64_t*>(slot_.at(slot_.parts()[arrays].offset)), arrays};
}

nb::tuple PythonBatchWriter::add(std::int64_t bytes) {
  STOKER_CHECK(claim_.lays_out);
  if (claim_.is_partial() && slot_.parts().size() != fingerprints_.size() + 1)
    throw common::BadSample("several workers can fill only a batch whose arrays are all stacked");
  slot_.add(0, proto::DType::uint8, {bytes});
  return nb::make_tuple(slot_.parts().size() - 1, part(slot_.parts().size() - 1));
}

nb::object PythonBatchWriter::part(std::size_t index) const {
  const proto::Part& found = slot_.parts().at(index);
  return common::borrow_array(found.dtype, found.shape, slot_.at(found.offset));
}

PythonBatchWriter::Stacked PythonBatchWriter::add_stacked(std::string_view label, std::size_t count,
                                                          std::uint64_t row_bytes, std::uint64_t steps) {
  const auto rows = claim_.is_partial() ? claim_.ticket.rows : static_cast<std::uint32_t>(count);
  STOKER_CHECK(claim_.begin + count <= rows);
  fingerprints_.push_back(common::derive(common::derive(row_bytes, steps), label));
  std::size_t part = fingerprints_.size() - 1;
  if (claim_.lays_out) {
    part = slot_.parts().size();
    slot_.add(0, proto::DType::uint8, {static_cast<std::int64_t>(rows * row_bytes)});
  } else if (part >= expected_.size() || expected_[part] != fingerprints_.back()) {
    throw common::BadSample("its arrays differ from those of the batch's first rows");
  }
  return {static_cast<std::uint32_t>(part), {slot_.parts()[part].offset, rows, row_bytes, steps}};
}

nb::tuple PythonBatchWriter::stack(nb::handle arrays, nb::handle dtype, const nb::tuple& shape,
                                   bool time_major, const std::string& label) {
  auto row_bytes = nb::cast<std::uint64_t>(dtype.attr("itemsize"));
  for (const nb::handle size : shape) row_bytes *= nb::cast<std::uint64_t>(size);
  const std::size_t count = nb::len(arrays);
  const Stacked stacked =
      add_stacked(label, count, row_bytes, time_major ? nb::cast<std::uint64_t>(shape[0]) : 1);
  if (nb::isinstance<nb::list>(arrays)) {
    for (std::uint32_t row = 0; row < count; ++row)
      write_row(stacked, row, [&](std::byte* out) { copy_array(arrays[row], dtype, {out, row_bytes}); });
  } else {
    STOKER_CHECK(!time_major);
    write_row(stacked, 0, [&](std::byte* out) { copy_array(arrays, dtype, {out, count * row_bytes}); });
  }
  return nb::make_tuple(stacked.part, stacked.field.rows);
}

bool PythonBatchWriter::end_arrays() {
  if (!claim_.lays_out) return fingerprints_.size() == expected_.size();
  if (fingerprints_.size() != slot_.parts().size()) return false;
  const auto bytes = std::as_bytes(std::span(fingerprints_));
  std::ranges::copy(bytes, slot_.at(slot_.add(0, proto::DType::uint8, {std::ssize(bytes)})));
  return true;
}

void PythonBatchWriter::finish() {
  if (!claim_.lays_out) return;
  STOKER_CHECK(!claim_.is_partial() || slot_.parts().size() == fingerprints_.size() + 2);
  slot_.finish();
}

}  // namespace stoker::daemon
