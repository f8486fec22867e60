#include <memory>

#include "common/errors.hpp"
#include "daemon/changed_values.hpp"
#include "daemon/pipeline/op.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using common::BadSample;
using proto::concat;

constexpr std::int64_t kLongest = std::int64_t{1} << 31U;
constexpr std::uint64_t kLargestSample = std::uint64_t{1} << 32U;

std::string misfit(const Padder& padder, proto::DType dtype) {
  return concat("pad_sequence: value is ", padder.value, ", which ", name(dtype),
                " cannot hold: cast before it");
}

/// Warns if a float makes the value infinite, zero or another integer. Rounding a fraction is to be expected.
void warn_if_changed(const Padder& padder, proto::DType dtype, SampleWarning& warning) {
  if (warning.given() || !is_float(dtype) || !padder.changes_in(dtype)) return;
  warning.give(concat("pad_sequence: the value ",
                      describe_change(number_text(padder.value), padder.value_as(dtype), dtype),
                      ". Choose one that the dtype has, or cast to a wider dtype first"));
}

std::int64_t steps_in(const SampleBuilder& sample, const Padder& padder, SampleWarning& warning) {
  if (sample.shape().rank() == 0) throw BadSample("pad_sequence takes a sequence, not a single number");
  if (!padder.suits(sample.dtype())) throw BadSample(misfit(padder, sample.dtype()));
  warn_if_changed(padder, sample.dtype(), warning);
  return sample.shape()[0];
}

}  // namespace

Op make_pad_sequence(const proto::Arguments& arguments, OpSignature& form) {
  arguments.allow({"length", "value", "truncate", "multiple"});
  const std::optional<double> value = arguments.has("value") ? arguments["value"].number() : 0;
  if (!value) arguments.refuse("value", "a number");
  const Padder padder{*value, arguments.integer("multiple", 1, kLongest, 1),
                      arguments.has("value") ? arguments["value"].integer() : 0};
  const auto warning = std::make_shared<SampleWarning>();
  const std::int64_t length = arguments.integer("length", 1, kLongest, proto::kVaries);
  const bool truncate = arguments.flag("truncate", false);
  if (truncate && length == proto::kVaries) arguments.refuse("length", "given where truncate is true");
  if (form.type.shape.rank() == 0) form.refuse("a sequence");
  if (form.type.dtype && !padder.suits(*form.type.dtype))
    throw proto::BadSpec(misfit(padder, *form.type.dtype));
  if (length != proto::kVaries && form.type.shape[0] > length && !truncate) {
    arguments.refuse("length", concat("at least ", form.type.shape[0], ", unless truncate is true"));
  }
  form.type.kind = proto::FieldKind::tensor;
  form.type.sequence = true;
  form.type.shape[0] = length == proto::kVaries ? length : padder.round_up(length);
  form.planar = false;
  form.extras.emplace_back("_length");
  if (length == proto::kVaries) {
    form.padder = padder;
    return [=](SampleBuilder& sample, common::Draws&) { sample.report(steps_in(sample, padder, *warning)); };
  }

  return [=, scratch = std::make_shared<Scratch>()](SampleBuilder& sample, common::Draws&) {
    const std::int64_t steps = steps_in(sample, padder, *warning);
    if (steps > length && !truncate) {
      throw BadSample(concat("pad_sequence: it has ", steps, " steps, and length is ", length,
                             ": raise that, or set truncate"));
    }
    const common::TensorView in = sample.value();
    proto::Shape shape = in.shape;
    shape[0] = padder.round_up(length);
    if (shape.bytes(in.dtype) > kLargestSample) {
      throw BadSample(concat("pad_sequence: ", to_string(shape), " is over the limit of ",
                             proto::format_bytes(kLargestSample)));
    }
    const std::int64_t step = step_bytes(in.dtype, shape);
    const std::int64_t kept = std::min(steps, length);
    auto* out = scratch->room<std::byte>(shape[0] * step);
    std::copy_n(in.data, kept * step, out);
    padder.fill(in.dtype, out + kept * step, (shape[0] - kept) * step);
    sample.start({in.dtype, shape, out});
    sample.report(kept);
  };
}

}  // namespace stoker::daemon
