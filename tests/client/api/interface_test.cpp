// Pins the C++ names that must keep compiling, and the option of a spec file that each one sets. Every option
// gets a value other than its default. definitions_test.cpp compares the defaults with the daemon's.

#include <nlohmann/json.hpp>
#include <stoker/stoker.hpp>

#include "client/src/api/encoding.hpp"
#include "tests/support/catch.hpp"

namespace stoker::test {
namespace {

nlohmann::json without_nulls(const nlohmann::json& value) {
  if (!value.is_structured()) return value;
  nlohmann::json kept(value.type());
  for (const auto& item : value.items()) {
    if (value.is_array()) {
      kept.push_back(without_nulls(item.value()));
    } else if (!item.value().is_null()) {
      kept[item.key()] = without_nulls(item.value());
    }
  }
  return kept;
}

/// Checks that the document has each member of the JSON text `expected`.
void check_members(const proto::Document& document, const char* expected) {
  const nlohmann::json given = without_nulls(document.json());
  const nlohmann::json members = nlohmann::json::parse(expected);
  INFO(given.dump() << " should have " << expected);
  for (const auto& member : members.items())
    CHECK((given.value(member.key(), nlohmann::json()) == member.value()));
}

void pin(const Op& op, const char* expected) {
  check_members(client::to_document({.batch_ops = {op}})["batch_ops"].list().value().at(0), expected);
}

void pin(const Source& source, const char* expected) {
  check_members(client::to_document({.source = source})["source"], expected);
}

}  // namespace

TEST_CASE("the C++ ops that decode have the options of a spec file") {
  pin(ops::read_file({.root = "r", .suffix = ".jpg"}),
      R"({"op": "read_file", "root": "r", "suffix": ".jpg"})");
  pin(ops::decode_image({.mode = "L", .exif = true, .draft = true}),
      R"({"op": "decode_image", "mode": "L", "exif": true, "draft": true})");
  pin(ops::decode_audio({.rate = 8, .mono = true}), R"({"op": "decode_audio", "rate": 8, "mono": true})");
  pin(ops::decode_video(4, {.stride = 2, .fps = 3, .start = "center", .at = "t"}),
      R"({"op": "decode_video", "frames": 4, "stride": 2, "fps": 3, "start": "center", "at": "t"})");
  pin(ops::log_mel({.n_fft = 1, .hop_length = 2, .n_mels = 3, .preset = "whisper", .rate = 4}),
      R"({"op": "log_mel", "n_fft": 1, "hop_length": 2, "n_mels": 3, "preset": "whisper", "rate": 4})");
  pin(ops::decode_npy(), R"({"op": "decode_npy"})");
  pin(ops::tokenize("t.json"), R"({"op": "tokenize", "tokenizer": "t.json"})");
  pin(ops::plugin("p.so", {{"a", "1"}}), R"({"op": "plugin", "library": "p.so", "options": {"a": "1"}})");
}

TEST_CASE("the C++ ops of geometry have the options of a spec file") {
  pin(ops::resize(8, {.interpolation = "box", .max_size = 9, .antialias = false, .exact = true}),
      R"({"op": "resize", "size": [8], "interpolation": "box", "max_size": 9, "antialias": false,
          "exact": true})");
  pin(ops::center_crop({1, 2}), R"({"op": "center_crop", "size": [1, 2]})");
  pin(ops::random_crop(8, {.padding = {1}, .pad_if_needed = true, .fill = {2}, .padding_mode = "edge"}),
      R"({"op": "random_crop", "size": [8], "padding": [1], "pad_if_needed": true, "fill": [2],
          "padding_mode": "edge"})");
  pin(ops::random_resized_crop(
          8, {.scale = {1, 2}, .ratio = {3, 4}, .interpolation = "box", .antialias = false, .exact = true}),
      R"({"op": "random_resized_crop", "size": [8], "scale": [1, 2], "ratio": [3, 4], "interpolation": "box",
          "antialias": false, "exact": true})");
  pin(ops::random_flip(1), R"({"op": "random_flip", "p": 1})");
  pin(ops::random_vertical_flip(1), R"({"op": "random_vertical_flip", "p": 1})");
  pin(ops::pad({1, 2}, {.fill = {3}, .padding_mode = "edge"}),
      R"({"op": "pad", "padding": [1, 2], "fill": [3], "padding_mode": "edge"})");
  pin(ops::random_rotation({1, 2}, {.interpolation = "bicubic", .expand = true, .center = {3, 4}, .fill = 5}),
      R"({"op": "random_rotation", "degrees": [1, 2], "interpolation": "bicubic", "expand": true,
          "center": [3, 4], "fill": [5]})");
  pin(ops::random_affine(1, {.translate = {2, 3},
                             .scale = {4, 5},
                             .shear = 6,
                             .interpolation = "bicubic",
                             .fill = 7,
                             .center = {8, 9}}),
      R"({"op": "random_affine", "degrees": [1], "translate": [2, 3], "scale": [4, 5], "shear": [6],
          "interpolation": "bicubic", "fill": [7], "center": [8, 9]})");
  pin(ops::scale_jitter({1, 2},
                        {.scale_range = {3, 4}, .interpolation = "box", .antialias = false, .exact = true}),
      R"({"op": "scale_jitter", "target_size": [1, 2], "scale_range": [3, 4], "interpolation": "box",
          "antialias": false, "exact": true})");
  pin(ops::follow("image", 255), R"({"op": "follow", "field": "image", "fill": 255, "kind": "mask"})");
  pin(ops::follow("image", {.kind = "boxes",
                            .fill = 1,
                            .labels = std::vector<std::string>{"a"},
                            .flip_pairs = {{2, 3}},
                            .min_size = 4}),
      R"({"op": "follow", "kind": "boxes", "fill": 1, "labels": ["a"], "flip_pairs": [[2, 3]],
          "min_size": 4})");
}

