#include <array>

#include "common/errors.hpp"
#include "daemon/image/geometry.hpp"
#include "daemon/ops/annotation/coordinates.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::Annotation;

/// The kinds are in the order of Annotation, without its first value, `none`.
constexpr std::array<std::string_view, 4> kAnnotationKinds{"mask", "boxes", "keypoints", "labels"};

Annotation annotation_of(const proto::Document& kind) {
  const auto* found = std::find(kAnnotationKinds.begin(), kAnnotationKinds.end(), kind.text().value_or(""));
  return found == kAnnotationKinds.end() ? Annotation::mask
                                         : static_cast<Annotation>(1 + (found - kAnnotationKinds.begin()));
}

Op compile_follow_mask(const proto::Arguments& arguments, OpSignature& signature, const GeometryLog& log) {
  const std::string leader = arguments.text("field");
  const std::array fill{arguments.number("fill")};
  signature.set_size(log.size.value_or(signature.size()));
  if (log.ragged) signature.type.kind = proto::FieldKind::ragged;

  return [leader, fill, &log](SampleBuilder& sample, common::Draws&) {
    for (const GeometryStep& step : log.steps) {
      PendingImage& mask = sample.image();
      if (const Size own = mask.size(); own != step.from) {
        throw common::BadSample(proto::concat("follow: the mask is (", own.height, ", ", own.width,
                                              ") where \"", leader, "\" is (", step.from.height, ", ",
                                              step.from.width, "): they must have one size",
                                              own.width <= 4 ? ". For boxes or keypoints, set kind" : ""));
      }
      repeat_on_mask(mask, step, fill);
    }
  };
}

Op compile_follow(const proto::Arguments& arguments, OpSignature& signature) {
  const std::string leader = arguments.text("field");
  if (signature.geometry_logs == nullptr || !signature.geometry_logs->contains(leader))
    arguments.refuse("field", "the name of another field");
  const Annotation kind = annotation_of(arguments["kind"]);
  if (kind != Annotation::boxes && arguments.has("labels"))
    arguments.refuse("kind", "\"boxes\" where labels is given");
  if (kind != Annotation::keypoints && arguments.has("flip_pairs"))
    arguments.refuse("kind", "\"keypoints\" where flip_pairs is given");
  constexpr std::array kCompilers{compile_follow_mask, compile_follow_boxes, compile_follow_keypoints,
                                  compile_follow_labels};
  return kCompilers.at(arguments.choice("kind"))(arguments, signature, signature.geometry_logs->at(leader));
}

void refine_follow_traits(const proto::Document& options, OpTraits& traits) {
  traits.annotation = annotation_of(options["kind"]);
  traits.geometry = traits.treats_as_image = traits.depends_on_layout = traits.annotation == Annotation::mask;
  if (traits.annotation == Annotation::mask) traits.shape = ShapeEffect::unknown_if_ragged;
  if (traits.annotation == Annotation::keypoints) traits.shape = ShapeEffect::unknown;
  if (options["only_objects"].boolean() == true) traits.shape = ShapeEffect::unchanged;
}

}  // namespace

OpDefinition define_follow() {
  return {
      .schema =
          {"follow",
           "Moves a mask, boxes or keypoints as another field's image was moved.",
           {Parameter::text("field"), Parameter::number("fill", -1e18, 1e18).by_default(0),
            Parameter::choice("kind", {kAnnotationKinds.begin(), kAnnotationKinds.end()}).by_default("mask"),
            Parameter::structure("labels").optional(), Parameter::structure("flip_pairs").optional(),
            Parameter::number("min_size", 0, 1e9).by_default(1),
            // The pipeline sets this where it makes keypoints follow the boxes of their image.
            Parameter::flag("only_objects").by_default(false).internal()}},
      .traits = {.follows_field = true, .shape = ShapeEffect::ragged},
      .refine_traits = refine_follow_traits,
      .compile = compile_follow};
}

}  // namespace stoker::daemon
