#include <filesystem>

#include "common/errors.hpp"
#include "daemon/cache/bytes.hpp"
#include "daemon/cache/hash.hpp"
#include "daemon/sources/definition.hpp"
#include "daemon/sources/files/file_names.hpp"
#include "daemon/sources/files/file_reader.hpp"
#include "daemon/sources/folders/folder_classes.hpp"
#include "daemon/sources/folders/folder_index.hpp"
#include "daemon/sources/folders/folder_scan.hpp"
#include "proto/errors.hpp"
#include "proto/file_names.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

namespace fs = std::filesystem;
using proto::BadSpec;
using proto::concat;
using proto::DType;

/// Builds the paths of samples under one root, and reuses one buffer for them.
class SamplePath {
 public:
  explicit SamplePath(const std::string& root)
      : path_(root.ends_with('/') ? root : root + '/'), root_size_(path_.size()) {}

  const std::string& of(const FolderIndex& index, std::uint64_t id) {
    path_.resize(root_size_);
    index.append_path(index.files()[id], path_);
    return path_;
  }

 private:
  std::string path_;
  std::size_t root_size_;
};

std::uint64_t fingerprint(const FolderIndex& index, const std::vector<std::int64_t>& labels) {
  Hasher hasher;
  hasher.add(bytes_of(index.header().paths_hash));
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (index.classes()[i].files > 0) hasher.add(bytes_of(labels[i]));
  }
  return hasher.value();
}

class ImageFolder final : public Source {
 public:
  /// `mapping` owns the bytes that `index` points into.
  ImageFolder(const std::string& root, MappedFile mapping, const FolderIndex& index, Labelling labelling)
      : mapping_(std::move(mapping)),
        index_(index),
        labels_(std::move(labelling.labels)),
        chosen_(std::move(labelling.chosen)),
        shown_path_(root),
        real_path_(fs::canonical(root)),
        info_{.count = index.files().size(),
              .fields = {{"image", proto::FieldType::of_bytes()},
                         {"label", {proto::FieldKind::tensor, DType::int64, {}}}},
              .classes = std::move(labelling.names),
              .fingerprint = fingerprint(index, labels_),
              .origin = fs::canonical(root),
              .reads_ahead = true} {}

  [[nodiscard]] const SourceInfo& info() const override { return info_; }

  std::string_view name(std::uint64_t id) override {
    return id < info_.count ? std::string_view(shown_path_.of(index_, id)) : std::string_view();
  }

  [[nodiscard]] std::optional<std::int64_t> label_of(const std::string& class_name) const override {
    return chosen_.contains(class_name) ? chosen_.at(class_name) : Source::label_of(class_name);
  }

  void read_ahead(std::uint64_t id) override { FileReader::start_reading(real_path_.of(index_, id).c_str()); }

  void read(std::uint64_t id, std::span<common::TensorView> fields) override {
    STOKER_CHECK(id < info_.count && fields.size() == info_.fields.size());
    const std::span<const std::byte> bytes = reader_.read(real_path_.of(index_, id).c_str());
    fields[0] = {DType::uint8, {static_cast<std::int64_t>(bytes.size())}, bytes.data()};
    fields[1] = view_of_label(id);
  }

  void read_fields(std::uint64_t id, const std::vector<bool>& wanted,
                   std::span<common::TensorView> fields) override {
    if (wanted[0]) return read(id, fields);
    fields[1] = view_of_label(id);
  }

 private:
  [[nodiscard]] common::TensorView view_of_label(std::uint64_t id) const {
    return {DType::int64, {}, reinterpret_cast<const std::byte*>(&labels_[index_.files()[id].class_index])};
  }

  MappedFile mapping_;
  FolderIndex index_;
  std::vector<std::int64_t> labels_;
  ClassMap chosen_;
  SamplePath shown_path_;
  /// This path stays valid if the working directory changes, or a link to the root does.
  SamplePath real_path_;
  SourceInfo info_;
  FileReader reader_;
};

void check_is_folder(const std::string& root) {
  std::error_code error;
  if (fs::is_directory(root, error)) return;
  if (error) throw BadSpec(concat("cannot open ", root, ": ", error.message()));
  throw BadSpec(root + " is not a folder: name the one that holds a folder for each class");
}

void check_has_samples(const FolderIndex::Header& found, const std::string& root) {
  if (found.files > 0) return;
  if (found.loose_images > 0) {
    throw BadSpec(concat(root, " has images, but none in a class folder: name its parent, or move them to ",
                         join_path(root, "CLASS/"),
                         ". To read images that have no labels, use the source files"));
  }
  throw BadSpec(concat(root, " has no images: they go in ", join_path(root, "CLASS/"), " and end in ",
                       proto::alternatives(proto::kImageExtensions)));
}

void warn_of_overlooked_images(const FolderIndex& index, const std::string& root, Reporter& reporter) {
  if (const std::uint64_t loose = index.header().loose_images; loose > 0) {
    reporter.warn(concat(root, " has ", loose, loose == 1 ? " image that is" : " images that are",
                         " in no class folder, and so left out. To read images that have no labels, use the ",
                         "source files"));
  }
  const std::uint64_t count = index.header().overlooked_images;
  if (count == 0) return;
  reporter.warn(concat(join_path(root, index.text(index.header().first_overlooked_image)), " is left out",
                       count > 1 ? concat(", with ", count - 1, " more images") : "",
                       ": a sample's name must not start with a dot, and must end in ",
                       proto::alternatives(proto::kImageExtensions),
                       ". To read such images, rename or convert them"));
}

std::unique_ptr<Source> open_image_folder(const proto::Arguments& arguments, Reporter& reporter) {
  const std::string root = arguments.path("path");
  const std::optional<ClassMap> classes = parse_classes(arguments);
  check_is_folder(root);
  auto [mapping, index] = open_folder_index(root, FolderLayout::class_folders, reporter);
  check_has_samples(index.header(), root);
  warn_of_overlooked_images(index, root, reporter);
  return std::make_unique<ImageFolder>(root, std::move(mapping), index,
                                       label_classes(index, classes, root, reporter));
}

}  // namespace

SourceDefinition define_image_folder() {
  return {.schema = {"image_folder",
                     "Reads image files from a folder for each class.",
                     {Parameter::path("path"), Parameter::structure("classes").optional()}},
          .open = open_image_folder};
}

}  // namespace stoker::daemon