TEST_CASE("the C++ ops of colour and the policies have the options of a spec file") {
  pin(ops::color_jitter({.brightness = 1, .contrast = 2, .saturation = 3, .hue = {4, 5}}),
      R"({"op": "color_jitter", "brightness": [1], "contrast": [2], "saturation": [3], "hue": [4, 5]})");
  pin(ops::random_grayscale(1), R"({"op": "random_grayscale", "p": 1})");
  pin(ops::gaussian_blur(3, {1, 2}), R"({"op": "gaussian_blur", "kernel_size": [3], "sigma": [1, 2]})");
  pin(ops::random_solarize(9, 1), R"({"op": "random_solarize", "threshold": 9, "p": 1})");
  pin(ops::random_erasing({.p = 1, .scale = {2, 3}, .ratio = {4, 5}, .value = "random"}),
      R"({"op": "random_erasing", "p": 1, "scale": [2, 3], "ratio": [4, 5], "value": "random"})");
  pin(ops::random_erasing({.value = 0.5}), R"({"value": [0.5]})");
  pin(ops::rand_augment({.num_ops = 1,
                         .magnitude = 2,
                         .num_magnitude_bins = 3,
                         .interpolation = "bicubic",
                         .fill = 4,
                         .config = "rand-m9"}),
      R"({"op": "rand_augment", "num_ops": 1, "magnitude": 2, "num_magnitude_bins": 3,
          "interpolation": "bicubic", "fill": [4], "config": "rand-m9"})");
  pin(ops::trivial_augment_wide({.num_magnitude_bins = 1, .interpolation = "bicubic", .fill = 2}),
      R"({"op": "trivial_augment_wide", "num_magnitude_bins": 1, "interpolation": "bicubic", "fill": [2]})");
  pin(ops::auto_augment({.policy = "svhn", .interpolation = "bicubic", .fill = 1}),
      R"({"op": "auto_augment", "policy": "svhn", "interpolation": "bicubic", "fill": [1]})");
  pin(ops::random_apply({ops::decode_npy()}, 1),
      R"({"op": "random_apply", "ops": [{"op": "decode_npy"}], "p": 1})");
  pin(ops::random_choice({ops::decode_npy()}, {2}),
      R"({"op": "random_choice", "ops": [{"op": "decode_npy"}], "p": [2]})");
}

