#include "daemon/sources/folders/folder_classes.hpp"

#include <algorithm>
#include <numeric>

#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;
using Names = std::vector<std::string>;

/// Lists the first names, as in "a, b, c, d, e and 12 more".
std::string first_few(const Names& names) {
  constexpr std::size_t kShown = 5;
  std::string text;
  for (std::size_t i = 0; i < std::min(names.size(), kShown); ++i)
    text.append(i > 0 ? ", " : "").append(names[i]);
  return names.size() > kShown ? concat(text, " and ", names.size() - kShown, " more") : text;
}

bool is_number(std::string_view name) {
  return name.find_first_not_of("0123456789") == std::string_view::npos;
}

/// Compares two strings of digits, of any length, as numbers.
bool numerically_less(std::string_view left, std::string_view right) {
  const auto key = [](std::string_view digits) {
    digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
    return std::pair(digits.size(), digits);
  };
  return key(left) < key(right);
}

Labelling by_order(const Names& folders, const std::string& root, Reporter& reporter) {
  const auto misplaced = std::is_sorted_until(folders.begin(), folders.end(), numerically_less);
  if (misplaced != folders.end() && std::all_of(folders.begin(), folders.end(), is_number)) {
    reporter.warn(concat("the class folders of ", root, " are numbers, but are labelled in text order as in ",
                         "torchvision, so ", *(misplaced - 1), " comes before ", *misplaced,
                         ": pass classes= to choose the labels"));
  }
  Labelling labelling{folders, std::vector<std::int64_t>(folders.size())};
  std::iota(labelling.labels.begin(), labelling.labels.end(), 0);
  return labelling;
}

}  // namespace

Labelling label_by_choice(const Names& found_names, const ClassMap& chosen, const std::string& path) {
  Labelling labelling{{}, {}, chosen};
  Names unlisted;
  for (const std::string& name : found_names) {
    if (const auto found = chosen.find(name); found != chosen.end()) {
      labelling.labels.push_back(found->second);
    } else {
      unlisted.push_back(name);
    }
  }
  if (!unlisted.empty()) {
    throw BadSpec(concat(path, " has classes that classes= does not list (", first_few(unlisted),
                         "): list them, or take them out"));
  }
  std::multimap<std::int64_t, std::string> by_label;
  for (const auto& [name, label] : chosen) by_label.emplace(label, name);
  for (const auto& [label, name] : by_label) labelling.names.push_back(name);
  return labelling;
}

std::optional<ClassMap> parse_classes(const proto::Arguments& arguments) {
  constexpr std::string_view kExpected = "a list of names, or an object from names to integer labels";
  if (!arguments.has("classes")) return std::nullopt;
  ClassMap classes;
  if (const auto list = arguments["classes"].list()) {
    for (const proto::Document& item : *list) {
      const std::optional<std::string> name = item.text();
      if (!name) arguments.refuse("classes", kExpected);
      const auto label = static_cast<std::int64_t>(classes.size());
      if (!classes.emplace(*name, label).second) throw BadSpec("classes lists " + *name + " twice");
    }
  } else if (const auto members = arguments["classes"].members()) {
    for (const auto& member : *members) {
      const std::optional<std::int64_t> label = member.second.integer();
      if (!label) arguments.refuse("classes", kExpected);
      classes.emplace(member.first, *label);
    }
  }
  if (classes.empty()) arguments.refuse("classes", kExpected);
  return classes;
}

Labelling label_classes(const FolderIndex& index, const std::optional<ClassMap>& chosen,
                        const std::string& root, std::string_view noun, Reporter& reporter) {
  Names folders;
  Names empty;
  for (const FolderIndex::Class& each : index.classes()) {
    folders.emplace_back(index.text(each.name));
    if (each.files == 0) empty.push_back(folders.back());
  }
  Labelling labelling = chosen ? label_by_choice(folders, *chosen, root) : by_order(folders, root, reporter);
  if (!empty.empty()) {
    reporter.warn(concat(root, " has class folders with no ", noun, "s (", first_few(empty),
                         "): each keeps its label"));
  }
  return labelling;
}

}  // namespace stoker::daemon
