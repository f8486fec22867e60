#include "daemon/ops/batch/mixing.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "proto/errors.hpp"
#include "proto/spec.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// Goes down the batch with one stretch of the rows at a time, so that the row before is still in the cache.
template <class Number>
void blend_rows_as(const BatchField& field, proto::DType working, double share) {
  constexpr std::int64_t kStretch = 4096;
  const std::int64_t rows = field.shape[0];
  const auto length = static_cast<std::int64_t>(field.shape.elements()) / rows;
  const auto own_share = static_cast<Number>(share);
  const auto other_share = static_cast<Number>(1 - share);
  std::vector<Number> before(kStretch);
  std::vector<Number> converted(kStretch);
  for (std::int64_t first = 0; first < length; first += kStretch) {
    const std::int64_t count = std::min(kStretch, length - first);
    const auto stretch_of = [&](std::int64_t row) {
      return field.data + (row * length + first) * bytes_of(field.dtype);
    };
    convert(stretch_of(rows - 1), field.dtype, before.data(), working, count);
    for (std::int64_t row = 0; row < rows; ++row) {
      const bool in_place = field.dtype == working;
      Number* values = in_place ? reinterpret_cast<Number*>(stretch_of(row)) : converted.data();
      if (!in_place) convert(stretch_of(row), field.dtype, values, working, count);
      for (std::int64_t i = 0; i < count; ++i) {
        const Number own = values[i];
        values[i] = before[i] * other_share + own * own_share;
        before[i] = own;
      }
      if (!is_float(field.dtype))
        std::transform(values, values + count, values, [](Number value) { return std::rint(value); });
      if (!in_place) convert(values, working, stretch_of(row), field.dtype, count);
    }
  }
}

}  // namespace

std::vector<Parameter> mixing_parameters() {
  return {Parameter::number("alpha", 1e-6, 1e6).by_default(1.0),
          Parameter::integer("num_classes", 1, proto::kMaxRows).optional(),
          Parameter::number("label_smoothing", 0, 1).by_default(0),
          Parameter::text("image").by_default("image"), Parameter::text("label").by_default("label")};
}

Mixing read_mixing(const proto::Arguments& arguments, BatchSignature& signature) {
  Mixing mixing{arguments.number("alpha"), arguments.text("image"), arguments.text("label")};
  if (mixing.image == mixing.label) arguments.refuse("label", "another field than image");
  signature.fields.insert({mixing.image, mixing.label});
  const nlohmann::json scores{{"op", "one_hot"},
                              {"num_classes", arguments["num_classes"].json()},
                              {"label_smoothing", arguments.number("label_smoothing")}};
  if (signature.conversions.try_emplace(mixing.label, scores).first->second.json() != scores) {
    throw proto::BadSpec(proto::concat("batch_ops: the ops that mix \"", mixing.label,
                                       "\" must all have the same num_classes and label_smoothing"));
  }
  return mixing;
}

void blend_rows(const BatchField& field, double share) {
  if (field.dtype == proto::DType::float32 || bytes_of(field.dtype) <= 2)
    return blend_rows_as<float>(field, proto::DType::float32, share);
  blend_rows_as<double>(field, proto::DType::float64, share);
}

}  // namespace stoker::daemon