TEST_CASE("the C++ ops of tensors and batches have the options of a spec file") {
  pin(ops::normalize({1}, {2}), R"({"op": "normalize", "mean": [1], "std": [2]})");
  pin(ops::cast(DType::int8), R"({"op": "cast", "dtype": "int8"})");
  pin(ops::cast("int8"), R"({"op": "cast", "dtype": "int8"})");
  pin(ops::quantize(1, 2, DType::uint8),
      R"({"op": "quantize", "scale": 1, "zero_point": 2, "dtype": "uint8"})");
  pin(ops::layout("TCHW"), R"({"op": "layout", "order": "TCHW"})");
  pin(ops::reshape({-1, 2}), R"({"op": "reshape", "shape": [-1, 2]})");
  pin(ops::field("a"), R"({"op": "field", "field": "a"})");
  pin(ops::one_hot(2, 1), R"({"op": "one_hot", "num_classes": 2, "label_smoothing": 1})");
  pin(ops::pad_sequence({.length = 1, .value = 2, .truncate = true, .multiple = 3}),
      R"({"op": "pad_sequence", "length": 1, "value": 2, "truncate": true, "multiple": 3})");
  pin(ops::mixup(2, 3, {.label_smoothing = 1, .image = "x", .label = "y"}),
      R"({"op": "mixup", "alpha": 2, "num_classes": 3, "label_smoothing": 1, "image": "x", "label": "y"})");
  pin(ops::cutmix(2, 3, {.label_smoothing = 1, .image = "x", .label = "y"}),
      R"({"op": "cutmix", "alpha": 2, "num_classes": 3, "label_smoothing": 1, "image": "x", "label": "y"})");
}

TEST_CASE("the C++ sources of files have the options of a spec file") {
  const std::vector<std::string> classes{"cat"};
  pin(sources::idx("a", "b"), R"({"kind": "idx", "images": "a", "labels": "b"})");
  pin(sources::image_folder("a", classes), R"({"kind": "image_folder", "path": "a", "classes": ["cat"]})");
  pin(sources::video_folder("a", classes), R"({"kind": "video_folder", "path": "a", "classes": ["cat"]})");
  pin(sources::files({"a", "b"}, {.extensions = {".jpg"}, .missing = "drop"}),
      R"({"kind": "files", "paths": ["a", "b"], "extensions": [".jpg"], "missing": "drop"})");
  pin(sources::files({{"image", "a"}, {"mask", "b"}}), R"({"paths": {"image": ["a"], "mask": ["b"]}})");
  pin(sources::files(std::map<std::string, sources::Paths>{{"image", "a"}}),
      R"({"paths": {"image": ["a"]}})");
  pin(sources::coco("a", "b", {.crowd = false}),
      R"({"kind": "coco", "images": "a", "annotations": "b", "crowd": false})");
  pin(sources::npy("a"), R"({"kind": "npy", "path": "a"})");
  pin(sources::npy(std::map<std::string, std::filesystem::path>{{"x", "a"}}), R"({"path": {"x": "a"}})");
  pin(sources::tokens("a", 8, {.stride = 2, .file_dtype = DType::uint16}),
      R"({"kind": "tokens", "paths": ["a"], "length": 8, "stride": 2, "file_dtype": "uint16"})");
  pin(sources::tokens("a", {.documents = true}), R"({"documents": true, "length": null})");
  pin(sources::plugin("p.so", {{"a", "1"}}),
      R"({"kind": "plugin", "library": "p.so", "options": {"a": "1"}})");
}

TEST_CASE("the C++ sources of shards and tables have the options of a spec file") {
  pin(sources::webdataset("a", {{"x", "json:y"}},
                          {.missing = "drop", .dtypes = {{"x", "str"}}, .index = "i"}),
      R"({"kind": "webdataset", "paths": ["a"], "fields": {"x": "json:y"}, "missing": "drop",
          "dtypes": {"x": "str"}, "index": "i"})");
  pin(sources::tfrecord("a", {{"x", "y"}}, {.missing = sources::Defaults{{"x", 1}}, .index = "i"}),
      R"({"kind": "tfrecord", "paths": ["a"], "fields": {"x": "y"}, "missing": {"x": 1}, "index": "i"})");
  pin(sources::jsonl("a", {{"x", "y"}}, {.missing = "drop", .dtypes = {{"x", "str"}}, .index = "i"}),
      R"({"kind": "jsonl", "paths": ["a"], "fields": {"x": "y"}, "missing": "drop", "dtypes": {"x": "str"},
          "index": "i"})");
  pin(sources::recordio("a", DType::float32, {.index = "i"}),
      R"({"kind": "recordio", "path": ["a"], "label_dtype": "float32", "index": "i"})");
  pin(sources::parquet("a", {{"x", "y"}}, {.missing = "drop", .buffer = "2GiB"}),
      R"({"kind": "parquet", "paths": ["a"], "fields": {"x": "y"}, "missing": "drop", "buffer": "2GiB"})");
  pin(sources::arrow("a", {{"x", "y"}}, {.missing = "drop", .buffer = "2GiB"}),
      R"({"kind": "arrow", "paths": ["a"], "fields": {"x": "y"}, "missing": "drop", "buffer": "2GiB"})");
  pin(sources::csv({"a", "b"}, {.label = "y",
                                .columns = {1, "x"},
                                .classes = {"cat"},
                                .delimiter = ";",
                                .decimal = ",",
                                .encoding = "latin1",
                                .header_line = 2,
                                .fields = {"p", "q"},
                                .dtypes = {{"p", "str"}},
                                .missing = "drop"}),
      R"({"kind": "csv", "paths": ["a", "b"], "label": "y", "columns": [1, "x"], "classes": ["cat"],
          "delimiter": ";", "decimal": ",", "encoding": "latin1", "header_line": 2, "fields": ["p", "q"],
          "dtypes": {"p": "str"}, "missing": "drop"})");
  pin(sources::csv("a", {.fields = {{"new", "old"}}}), R"({"fields": {"new": "old"}})");
  pin(sources::csv("a", {.fields = {{"new", "old"}, {"first", 0}}}),
      R"({"fields": {"new": "old", "first": 0}})");
  pin(sources::libsvm("a", {.width = 9, .zero_based = true}),
      R"({"kind": "libsvm", "path": "a", "width": 9, "zero_based": true})");
}

