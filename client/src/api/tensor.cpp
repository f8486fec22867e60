#include <stoker/errors.hpp>
#include <stoker/tensor.hpp>

#include "client/src/api/dlpack.hpp"
#include "proto/text.hpp"

namespace stoker {
namespace {

static_assert(static_cast<int>(DType::boolean) == static_cast<int>(proto::DType::boolean));

proto::DType to_proto(DType dtype) { return static_cast<proto::DType>(dtype); }

/// A DLPack tensor, with all that it points to.
struct Export {
  Tensor tensor;
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides;
  DLManagedTensor managed{};  // NOLINT(bugprone-invalid-enum-default-initialization): to_dlpack fills it in.
};

}  // namespace

std::string_view name(DType dtype) { return proto::name(to_proto(dtype)); }

std::size_t Tensor::size() const { return proto::Shape(shape_).elements(); }

std::span<std::byte> Tensor::bytes() const {
  return {data_.get(), proto::Shape(shape_).bytes(to_proto(dtype_))};
}

void Tensor::expect(DType dtype) const {
  const bool half = dtype_ == DType::float16 || dtype_ == DType::bfloat16;
  if (dtype == dtype_ || (half && dtype == DType::uint16)) return;
  throw Error(proto::concat("the tensor is of ", name(dtype_), ", not ", name(dtype)));
}

DLManagedTensor* Tensor::to_dlpack() const {
  auto exported =
      std::make_unique<Export>(Export{*this, shape_, std::vector<std::int64_t>(shape_.size(), 1)});
  for (std::size_t axis = shape_.size(); axis > 1; --axis) {
    exported->strides[axis - 2] = exported->strides[axis - 1] * shape_[axis - 1];
  }
  exported->managed = {{data(),
                        {kDLCPU, 0},
                        static_cast<int>(shape_.size()),
                        client::dlpack_type(to_proto(dtype_)),
                        exported->shape.data(),
                        exported->strides.data(),
                        0},
                       exported.get(),
                       [](DLManagedTensor* self) { delete static_cast<Export*>(self->manager_ctx); }};
  return &exported.release()->managed;
}

}  // namespace stoker
