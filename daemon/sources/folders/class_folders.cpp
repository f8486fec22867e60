// The sources image_folder and video_folder, which differ only in the files that they take.

#include <filesystem>

#include "common/errors.hpp"
#include "daemon/cache/bytes.hpp"
#include "daemon/cache/hash.hpp"
#include "daemon/sources/definition.hpp"
#include "daemon/sources/files/file_field.hpp"
#include "daemon/sources/files/file_names.hpp"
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

class ClassFolders final : public Source {
 public:
  /// `mapping` owns the bytes that `index` points into.
  ClassFolders(const std::string& root, MappedFile mapping, const FolderIndex& index, Labelling labelling,
               FileField file)
      : file_(std::move(file)),
        mapping_(std::move(mapping)),
        index_(index),
        labels_(std::move(labelling.labels)),
        chosen_(std::move(labelling.chosen)),
        shown_path_(root),
        real_path_(fs::canonical(root)),
        info_{.count = index.files().size(),
              .fields = {file_.field(), {"label", {proto::FieldKind::tensor, DType::int64, {}}}},
              .classes = std::move(labelling.names),
              .fingerprint = fingerprint(index, labels_),
              .origin = fs::canonical(root),
              .reads_ahead = file_.field().type.path == proto::PathOf::none} {}

  [[nodiscard]] const SourceInfo& info() const override { return info_; }

  std::string_view name(std::uint64_t id) override {
    return id < info_.count ? std::string_view(shown_path_.of(index_, id)) : std::string_view();
  }

  [[nodiscard]] std::optional<std::int64_t> label_of(const std::string& class_name) const override {
    return chosen_.contains(class_name) ? chosen_.at(class_name) : Source::label_of(class_name);
  }

  void read_ahead(std::uint64_t id) override { file_.read_ahead(real_path_.of(index_, id).c_str()); }

  void read(std::uint64_t id, std::span<common::TensorView> fields) override {
    STOKER_CHECK(id < info_.count && fields.size() == info_.fields.size());
    fields[0] = file_.read(real_path_.of(index_, id).c_str());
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

  FileField file_;
  MappedFile mapping_;
  FolderIndex index_;
  std::vector<std::int64_t> labels_;
  ClassMap chosen_;
  SamplePath shown_path_;
  /// This path stays valid if the working directory changes, or a link to the root does.
  SamplePath real_path_;
  SourceInfo info_;
};

void check_is_folder(const std::string& root) {
  std::error_code error;
  if (fs::is_directory(root, error)) return;
  if (error) throw BadSpec(concat("cannot open ", root, ": ", error.message()));
  throw BadSpec(root + " is not a folder: name the one that holds a folder for each class");
}

void check_has_samples(const FolderIndex::Header& found, const std::string& root,
                       const proto::MediaKind& kind) {
  if (found.files > 0) return;
  if (found.loose_files > 0) {
    throw BadSpec(concat(
        root, " has ", kind.noun, "s, but none in a class folder: name its parent, or move them to ",
        join_path(root, "CLASS/"), ". To read ", kind.noun, "s that have no labels, use the source files"));
  }
  throw BadSpec(concat(root, " has no ", kind.noun, "s: they go in ", join_path(root, "CLASS/"),
                       " and end in ", proto::alternatives(kind.extensions)));
}

void warn_of_overlooked_files(const FolderIndex& index, const std::string& root, const proto::MediaKind& kind,
                              Reporter& reporter) {
  if (const std::uint64_t loose = index.header().loose_files; loose > 0) {
    reporter.warn(concat(root, " has ", loose, " ", kind.noun, loose == 1 ? " that is" : "s that are",
                         " in no class folder, and so left out. To read ", kind.noun,
                         "s that have no labels, use the source files"));
  }
  const std::uint64_t count = index.header().overlooked_files;
  if (count == 0) return;
  reporter.warn(concat(join_path(root, index.text(index.header().first_overlooked_file)), " is left out",
                       count > 1 ? concat(", with ", count - 1, " more ", kind.noun, "s") : "",
                       ": a sample's name must not start with a dot, and must end in ",
                       proto::alternatives(kind.extensions), ". To read such ", kind.noun,
                       "s, rename or convert them"));
}

template <FolderLayout kLayout>
std::unique_ptr<Source> open_class_folders(const proto::Arguments& arguments, Reporter& reporter) {
  const proto::MediaKind& kind = media_of(kLayout);
  const std::string root = arguments.path("path");
  const std::optional<ClassMap> classes = parse_classes(arguments);
  check_is_folder(root);
  auto [mapping, index] = open_folder_index(root, kLayout, reporter);
  check_has_samples(index.header(), root, kind);
  warn_of_overlooked_files(index, root, kind, reporter);
  return std::make_unique<ClassFolders>(root, std::move(mapping), index,
                                        label_classes(index, classes, root, kind.noun, reporter),
                                        FileField(std::string(kind.noun), arguments, true));
}

}  // namespace

SourceDefinition define_image_folder() {
  return {.schema = {"image_folder",
                     "Reads image files from a folder for each class.",
                     {Parameter::path("path"), Parameter::structure("classes").optional()}},
          .open = open_class_folders<FolderLayout::image_classes>};
}

SourceDefinition define_video_folder() {
  return {.schema = {"video_folder",
                     "Reads video files from a folder for each class.",
                     {Parameter::path("path"), Parameter::structure("classes").optional(),
                      path_fields_parameter()}},
          .open = open_class_folders<FolderLayout::video_classes>};
}

}  // namespace stoker::daemon
