// Compares the C++ client with the daemon's declarations. test_definitions.py does the same for Python.

#include <nlohmann/json.hpp>
#include <stoker/augmentations.hpp>
#include <stoker/ops.hpp>
#include <stoker/sources.hpp>

#include "client/src/api/encoding.hpp"
#include "daemon/pipeline/registry.hpp"
#include "daemon/sources/definition.hpp"
#include "tests/support/catch.hpp"

namespace stoker::test {
namespace {

using Json = nlohmann::json;

/// Each of these calls gives only the arguments that have no default.
Json every_op() {
  return client::to_document({.ops = {{"all",
                                       {
                                           ops::auto_augment(),
                                           ops::cast(DType::int8),
                                           ops::center_crop(8),
                                           ops::color_jitter(),
                                           ops::cutmix(),
                                           ops::decode_audio(),
                                           ops::decode_video(1),
                                           ops::decode_image(),
                                           ops::decode_npy(),
                                           ops::field("image"),
                                           ops::follow("image"),
                                           ops::gaussian_blur(3),
                                           ops::layout("CHW"),
                                           ops::log_mel(),
                                           ops::mixup(),
                                           ops::normalize({0}, {1}),
                                           ops::one_hot(),
                                           ops::pad({1}),
                                           ops::pad_sequence(),
                                           ops::plugin("library"),
                                           ops::quantize(1, 0),
                                           ops::rand_augment(),
                                           ops::random_affine(9),
                                           ops::random_apply({}),
                                           ops::random_choice({}),
                                           ops::random_crop(8),
                                           ops::random_erasing(),
                                           ops::random_flip(),
                                           ops::random_grayscale(),
                                           ops::random_resized_crop(8),
                                           ops::random_rotation(9),
                                           ops::random_solarize(128),
                                           ops::random_vertical_flip(),
                                           ops::read_file(),
                                           ops::reshape({-1}),
                                           ops::resize(8),
                                           ops::scale_jitter(8),
                                           ops::tokenize("tokenizer.json"),
                                           ops::trivial_augment_wide(),
                                       }}}})["ops"]["all"]
      .json();
}

Json every_source() {
  const std::filesystem::path path = "data";
  Json all;
  for (const Source& source : {
           sources::arrow(path),
           sources::blend({{"a", sources::npy(path)}}, {{"a", 1}}),
           sources::coco(path, path),
           sources::csv(path),
           sources::files(path),
           sources::filter(sources::npy(path), {}),
           sources::idx(path),
           sources::image_folder(path),
           sources::video_folder(path),
           sources::jsonl(path),
           sources::libsvm(path),
           sources::mix({}, {1}, 1),
           sources::npy(path),
           sources::pack(sources::npy(path), 8),
           sources::parquet(path),
           sources::plugin(path),
           sources::recordio(path),
           sources::stream(sources::npy(path)),
           sources::subset(sources::npy(path), {0}),
           sources::tfrecord(path),
           sources::tokens(path, sources::TokensOptions()),
           sources::webdataset(path),
       }) {
    all.push_back(client::to_document({.source = source})["source"].json());
  }
  return all;
}

/// The daemon takes one number for a list of one.
Json unwrapped(const Json& value) { return value.is_array() && value.size() == 1 ? value[0] : value; }

/// Checks that one of `calls` is for this schema, and has exactly its options, with its defaults.
void check_client(const Json& calls, const char* tag, const proto::Schema& schema) {
  INFO(schema.name);
  const auto call =
      std::find_if(calls.begin(), calls.end(), [&](const Json& each) { return each[tag] == schema.name; });
  if (call == calls.end()) FAIL("it needs a function in the C++ client, and a call of that in this file");
  CHECK_NOTHROW(proto::Arguments(proto::Document(*call), schema, tag));
  const Json declared = to_document(schema).json();
  for (const Json& parameter : declared["parameters"]) {
    const std::string name = parameter["name"];
    INFO(name);
    // csv's `path` is another name for a single one of its `paths`.
    const bool offered = parameter["internal"] == false && (schema.name != "csv" || name != "path");
    REQUIRE(call->contains(name) == offered);
    // The clients require a size for resize, but a spec file may give only max_size. Likewise, it may give
    // csv only `path`.
    if (!offered || parameter["required"] == true || name == "size" || name == "paths") continue;
    INFO("the client's default is " << call->at(name) << ", and the daemon's " << parameter["default"]);
    CHECK((unwrapped(call->at(name)) == parameter["default"]));
  }
}

TEST_CASE("the C++ client has every op, with its options and defaults") {
  const Json calls = every_op();
  for (const daemon::OpDefinition& definition : daemon::op_definitions()) {
    if (!definition.traits.runs_in_python) check_client(calls, "op", definition.schema);
  }
}

TEST_CASE("the C++ client has every source, with its options and defaults") {
  const Json calls = every_source();
  for (const daemon::SourceDefinition& definition : daemon::source_definitions())
    check_client(calls, "kind", definition.schema);
}

}  // namespace
}  // namespace stoker::test
