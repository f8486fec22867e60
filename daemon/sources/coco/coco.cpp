
#include <filesystem>

#include "daemon/sources/coco/coco_index.hpp"
#include "daemon/sources/definition.hpp"
#include "daemon/sources/files/file_names.hpp"
#include "daemon/sources/files/file_reader.hpp"
#include "daemon/sources/rows.hpp"
#include "daemon/sources/tables/text.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::concat;
using proto::DType;
using proto::FieldKind;
using proto::kVaries;

class CocoSource final : public Source {
 public:
  CocoSource(const std::string& images, std::string annotations, CachedFile cached, Reporter& reporter)
      : shown_root_(images),
        real_root_(std::filesystem::canonical(images)),
        annotations_(std::move(annotations)),
        mapping_(std::move(cached.mapping)),
        index_(cached.payload),
        keypoints_(static_cast<std::int64_t>(index_.summary().keypoints)) {
    const CocoIndex::Summary& summary = index_.summary();
    info_.count = summary.images;
    info_.fields = {{"image", proto::FieldType::of_bytes()},
                    {"boxes", {FieldKind::ragged, DType::float32, {kVaries, 4}}},
                    {"labels", {FieldKind::ragged, DType::int64, {kVaries}}},
                    {"image_id", {FieldKind::tensor, DType::int64, {}}}};
    if (keypoints_ > 0)
      info_.fields.push_back({"keypoints", {FieldKind::ragged, DType::float32, {kVaries, keypoints_, 3}}});
    info_.fingerprint = summary.fingerprint;
    info_.origin = real_root_;
    info_.reads_ahead = true;
    info_.annotated_field = "image";
    list_classes(reporter);
    if (summary.boxes_look_normalized != 0) {
      reporter.warn(concat("every bbox in ", annotations_,
                           " is smaller than a pixel. A bbox is x, y, width and ",
                           "height in pixels: are these fractions of the image's size?"));
    }
    if (summary.bad_samples == 0) return;
    const CocoIndex::Sample first = index_[summary.first_bad_sample];
    reporter.warn(concat(summary.bad_samples, " of the ", summary.images, " images in ", annotations_,
                         " are bad samples, and need on_error=\"skip\" or a corrected box. The first is ",
                         first.file_name, ": ", first.problem));
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }

  std::string_view name(std::uint64_t id) override {
    return shown_path_ = id < info_.count ? path_under(shown_root_, id) : "";
  }

  void read_ahead(std::uint64_t id) override {
    FileReader::start_reading(path_under(real_root_, id).c_str());
  }

  void read(std::uint64_t id, std::span<common::TensorView> fields) override {
    const CocoIndex::Sample sample = index_[id];
    if (!sample.problem.empty()) throw common::BadSample(concat("in ", annotations_, ", ", sample.problem));
    const std::span<const std::byte> bytes = reader_.read(path_under(real_root_, id).c_str());
    fields[0] = {DType::uint8, {std::ssize(bytes)}, bytes.data()};
    set_annotations(sample, fields);
    shape_.reset();
    if (sample.height > 0 && sample.width > 0) shape_ = proto::Shape{sample.height, sample.width};
  }

  [[nodiscard]] std::optional<proto::Shape> annotated_shape() const override { return shape_; }

  void read_fields(std::uint64_t id, const std::vector<bool>& wanted,
                   std::span<common::TensorView> fields) override {
    if (wanted[0] || wanted[1]) return read(id, fields);
    set_annotations(index_[id], fields);
  }

 private:
  /// Sets every field but the image.
  void set_annotations(const CocoIndex::Sample& sample, std::span<common::TensorView> fields) const {
    STOKER_CHECK(fields.size() == info_.fields.size());
    fields[1] = {DType::float32, {sample.annotations, 4}, data_of(sample.boxes)};
    fields[2] = {DType::int64, {sample.annotations}, data_of(sample.labels)};
    fields[3] = {DType::int64, {}, data_of(sample.image_id)};
    if (keypoints_ > 0)
      fields[4] = {DType::float32, {sample.annotations, keypoints_, 3}, data_of(sample.keypoints)};
  }

  [[nodiscard]] std::string path_under(const std::string& root, std::uint64_t id) const {
    const std::string_view file_name = index_[id].file_name;
    return join_path(file_name.starts_with('/') ? std::string_view() : root, file_name);
  }

  /// Puts each category's name at the position of its id. The ids that the file leaves unused get no name.
  void list_classes(Reporter& reporter) {
    constexpr std::int64_t kLargestId = 1'000'000;
    for (const auto& [id, category] : index_.categories()) {
      if (id < 0 || id > kLargestId) {
        info_.classes.clear();
        return reporter.warn(concat(annotations_, " has the category id ", id,
                                    ", so the loader has no classes: ", "they are listed by id, from 0 to ",
                                    kLargestId));
      }
      info_.classes.resize(id);
      info_.classes.push_back(category);
    }
  }

  std::string shown_root_;
  /// This path stays valid if the working directory changes, or a link to the folder does.
  std::string real_root_;
  std::string annotations_;
  MappedFile mapping_;
  CocoIndex index_;
  std::int64_t keypoints_;
  SourceInfo info_;
  std::optional<proto::Shape> shape_;
  std::string shown_path_;
  FileReader reader_;
};

std::unique_ptr<Source> open_coco(const proto::Arguments& arguments, Reporter& reporter) {
  const std::string images = arguments.path("images");
  const std::string annotations = arguments.path("annotations");
  const bool with_crowds = arguments.flag("crowd");
  if (std::error_code error; !std::filesystem::is_directory(images, error)) {
    throw proto::BadSpec(
        error ? concat("cannot open ", images, ": ", error.message())
              : images + " is not a folder: coco takes the images' folder, and then the JSON file");
  }
  Cache cache(reporter);
  const Contents file = open_contents(annotations, cache, reporter);
  const auto write = [&](PayloadWriter& writer) {
    const DecodedText text = open_text(file, annotations, "", cache, reporter);
    CocoIndex::write(parse_coco(text.bytes, annotations, reporter), with_crowds, annotations, writer);
  };
  const PayloadBuilder builder{"coco", CocoIndex::kVersion, with_crowds ? "" : "no crowds", write};
  return std::make_unique<CocoSource>(images, annotations, open_parsed(annotations, file, builder, cache),
                                      reporter);
}

}  // namespace

SourceDefinition define_coco() {
  return {.schema = {"coco",
                     "Reads images with the boxes and keypoints of a COCO annotation file.",
                     {Parameter::path("images"), Parameter::path("annotations"),
                      Parameter::flag("crowd").by_default(true)}},
          .open = open_coco};
}

}  // namespace stoker::daemon
