#include "daemon/sources/data_file.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "common/fd.hpp"
#include "proto/ascii.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;

struct Signature {
  std::size_t offset;
  std::string_view bytes;
  std::string_view description;
};

constexpr std::array kSignatures{
    Signature{0, "version https://git-lfs", "a Git LFS pointer: fetch the data with `git lfs pull`"},
    Signature{0, "PK\x03\x04", "a zip archive: unpack it first"},
    Signature{257, "ustar", "a tar archive: unpack it first"},
    Signature{0, "\x1f\x8b", "compressed with gzip once more: decompress it first"},
    Signature{0, "BZh", "compressed with bzip2: decompress it first"},
    Signature{0, "\3757zXZ", "compressed with xz: decompress it first"},
    Signature{0, "\x28\xb5\x2f\xfd", "compressed with zstd: decompress it first"},
    Signature{0, "\x93NUMPY", "a NumPy array"},
    Signature{0, "\x89PNG", "a PNG image"},
    Signature{0, "\xff\xd8\xff", "a JPEG image"},
    Signature{0, "<?xml", "an XML document, probably a server's error message: download the data again"},
};

bool is_html(std::string_view start) {
  constexpr std::array<std::string_view, 4> kTags{"<!doctype html", "<html", "<head", "<body"};
  const std::string text = proto::lowered(start);
  return std::any_of(kTags.begin(), kTags.end(),
                     [&](auto tag) { return text.find(tag) != std::string::npos; });
}

[[noreturn]] void fail_to(std::string_view verb, const std::string& path) {
  throw BadSpec(concat("cannot ", verb, " ", path, ": ", std::generic_category().message(errno)));
}

}  // namespace

void check_data_file(const std::string& path, const struct stat& info) {
  if (S_ISDIR(info.st_mode)) throw BadSpec(path + " is a directory: name the files inside it");
  if (!S_ISREG(info.st_mode)) throw BadSpec(path + " is not a regular file: save its contents to one");
  if (info.st_size == 0) throw BadSpec(path + " is empty: download it again, or leave it out");
}

DataFile map_data_file(const std::string& path) {
  const common::Fd file = common::open_file(path.c_str(), O_RDONLY | O_NONBLOCK);
  struct stat info {};
  if (!file || ::fstat(file.get(), &info) != 0) fail_to("open", path);
  check_data_file(path, info);
  std::optional<Mapping> mapping = Mapping::of(file.get());
  if (!mapping) fail_to("map", path);
  return {std::move(*mapping), Stamp::of(info)};
}

std::optional<std::string_view> describe_mistaken_file(std::string_view start) {
  start = start.substr(0, 512);
  for (const auto& [offset, bytes, description] : kSignatures) {
    if (start.size() > offset && start.substr(offset).starts_with(bytes)) return description;
  }
  if (is_html(start)) return "an HTML page, probably a server's error or login page: download the data again";
  return std::nullopt;
}

}  // namespace stoker::daemon
