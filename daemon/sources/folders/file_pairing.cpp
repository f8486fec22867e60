#include "daemon/sources/folders/file_pairing.hpp"

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <optional>
#include <set>

#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;
using FolderNames = std::set<std::string>;

/// Returns the names of the folders that tell a field's files apart, because only some of them lie in one. In
/// "a/rgb/1.jpg" and "b/rgb/1.jpg", those are "a" and "b".
FolderNames distinguishing_folders(std::span<const FieldFiles> fields) {
  FolderNames names;
  for (const FieldFiles& each : fields) {
    std::map<std::string, std::size_t> counts;
    for (const std::filesystem::path folder : each.files.folders()) {
      for (const std::string& name : FolderNames(folder.begin(), folder.end())) ++counts[name];
    }
    for (const auto& [name, count] : counts) {
      if (count < each.files.folders().size() && !name.empty()) names.insert(name);
    }
  }
  return names;
}

/// Returns each of the files' folders as a path of only the names that count.
std::vector<std::string> folder_keys(const PathList& files, const FolderNames& counted) {
  std::vector<std::string> keys;
  for (const std::filesystem::path folder : files.folders()) {
    std::string& kept = keys.emplace_back();
    for (const std::filesystem::path& name : folder)
      kept += counted.contains(name) ? name.string() + '/' : "";
  }
  return keys;
}

/// Finds a field's files by their keys. A key is a file's stem, and those of its folders that count.
class FilesByKey {
 public:
  using Key = std::pair<std::string_view, std::string_view>;

  FilesByKey(const PathList& files, const FolderNames& counted, std::string_view ending)
      : files_(&files), ending_(ending), folder_keys_(folder_keys(files, counted)), sorted_(files.size()) {
    std::iota(sorted_.begin(), sorted_.end(), 0);
    std::ranges::stable_sort(sorted_, {}, [this](std::size_t file) { return key(file); });
  }

  [[nodiscard]] Key key(std::size_t file) const {
    const std::string_view name = files_->name(file);
    std::string_view stem = name.substr(0, name.rfind('.'));
    if (stem.ends_with(ending_)) stem.remove_suffix(ending_.size());
    return {stem, folder_keys_[files_->folder_number(file)]};
  }

  [[nodiscard]] std::optional<std::size_t> find(const Key& wanted) const {
    const auto found =
        std::ranges::lower_bound(sorted_, wanted, {}, [this](std::size_t file) { return key(file); });
    return found != sorted_.end() && key(*found) == wanted ? std::optional(*found) : std::nullopt;
  }

  /// Returns a sentence that names two files with one key, if there are any.
  [[nodiscard]] std::optional<std::string> describe_duplicate() const {
    const auto found =
        std::ranges::adjacent_find(sorted_, {}, [this](std::size_t file) { return key(file); });
    if (found == sorted_.end()) return std::nullopt;
    return concat(files_->path(found[0]), " and ", files_->path(found[1]),
                  " have the same name without their extensions");
  }

 private:
  const PathList* files_;
  std::string_view ending_;
  std::vector<std::string> folder_keys_;
  std::vector<std::size_t> sorted_;
};

class FilePairing {
 public:
  FilePairing(std::span<const FieldFiles> fields, bool drops_endings)
      : fields_(fields), drops_endings_(drops_endings) {
    const std::optional<std::string> same_stem = index_fields({});
    if (!same_stem) return;
    if (const auto same_key = index_fields(distinguishing_folders(fields)))
      throw BadSpec(concat("files: ", *same_key,
                           ", so they cannot be paired: rename one, or leave it out with a glob"));
    rule_ = "by their subfolders too, since " + *same_stem;
  }

  /// Returns the positions of the paired files, for each field.
  [[nodiscard]] std::vector<std::vector<std::size_t>> pair() const {
    std::vector<std::vector<std::size_t>> positions(fields_.size());
    std::vector<std::size_t> sample;
    for (std::size_t file = 0; file < fields_[0].files.size(); ++file) {
      find_partners(0, file, sample);
      if (sample.size() < fields_.size()) continue;
      for (std::size_t field = 0; field < sample.size(); ++field) positions[field].push_back(sample[field]);
    }
    return positions;
  }

