// An input is a byte of options, and then the cache's file for an image folder.

#include <iomanip>

#include "daemon/cache/bytes.hpp"
#include "daemon/cache/cache.hpp"
#include "daemon/cache/hash.hpp"
#include "daemon/sources/folders/folder_classes.hpp"
#include "daemon/sources/folders/folder_scan.hpp"
#include "proto/text.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/support.hpp"

namespace stoker::fuzz::index_target {
namespace {

using daemon::FolderIndex;

/// This option fixes the size and checksum in the header, since otherwise no mutated payload would be parsed.
constexpr std::uint8_t kFixChecksum = 1;
constexpr std::size_t kHeaderBytes = 512;

/// There is no such folder, so its name is the same in every run.
constexpr std::string_view kSource = "/dev/null/photos";

/// This is thrown when the cache has refused the file.
struct Rebuild : std::exception {};

/// Returns the header that the manual specifies for a payload.
std::string header_of(std::string_view payload) {
  const std::uint64_t version = FolderIndex::kVersion;
  const std::array<std::uint64_t, 8> words{payload.size(), daemon::hash(payload)};
  std::string source(kSource);
  source.resize(432);
  return proto::concat("STOKERC1", daemon::bytes_of(version), source, daemon::bytes_of(words));
}

std::vector<std::string> seeds() {
  const test::TempDir root;
  std::vector<std::string> inputs;
  for (const char* name : {"1/a.jpg", "10/deep/b.png", "2/notes.txt"}) {
    test::write_file(root / name, "x");
    std::string payload;
    SilentReporter reporter;
    const auto append = [&](std::string_view bytes) { payload += bytes; };
    daemon::scan_folder(root.path(), append, reporter);
    for (const char options : {char{kFixChecksum}, '\0'})
      inputs.push_back(options + header_of(payload) + payload);
  }
  return inputs;
}

/// Does all that a source does with an index, except open the files that it names.
bool use(std::string_view payload, const std::string& root) {
  // The sanitizer sees a read past the end of the heap's copy, but not past that of a mapping.
  const std::vector<char> copy(payload.begin(), payload.end());
  const std::optional<FolderIndex> index = FolderIndex::parse({copy.data(), copy.size()});
  if (!index) return false;
  SilentReporter reporter;
  static_cast<void>(index->up_to_date(root, reporter));
  const daemon::Labelling labelling = daemon::label_classes(*index, std::nullopt, root, "image", reporter);
  STOKER_CHECK(index->files().size() == index->header().files);
  for (const FolderIndex::File& file : index->files()) {
    std::string path;
    index->append_path(file, path);
    STOKER_CHECK(index->text(file.name).size() == file.name.size && path.ends_with(index->text(file.name)));
    STOKER_CHECK(file.class_index < labelling.labels.size());
  }
  return true;
}

bool run(std::string_view input) {
  static const test::TempDir folder;
  const std::string root = std::filesystem::canonical(folder.path());
  const bool fix_checksum = (take_byte(input) & kFixChecksum) != 0;
  const std::string_view payload = input.substr(std::min(input.size(), kHeaderBytes));
  const std::string header = header_of(payload);
  std::string file(input);
  if (fix_checksum && file.size() >= kHeaderBytes) file.replace(448, 16, header, 448, 16);
  test::write_file(folder / proto::concat("image_folder-", std::hex, std::setw(16), std::setfill('0'),
                                          daemon::hash(kSource)),
                   file);

  bool offered = false;
  bool accepted = true;
  const auto usable = [&](std::string_view found) {
    offered = true;
    STOKER_CHECK(found == payload);
    return use(found, root);
  };
  const test::ScopedVariable cache("STOKER_CACHE_DIR", root);
  SilentReporter reporter;
  try {
    daemon::Cache(reporter).open_or_build({.kind = "image_folder",
                                           .path = std::string(kSource),
                                           .version = FolderIndex::kVersion,
                                           .usable = usable,
                                           .build = [](const daemon::Append&) { throw Rebuild(); }});
  } catch (const Rebuild&) {
    accepted = false;
  }
  STOKER_CHECK(offered == file.starts_with(header));
  return accepted;
}

const Target target{"index", seeds, run};

}  // namespace

}  // namespace stoker::fuzz::index_target
