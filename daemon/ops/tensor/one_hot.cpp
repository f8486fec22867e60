#include <algorithm>
#include <vector>

#include "common/errors.hpp"
#include "daemon/changed_values.hpp"
#include "daemon/pipeline/op.hpp"
#include "proto/errors.hpp"
#include "proto/spec.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

constexpr const char* kNeedsClasses = "the labels are class indices, so num_classes must be given";

/// Returns the sample's score for each class. An index gives its class a score of 1, and the others 0.
void read_scores(const common::TensorView& label, std::int64_t classes, std::vector<double>& scores) {
  read_as_doubles(label, scores);
  const std::int64_t count = std::ssize(scores);
  if (label.shape.rank() == 1 && (count == classes || classes == proto::kVaries)) return;
  if (count != 1) {
    throw common::BadSample(
        proto::concat("a label must be a class index or a score for each class, but this one's shape is ",
                      to_string(label.shape)));
  }
  if (classes == proto::kVaries) throw common::BadSample(kNeedsClasses);
  const double index = scores[0];
  if (index != std::floor(index) || index < 0 || index >= static_cast<double>(classes)) {
    throw common::BadSample(proto::concat("its label is ", number_text(index), ", but num_classes is ",
                                          classes, ", so labels must be whole numbers from 0 to ",
                                          classes - 1));
  }
  scores.assign(classes, 0);
  scores[static_cast<std::size_t>(index)] = 1;
}

Op compile_one_hot(const proto::Arguments& arguments, OpSignature& signature) {
  signature.need_numbers();
  const proto::Shape& shape = signature.type.shape;
  const std::int64_t classes =
      arguments.has("num_classes") ? arguments.integer("num_classes") : proto::kVaries;
  if (shape.rank() == 0 && classes == proto::kVaries) throw proto::BadSpec(kNeedsClasses);
  signature.type = {
      proto::FieldKind::tensor, proto::DType::float32, {classes == proto::kVaries ? shape[0] : classes}};
  signature.forget_image_axes();
  return [classes, smoothing = arguments.number("label_smoothing"), scores = std::vector<double>(),
          out = std::vector<float>()](SampleBuilder& sample, common::Draws&) mutable {
    read_scores(sample.value(), classes, scores);
    const double spread = smoothing / static_cast<double>(scores.size());
    out.resize(scores.size());
    std::ranges::transform(scores, out.begin(), [&](double score) {
      return static_cast<float>(score * (1 - smoothing) + spread);
    });
    sample.start({proto::DType::float32, {std::ssize(out)}, reinterpret_cast<const std::byte*>(out.data())});
  };
}

}  // namespace

OpDefinition define_one_hot() {
  return {.schema = {"one_hot",
                     "Turns a class index into a float32 score for each class.",
                     {Parameter::integer("num_classes", 1, proto::kMaxRows).optional(),
                      Parameter::number("label_smoothing", 0, 1).by_default(0)}},
          .traits = {.shape = ShapeEffect::one_shape},
          .compile = compile_one_hot};
}

}  // namespace stoker::daemon
