// An input is a byte that says whether crowds are kept, and then a COCO annotation file.

#include "tests/fuzz/tables.hpp"

namespace stoker::fuzz::coco_target {
namespace {

std::vector<std::string> seeds() {
  return {
      "\1"
      R"({"images": [{"id": 2, "file_name": "a.jpg", "width": 8, "height": 6}]})",
      "\2"
      R"({"info": {"a": [null, {}]}, "categories": [{"id": 3, "name": "caf\u00e9"}],
                   "annotations": [{"id": 1, "image_id": 2, "category_id": 3, "bbox": [1, 2.5, 3, 4e0],
                                    "segmentation": [[1, 2]], "area": NaN, "keypoints": [1, 2, 2]},
                                   {"image_id": 1, "category_id": 3, "bbox": [9, 9, 1, 1], "iscrowd": true}],
                   "images": [{"id": 2, "file_name": "a.jpg"}, {"id": 1, "file_name": "a.jpg", "width": 8}]})"};
}

bool run(std::string_view input) {
  // A file's name may be any path, so the source is opened and asked for all fields but the image.
  const test::ScopedVariable cache("STOKER_CACHE_DIR", "/dev/null/cache");
  const char* crowd = take_byte(input) % 2 == 0 ? "false" : "true";
  const std::string options = R"({"kind": "coco", "images": ".", "annotations": ")" +
                              save("coco.json", input) + R"(", "crowd": )" + crowd + '}';
  SilentReporter reporter;
  std::unique_ptr<daemon::Source> source;
  try {
    source = daemon::open_source(proto::Document::parse(options), reporter);
  } catch (const proto::BadSpec&) {
    return false;
  }
  const std::vector<proto::Field>& fields = source->info().fields;
  std::vector<common::TensorView> values(fields.size());
  for (std::uint64_t id = 0; id < source->info().count; ++id) {
    STOKER_CHECK(!source->name(id).empty());
    source->read_fields(id, std::vector<bool>(fields.size()), values);
    for (std::size_t field = 1; field < fields.size(); ++field)
      check_sample(values[field], fields[field].type);
  }
  return true;
}

const Target target{"coco", seeds, run};

}  // namespace
}  // namespace stoker::fuzz::coco_target
