// An input is the text of a spec.

#include "proto/spec.hpp"

#include <algorithm>

#include "daemon/pipeline/batch_ops.hpp"
#include "daemon/pipeline/path_fields.hpp"
#include "daemon/pipeline/wiring.hpp"
#include "proto/errors.hpp"
#include "tests/fuzz/target.hpp"

namespace stoker::fuzz::spec_target {
namespace {

using namespace proto;

std::vector<std::string> seeds() {
  const auto with = [](const std::string& options) {
    return R"({"source": {"kind": "idx"}, "batch_size": 8, )" + options + "}";
  };
  const auto with_ops = [&](const std::string& ops) { return with(R"("ops": {"image": [)" + ops + "]}"); };
  std::string utf16 = "\xff\xfe";
  for (const char c : with(R"("seed": 1)")) utf16 += {c, '\0'};
  return {
      utf16,
      "\xef\xbb\xbf/* a comment */" + with(R"("version": 1, "shard": "auto", "timeout": 1.5e2)"),
      with(R"("shuffle": true, "seed": 7, "shuffle_block": 4, "last_batch": "pad", "shard": [1, 2])"),
      with(R"("workers": 2, "capacity": 4, "restarts": 3, "on_error": "skip", "max_errors": 0.5)"),
      with_ops(R"({"op": "decode_image", "mode": "RGB", "exif": true}, {"op": "random_flip", "p": 0.5})"),
      with_ops(R"({"op": "resize", "size": 16, "max_size": 40, "interpolation": "bicubic"})"),
      with_ops(R"({"op": "resize", "size": [9, 100000]}, {"op": "center_crop", "size": [4, 5]})"),
      with_ops(R"({"op": "random_crop", "size": 8, "padding": [1, 2], "pad_if_needed": true, "fill": 3,
                   "padding_mode": "reflect"})"),
      with_ops(R"({"op": "random_resized_crop", "size": 8, "scale": [0.1, 1], "ratio": [0.5, 2]})"),
      with_ops(R"({"op": "normalize", "mean": [0.1, 0.2, 0.3], "std": 2}, {"op": "layout", "order": "CHW"})"),
      with_ops(R"({"op": "cast", "dtype": "float16"}, {"op": "reshape", "shape": [-1, 2, 3]})"),
      with_ops(
          R"({"op": "quantize", "scale": 0.1, "zero_point": 3}, {"op": "pad_sequence", "length": 40, "multiple": 8})"),
      with_ops(R"({"op": "reshape", "shape": [2147483647, -1]}, {"op": "resize", "max_size": 9})"),
      with_ops(R"({"op": "rand_augment", "config": "rand-m9-n3-mstd0.5-mmax20-p0.4-inc1"})"),
      with_ops(R"({"op": "random_choice", "ops": [{"op": "auto_augment"}, {"op": "trivial_augment_wide"}]})"),
      with_ops(R"({"op": "random_apply", "p": 0.2, "ops": [{"op": "color_jitter", "hue": 0.1}]})"),
      with_ops(R"({"op": "random_affine", "degrees": 9, "shear": [1, 2]}, {"op": "pad", "padding": [1, 2]})"),
      with_ops(R"({"op": "gaussian_blur", "kernel_size": 3}, {"op": "scale_jitter", "target_size": 9})"),
      with_ops(R"({"op": "decode_audio", "rate": 8000, "mono": true}, {"op": "log_mel", "n_fft": 64})"),
      with_ops(R"({"op": "read_file"}, {"op": "decode_video", "frames": 2, "at": "label"})"),
      with(R"("batch_ops": [{"op": "mixup", "alpha": 0.2, "num_classes": 3}], "steps": 4)"),
      with(R"("ops": {"image": [{"op": "random_flip"}], "view": [{"op": "field", "name": "image"}],
              "boxes": [{"op": "follow", "field": "image", "kind": "boxes", "labels": "label"}]})"),
  };
}

void compile(const FieldOps& field) {
  const std::array<FieldType, 5> inputs{{FieldType::of_bytes(),
                                         {FieldKind::tensor, DType::uint8, {28, 20, 3}},
                                         {FieldKind::tensor, DType::float32, {1, 3000}},
                                         {FieldKind::tensor, std::nullopt, {kVaries, kVaries, kVaries}},
                                         {FieldKind::tensor, DType::int64, {}}}};
  for (const FieldType& input : inputs) {
    try {
      const daemon::Chain chain(field.ops, input);
      for (const std::int64_t dim : chain.output().shape.dims()) STOKER_CHECK(dim >= kVaries);
    } catch (const BadSpec&) {
      // Most chains accept only some types of input.
    }
  }
}

void connect_fields(const Spec& spec) try {
  const std::array<std::string, 3> inputs{"image", "label", "boxes"};
  SilentReporter reporter;
  daemon::with_path_fields(spec.source, spec.ops);
  const daemon::Wiring wiring(spec.ops, daemon::BatchOps(spec.batch_ops).signature(), inputs, reporter);
  for (const daemon::Wire& wire : wiring.connect(inputs, "source"))
    STOKER_CHECK(wire.input.value_or(0) < inputs.size() && (wire.input || wire.request));
} catch (const BadSpec&) {
  // The ops may name other fields.
}

/// Checks that the document survives being sent. Messages have a nesting limit of their own, so text that
/// could reach it is left out.
void check_round_trip(const Document& document, std::string_view text) {
  if (std::count_if(text.begin(), text.end(), [](char c) { return c == '[' || c == '{'; }) >= 32) return;
  const std::string packed = document.pack();
  STOKER_CHECK(Document::unpack(packed).pack() == packed);
}

bool run(std::string_view input) {
  Spec spec;
  try {
    const Document document = Document::parse(input);
    check_round_trip(document, input);
    spec = read_spec(document);
  } catch (const BadSpec&) {
    return false;
  }
  STOKER_CHECK(spec.batch_size >= 1 && spec.batch_size <= kMaxRows && spec.shuffle_block >= 1);
  STOKER_CHECK(spec.timeout > 0 && spec.max_errors >= 0);
  STOKER_CHECK(!spec.shard || spec.shard->rank < spec.shard->world_size);
  for (const FieldOps& field : spec.ops) compile(field);
  connect_fields(spec);
  return true;
}

const Target target{"spec", seeds, run};

}  // namespace

}  // namespace stoker::fuzz::spec_target