  /// Throws BadSpec for the first file that lacks a partner. `paired` samples are complete.
  [[noreturn]] void refuse_unpaired(std::size_t paired) const {
    const auto field = static_cast<std::size_t>(
        std::ranges::find_if(fields_, [&](const FieldFiles& each) { return each.files.size() > paired; }) -
        fields_.begin());
    const PathList& files = fields_[field].files;
    std::vector<std::size_t> sample;
    std::size_t file = 0;
    for (find_partners(field, file, sample); sample.size() == fields_.size();)
      find_partners(field, ++file, sample);
    const std::size_t others = files.size() - paired - 1;
    throw BadSpec(concat(
        "files: ", files.path(file), " has no \"", fields_[sample.size()].field, "\"",
        others > 0 ? concat(", and ", others, " more of \"", fields_[field].field, "\" lack a partner") : "",
        ". Files are paired ", rule_,
        paired > 0 ? ". To leave such samples out, set missing=\"drop\""
                   : ", and no sample is complete. If one field's names have an ending, put it in a glob "
                     "such as \"masks/*_mask.png\""));
  }

 private:
  /// Returns a description of two files of one field that have the same key, if there are any.
  std::optional<std::string> index_fields(const FolderNames& counted) {
    indexes_.clear();
    for (const FieldFiles& each : fields_) {
      const std::string_view ending = drops_endings_ ? std::string_view(each.ending) : "";
      const FilesByKey& index = indexes_.emplace_back(each.files, counted, ending);
      if (auto duplicate = index.describe_duplicate()) return duplicate;
    }
    return std::nullopt;
  }

  /// Fills `sample` with the position of each field's file for that key, up to the first field that has none.
  void find_partners(std::size_t field, std::size_t file, std::vector<std::size_t>& sample) const {
    sample.clear();
    for (const FilesByKey& index : indexes_) {
      const auto partner = &index == &indexes_[field] ? file : index.find(indexes_[field].key(file));
      if (!partner) return;
      sample.push_back(*partner);
    }
  }

  std::span<const FieldFiles> fields_;
  bool drops_endings_;
  std::vector<FilesByKey> indexes_;
  std::string rule_ = "by their names without the extensions";
};

/// Warns of the first pair that lies in different subfolders, if both fields have subfolders of those names.
void warn_of_crossed_folders(std::span<const FieldFiles> fields, Reporter& reporter) {
  FolderNames shared = distinguishing_folders(fields);
  for (const FieldFiles& each : fields) {
    FolderNames own;
    for (const std::filesystem::path folder : each.files.folders()) own.insert(folder.begin(), folder.end());
    std::erase_if(shared, [&](const std::string& name) { return !own.contains(name); });
  }
  if (shared.empty()) return;
  const PathList& first = fields[0].files;
  const std::vector<std::string> first_keys = folder_keys(first, shared);
  for (const FieldFiles& other : fields.subspan(1)) {
    const std::vector<std::string> keys = folder_keys(other.files, shared);
    for (std::size_t file = 0; file < first.size(); ++file) {
      if (first_keys[first.folder_number(file)] == keys[other.files.folder_number(file)]) continue;
      return reporter.warn(
          concat("files: ", first.path(file), " is paired with ", other.files.path(file),
                 ", which has its name but lies in another subfolder: do they belong together?"));
    }
  }
}

}  // namespace

void pair_files(std::span<FieldFiles> fields, bool drop_unpaired, Reporter& reporter) {
  FilePairing pairing(fields, false);
  std::vector<std::vector<std::size_t>> positions = pairing.pair();
  if (positions[0].empty()) {
    pairing = FilePairing(fields, true);
    positions = pairing.pair();
  }
  const std::size_t paired = positions[0].size();
  const bool all_paired =
      std::ranges::all_of(fields, [&](const FieldFiles& each) { return each.files.size() == paired; });
  if (paired == 0 || (!all_paired && !drop_unpaired)) pairing.refuse_unpaired(paired);
  for (std::size_t field = 0; field < fields.size(); ++field) fields[field].files.select(positions[field]);
  warn_of_crossed_folders(fields, reporter);
}

}  // namespace stoker::daemon
