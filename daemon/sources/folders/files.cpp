#include <malloc.h>

#include <algorithm>
#include <filesystem>

#include "common/errors.hpp"
#include "daemon/cache/hash.hpp"
#include "daemon/sources/definition.hpp"
#include "daemon/sources/files/file_field.hpp"
#include "daemon/sources/files/file_list.hpp"
#include "daemon/sources/folders/file_pairing.hpp"
#include "daemon/sources/folders/file_search.hpp"
#include "proto/ascii.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// Hashes each path below the folder that holds all of its field's files, so that the dataset may be moved.
std::uint64_t fingerprint_of_files(const std::vector<FieldFiles>& fields) {
  constexpr std::string_view kEnd("\0", 1);
  Hasher hasher;
  for (const FieldFiles& each : fields) {
    const PathList& files = each.files;
    const std::size_t root = files.common_folder().size();
    for (std::size_t file = 0; file < files.size(); ++file) {
      for (const std::string_view part : {files.folder(file).substr(root), files.name(file), kEnd})
        hasher.add(part);
    }
    hasher.add(kEnd);
  }
  return hasher.value();
}

/// Gives whole files as fields of bytes. A sample is named after its first field's file.
class FilesSource final : public Source {
 public:
  FilesSource(std::vector<FieldFiles> fields, const proto::Arguments& arguments)
      : fields_(std::move(fields)), all_fields_(fields_.size(), true) {
    std::error_code error;
    working_directory_ = (std::filesystem::current_path(error) / "").string();
    const std::string_view root = fields_[0].files.common_folder();
    info_.count = fields_[0].files.size();
    for (const FieldFiles& each : fields_)
      info_.fields.push_back(readers_.emplace_back(each.field, arguments, &each == fields_.data()).field());
    info_.fingerprint = fingerprint_of_files(fields_);
    info_.origin = origin_of({root.empty() ? "." : std::string(root)});
    info_.reads_ahead = true;
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }

  std::string_view name(std::uint64_t id) override {
    if (id >= info_.count) return {};
    return shown_path_.assign(fields_[0].files.folder(id)).append(fields_[0].files.name(id));
  }

  void read_ahead(std::uint64_t id) override {
    for (std::size_t field = 0; field < fields_.size(); ++field)
      readers_[field].read_ahead(absolute_path(fields_[field].files, id));
  }

  void read(std::uint64_t id, std::span<common::TensorView> fields) override {
    read_fields(id, all_fields_, fields);
  }

  void read_fields(std::uint64_t id, const std::vector<bool>& wanted,
                   std::span<common::TensorView> fields) override {
    STOKER_CHECK(id < info_.count && fields.size() == fields_.size());
    for (std::size_t field = 0; field < fields.size(); ++field) {
      if (!wanted[field]) continue;
      const PathList& files = fields_[field].files;
      try {
        fields[field] = readers_[field].read(absolute_path(files, id));
      } catch (const common::BadSample& error) {
        if (field == 0) throw;
        throw common::BadSample(proto::concat(files.path(id), ": ", error.what()));
      }
    }
  }

 private:
  /// A Python op may change the worker's working directory.
  const char* absolute_path(const PathList& files, std::uint64_t id) {
    const std::string_view folder = files.folder(id);
    absolute_path_.assign(folder.starts_with('/') ? std::string_view() : working_directory_);
    return absolute_path_.append(folder).append(files.name(id)).c_str();
  }

  std::vector<FieldFiles> fields_;
  std::vector<FileField> readers_;
  std::vector<bool> all_fields_;
  std::string working_directory_;
  std::string shown_path_;
  std::string absolute_path_;
  SourceInfo info_;
};

/// Returns the option `extensions`, with each in lower case and after a dot.
std::vector<std::string> read_extensions(const proto::Arguments& arguments) {
  std::vector<std::string> extensions;
  if (!arguments.has("extensions")) return extensions;
  for (const proto::Document& each :
       arguments["extensions"].list().value_or(std::vector{arguments["extensions"]})) {
    const std::string given = proto::lowered(each.text().value_or(""));
    extensions.push_back(given.starts_with('.') ? given : '.' + given);
  }
  if (extensions.empty() || std::ranges::count(extensions, ".") > 0)
    arguments.refuse("extensions", R"(a list such as [".jpg", ".png"])");
  return extensions;
}

/// Returns what a glob's last part has between its last star and its extension.
std::string ending_of(const std::filesystem::path& glob) {
  const std::string stem = glob.stem();
  const std::size_t star = stem.rfind('*');
  return star == std::string::npos ? "" : stem.substr(star + 1);
}

std::vector<FieldFiles> find_fields_files(const proto::Arguments& arguments, Reporter& reporter) {
  const std::vector<std::string> given = read_extensions(arguments);
  const std::vector<std::string_view> extensions(given.begin(), given.end());
  const auto members = arguments["paths"].members();
  std::vector<FieldFiles> fields;
  if (!members) {
    fields.push_back({"data", search_files(arguments.paths("paths"), extensions, reporter)});
    return fields;
  }
  if (members->empty())
    arguments.refuse("paths", "a folder, a glob, a list, or a mapping from fields to those");
  const proto::Arguments mapping(arguments["paths"], "files");
  for (const auto& member : *members) {
    const std::vector<std::string> entries = mapping.paths(member.first);
    fields.push_back({member.first, search_files(entries, extensions, reporter), ending_of(entries[0])});
  }
  // A mapping's order is lost on the way here. The first field decides the samples' order and names.
  std::ranges::stable_partition(fields, [](const FieldFiles& each) { return each.field == "image"; });
  if (fields.size() > 1) pair_files(fields, arguments.text("missing") == "drop", reporter);
  return fields;
}

std::unique_ptr<Source> open_files(const proto::Arguments& arguments, Reporter& reporter) {
  auto source = std::make_unique<FilesSource>(find_fields_files(arguments, reporter), arguments);
  // Returns freed memory to the system, because every worker would otherwise inherit it.
  ::malloc_trim(0);
  return source;
}

}  // namespace

SourceDefinition define_files() {
  return {.schema = {"files",
                     "Reads whole files, or pairs the files of several fields by their names.",
                     {Parameter::structure("paths"), Parameter::structure("extensions").optional(),
                      Parameter::choice("missing", {"error", "drop"}).by_default(std::string_view("error")),
                      path_fields_parameter()}},
          .open = open_files};
}

}  // namespace stoker::daemon
