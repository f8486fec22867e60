#include <algorithm>
#include <limits>
#include <optional>
#include <vector>

#include "common/errors.hpp"
#include "daemon/pipeline/op.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// Returns `wanted`, with any -1 worked out, or nothing if it cannot hold exactly this many elements.
std::optional<proto::Shape> fit_shape(proto::Shape wanted, std::uint64_t elements) {
  for (std::size_t axis = 0; axis < wanted.rank(); ++axis) {
    if (wanted[axis] != proto::kVaries) continue;
    wanted[axis] = 1;
    wanted[axis] = static_cast<std::int64_t>(elements / wanted.elements());
  }
  if (wanted.elements() != elements) return std::nullopt;
  return wanted;
}

Op compile_reshape(const proto::Arguments& arguments, OpSignature& signature) {
  const std::vector<std::int64_t> dims = arguments.integers("shape");
  if (dims.size() > proto::Shape::kMaxRank || std::ranges::count(dims, 0) > 0 ||
      std::ranges::count(dims, -1) > 1) {
    arguments.refuse("shape", proto::concat("at most ", proto::Shape::kMaxRank,
                                            " positive numbers, of which one may be -1"));
  }
  const proto::Shape wanted(dims);
  const auto known =
      signature.type.shape.known() ? fit_shape(wanted, signature.type.shape.elements()) : wanted;
  if (!known)
    arguments.refuse("shape", proto::concat("one with as many values as ", to_string(signature.type)));
  const bool ragged = signature.type.kind == proto::FieldKind::ragged && !known->known();
  signature.type = {ragged ? proto::FieldKind::ragged : proto::FieldKind::tensor, signature.type.dtype,
                    *known};
  signature.forget_image_axes();

  return [wanted](SampleBuilder& sample, common::Draws&) {
    const auto shape = fit_shape(wanted, sample.shape().elements());
    if (!shape) {
      throw common::BadSample(proto::concat("reshape: a sample of shape ", to_string(sample.shape()),
                                            " cannot take the shape ", to_string(wanted)));
    }
    sample.reshape(*shape);
  };
}

}  // namespace

OpDefinition define_reshape() {
  return {.schema = {"reshape",
                     "Gives a sample another shape with as many values. One dimension may be -1.",
                     {Parameter::integers("shape", -1, std::numeric_limits<std::int32_t>::max())}},
          .traits = {.layout = LayoutEffect::reshaped},
          .refine_traits =
              [](const proto::Document& options, OpTraits& traits) {
                if (std::ranges::count(numbers_in(options["shape"]), -1) == 0)
                  traits.shape = ShapeEffect::one_shape;
              },
          .compile = compile_reshape};
}

}  // namespace stoker::daemon
