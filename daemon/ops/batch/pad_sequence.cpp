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

std::string describe_unfit_value(const Padder& padder, proto::DType dtype) {
  return concat("pad_sequence: value is ", padder.value, ", which ", name(dtype),
                " cannot hold: cast before it");
}

/// Warns if a float makes the value infinite, zero or another integer. Rounding a fraction is to be expected.
void warn_if_changed(const Padder& padder, proto::DType dtype, SampleWarning& warning) {
  if (warning.given() || !is_float(dtype) || !padder.changes_in(dtype)) return;
  warning.give(concat("pad_sequence: the value ",
                      describe_change(number_text(padder.value), stored_value(padder.value, dtype), dtype),
                      ". Choose one that the dtype has, or cast to a wider dtype first"));
}

std::int64_t steps_in(const SampleBuilder& sample, const Padder& padder, SampleWarning& warning) {
  if (sample.shape().rank() == 0) throw BadSample("pad_sequence takes a sequence, not a single number");
  if (!padder.suits(sample.dtype())) throw BadSample(describe_unfit_value(padder, sample.dtype()));
  warn_if_changed(padder, sample.dtype(), warning);
  return sample.shape()[0];
}

Op compile_pad_sequence(const proto::Arguments& arguments, OpSignature& signature) {
  const Padder padder{arguments.number("value"), arguments.integer("multiple"), arguments["value"].integer()};
  const auto warning = std::make_shared<SampleWarning>();
  const std::int64_t length = arguments.has("length") ? arguments.integer("length") : proto::kVaries;
  const bool truncate = arguments.flag("truncate");
  if (truncate && length == proto::kVaries) arguments.refuse("length", "given where truncate is true");
  if (signature.type.shape.rank() == 0) signature.refuse("a sequence");
  if (signature.type.dtype && !padder.suits(*signature.type.dtype))
    throw proto::BadSpec(describe_unfit_value(padder, *signature.type.dtype));
  if (length != proto::kVaries && signature.type.shape[0] > length && !truncate) {
    arguments.refuse("length", concat("at least ", signature.type.shape[0], ", unless truncate is true"));
  }
  signature.type.kind = proto::FieldKind::tensor;
  signature.type.sequence = true;
  signature.type.shape[0] = length == proto::kVaries ? length : padder.round_up(length);
  signature.forget_image_axes();
  signature.extras.emplace_back("_length");
  if (length == proto::kVaries) {
    signature.padder = padder;
    return
        [=](SampleBuilder& sample, common::Draws&) { sample.add_extra(steps_in(sample, padder, *warning)); };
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
    padder.pad(in.dtype, in.bytes().first(kept * step), {out, shape.bytes(in.dtype)});
    sample.start({in.dtype, shape, out});
    sample.add_extra(kept);
  };
}

}  // namespace

OpDefinition define_pad_sequence() {
  return {.schema = {"pad_sequence",
                     "Pads the first dimension to a length, or to that of the batch's longest sample.",
                     {Parameter::integer("length", 1, kLongest).optional(),
                      Parameter::number("value").by_default(0), Parameter::flag("truncate").by_default(false),
                      Parameter::integer("multiple", 1, kLongest).by_default(1)}},
          .traits = {.pads_sequences = true, .shape = ShapeEffect::one_shape},
          .refine_traits = [](const proto::Document& options,
                              OpTraits& traits) { traits.pads_to_longest = options["length"].is_null(); },
          .compile = compile_pad_sequence};
}

}  // namespace stoker::daemon
