// The sources parquet and arrow, which differ only in the files that a folder stands for.

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "common/fd.hpp"
#include "daemon/sources/columnar/table_source.hpp"
#include "daemon/sources/columnar/table_stream.hpp"
#include "daemon/sources/definition.hpp"
#include "daemon/sources/files/file_list.hpp"
#include "daemon/sources/folders/file_search.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;

constexpr std::string_view kDefaultTableBuffer = "1GiB";

proto::Document read_json_file(const std::string& path) {
  const std::optional<std::string> text = common::read_file(path);
  try {
    return text ? proto::Document::parse(*text) : proto::Document();
  } catch (const BadSpec& error) {
    throw BadSpec(concat(path, ": ", error.what()));
  }
}

/// Returns the files of a folder that Hugging Face's save_to_disk has written. The others there are caches.
std::vector<std::string> saved_dataset_files(const std::string& folder, Reporter& /*reporter*/) {
  if (const auto splits = read_json_file(folder + "/dataset_dict.json")["splits"].list();
      splits && !splits->empty()) {
    throw BadSpec(concat("arrow: ", folder, " has splits: name one of them, as in ", folder, "/",
                         splits->front().text().value_or("train")));
  }
  const auto listed = read_json_file(folder + "/state.json")["_data_files"].list();
  if (!listed || listed->empty()) {
    throw BadSpec(concat("arrow: ", folder,
                         " is not a folder that save_to_disk has written: name its files, as in ", folder,
                         "/*-train*.arrow"));
  }
  std::vector<std::string> files;
  for (const proto::Document& entry : *listed)
    files.push_back(concat(folder, "/", entry["filename"].text().value_or("")));
  return files;
}

std::vector<std::string> parquet_files_below(const std::string& folder, Reporter& reporter) {
  for (const std::string_view log : {"_delta_log", ".hoodie", "metadata/*.metadata.json"}) {
    if (glob_matches(concat(folder, "/", log)).empty()) continue;
    throw BadSpec(
        concat("parquet: ", folder, " is a table of Delta Lake, Hudi or Iceberg, whose old files have rows ",
               "that were changed or deleted: export it, or list the files of its present version"));
  }
  constexpr std::array<std::string_view, 2> kExtensions{".parquet", ".pq"};
  const PathList found = search_files(std::span(&folder, 1), kExtensions, reporter);
  std::vector<std::string> files;
  for (std::size_t index = 0; index < found.size(); ++index) {
    // Spark keeps unfinished files under such names.
    if (found.path(index).find("/_", folder.size() - 1) == std::string::npos)
      files.push_back(found.path(index));
  }
  const auto has_split = [&](std::string_view name) {
    return std::ranges::any_of(files, [&](const std::string& file) {
      return file.find(concat("/", name), folder.size() - 1) != std::string::npos;
    });
  };
  if (has_split("train") && (has_split("test") || has_split("valid"))) {
    reporter.warn(concat("parquet: ", folder, " seems to hold several splits, and all of them are read: ",
                         "name the files of one with a glob"));
  }
  if (files.empty()) throw BadSpec(concat("parquet: ", folder, " has no Parquet file"));
  return files;
}

struct TableFormat {
  std::string_view name;
  std::vector<std::string> (*files_in)(const std::string& folder, Reporter& reporter);

  [[nodiscard]] std::vector<std::string> list(const proto::Arguments& arguments, Reporter& reporter) const {
    std::vector<std::string> files;
    for (std::string& path : list_shards(arguments, "paths", reporter)) {
      if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
        std::ranges::move(files_in(path, reporter), std::back_inserter(files));
      } else {
        files.push_back(std::move(path));
      }
    }
    return files;
  }
};

constexpr TableFormat kParquet{"parquet", parquet_files_below};
constexpr TableFormat kArrow{"arrow", saved_dataset_files};

template <const TableFormat& Format>
SourceDefinition define_tables(std::string_view help) {
  return {
      .schema = {Format.name,
                 help,
                 {Parameter::paths_or_addresses("paths"), Parameter::structure("fields").optional(),
                  Parameter::structure("missing").optional(),
                  Parameter::structure("buffer").by_default(kDefaultTableBuffer)}},
      .open =
          [](const proto::Arguments& arguments, Reporter& reporter) {
            return open_indexed_tables(Format.name, Format.list(arguments, reporter), arguments, reporter);
          },
      .open_stream =
          [](const proto::Arguments& arguments, const StreamSettings& settings, Reporter& reporter) {
            if (arguments["buffer"].text() != kDefaultTableBuffer)
              throw BadSpec(concat(Format.name, ": buffer has no effect in a stream: set it on the stream"));
            return open_table_stream(Format.name, Format.list(arguments, reporter), arguments, settings,
                                     reporter);
          }};
}

}  // namespace

SourceDefinition define_parquet() { return define_tables<kParquet>("Reads the columns of Parquet files."); }

SourceDefinition define_arrow() {
  return define_tables<kArrow>("Reads the columns of Arrow files, such as those of Hugging Face's datasets.");
}

}  // namespace stoker::daemon
