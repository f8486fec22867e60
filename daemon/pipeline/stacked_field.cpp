#include "daemon/pipeline/stacked_field.hpp"

#include <algorithm>
#include <cstring>

#include "common/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

void StackedField::copy(std::byte* slot, std::uint32_t row, const std::byte* values) const {
  if (row_bytes == 0) return;
  const std::uint64_t step = row_bytes / steps;
  std::byte* out = slot + offset + row * step;
  for (std::uint64_t time = 0; time < steps; ++time)
    std::memcpy(out + time * rows * step, values + time * step, step);
}

void require_same_type(std::string_view field, const common::TensorView& value,
                       const common::TensorView& first, const DescribeFirstRow& first_row) {
  if (value.dtype == first.dtype && std::ranges::equal(value.shape.dims(), first.shape.dims())) return;
  throw common::BadSample(proto::concat(
      "its \"", field, "\" is ", name(value.dtype), " ", to_string(value.shape), ", but that of ",
      first_row(), " in the same batch is ", name(first.dtype), " ", to_string(first.shape),
      value.dtype != first.dtype ? ": cast them to one dtype"
                                 : ": give them one size, with resize([height, width]) or a crop"));
}

void require_same_steps(std::string_view field, const common::TensorView& value,
                        const common::TensorView& first, const DescribeFirstRow& first_row) {
  const proto::Shape step(value.shape.dims().subspan(1));
  const proto::Shape first_step(first.shape.dims().subspan(1));
  if (value.dtype == first.dtype && step == first_step) return;
  throw common::BadSample(proto::concat(
      "its \"", field, "\" has steps of ", name(value.dtype), " ", to_string(step), ", but that of ",
      first_row(), " in the same batch has steps of ", name(first.dtype), " ", to_string(first_step), ": ",
      step == first_step ? "cast them to one dtype before pad_sequence"
                         : "pad_sequence pads only the first dimension, so make the others equal before it, "
                           "such as the channels of audio. For mono and stereo clips, "
                           "ops.python(lambda clip: clip.mean(1, keepdims=True)) does that"));
}

}  // namespace stoker::daemon