TEST_CASE("the C++ sources that wrap others have the options of a spec file") {
  const Source inner = sources::npy("a");
  pin(sources::mix({inner}, {2}, 3),
      R"({"kind": "mix", "sources": [{"kind": "npy", "path": "a"}], "weights": [2], "samples": 3})");
  pin(sources::subset(inner, {1, 2}),
      R"({"kind": "subset", "source": {"kind": "npy", "path": "a"}, "ids": [1, 2]})");
  pin(sources::filter(inner, {{.field = "x", .op = "==", .values = {"cat"}}, {"y", "in", {3}}}),
      R"({"kind": "filter", "where": [["x", "==", "cat"], ["y", "in", [3]]]})");
  pin(sources::stream(inner, {.lanes = 2, .buffer = "2GiB", .repeat = false}),
      R"({"kind": "stream", "lanes": 2, "buffer": "2GiB", "repeat": false})");
  pin(sources::blend({{"x", inner}}, {{"x", 2}}),
      R"({"kind": "blend", "sources": {"x": {"kind": "npy", "path": "a"}}, "weights": {"x": 2}})");
  pin(sources::pack(inner, 8, {.field = {"x", "y"}, .tokenizer = "t.json", .eos = 1, .overflow = "best_fit"}),
      R"({"kind": "pack", "length": 8, "field": ["x", "y"], "tokenizer": "t.json", "eos": 1,
          "overflow": "best_fit"})");
}

TEST_CASE("a C++ Spec has the options of a spec file, and reads them back") {
  const auto pin_spec = [](const Spec& spec, const char* expected) {
    const proto::Document document = client::to_document(spec);
    check_members(document, expected);
    check_members(client::to_document(Spec::from_json(document.dump())), expected);
  };
  pin_spec({.source = sources::npy("a"),
            .ops = {{"x", {ops::decode_npy()}}},
            .batch_size = 2,
            .shuffle = true,
            .seed = 3,
            .shuffle_block = 4,
            .last_batch = "pad",
            .shard = Shard{.rank = 5, .world_size = 6},
            .workers = 7,
            .capacity = 8,
            .timeout = 9,
            .restarts = 10,
            .on_error = "skip",
            .max_errors = 11,
            .cache = "4096",
            .time_major = true,
            .share = "s",
            .share_count = 12,
            .share_timeout = 13,
            .batch_ops = {ops::decode_npy()},
            .steps = 14},
           R"({"ops": {"x": [{"op": "decode_npy"}]}, "batch_size": 2, "shuffle": true, "seed": 3,
               "shuffle_block": 4, "last_batch": "pad", "shard": [5, 6], "workers": 7, "capacity": 8,
               "timeout": 9, "restarts": 10, "on_error": "skip", "max_errors": 11, "cache": "4096",
               "time_major": true, "share": "s", "share_count": 12, "share_timeout": 13,
               "batch_ops": [{"op": "decode_npy"}], "steps": 14})");
  pin_spec({.source = sources::npy("a"),
            .shard = Shard::automatic(),
            .batch_by = BatchBy{.length = "x", .max_total = 2, .max_rows = 3}},
           R"({"shard": "auto", "batch_size": null,
               "batch_by": {"length": "x", "max_total": 2, "max_rows": 3}})");
}

}  // namespace stoker::test
