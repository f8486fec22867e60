#include "daemon/sources/files/contents.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <cerrno>
#include <memory>
#include <system_error>
#include <vector>

#include "common/fd.hpp"
#include "common/paths.hpp"
#include "daemon/cache/bytes.hpp"
#include "daemon/sources/files/inflater.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;

void inflate(std::string_view compressed, const std::string& path, const Append& append, Reporter& reporter) {
  const Inflate read = make_inflater(compressed, path);
  std::vector<char> buffer(std::size_t{1} << 20U);
  std::uint64_t size = 0;
  for (std::string_view piece; !(piece = read(buffer)).empty(); size += piece.size()) {
    append(piece);
    reporter.progress(concat("inflating ", path, ": ", proto::format_bytes(size)));
  }
  if (size == 0) throw BadSpec(path + " is empty once inflated: download it again");
}

Contents open_inflated(const std::string& path, const FileState& state,
                       const std::function<std::string_view()>& compressed, Cache& cache,
                       Reporter& reporter) {
  const auto usable = [&](std::string_view payload) {
    return payload.size() > sizeof(state) && payload.starts_with(bytes_of(state));
  };
  const auto build = [&](const Append& append) {
    const std::string_view stored = compressed();
    append(bytes_of(state));
    inflate(stored, path, append, reporter);
  };
  CachedFile cached = cache.open_or_build(
      {.kind = "inflated", .path = path, .version = 1, .usable = usable, .build = build, .must_fit = true});
  return {std::move(cached.mapping), cached.payload.substr(sizeof(state)), state, true};
}

}  // namespace

bool is_compressed(std::string_view start) {
  using namespace std::string_view_literals;
  // These tests are stricter than the formats' signatures, because a flat file of numbers may start with any
  // bytes.
  if (start.starts_with("BZh") && start.size() > 4 && start.substr(4).starts_with("1AY&SY")) return true;
  if (start.starts_with("\x1f\x8b\x08") && start.size() > 3 && (start[3] & 0xe0) == 0) return true;
  return start.starts_with("\3757zXZ\0"sv) || start.starts_with("\x28\xb5\x2f\xfd");
}

Contents map_contents(const std::string& path, Reporter& reporter) {
  auto file = std::make_unique<DataFile>(path, reporter);
  return {{}, file->bytes(), file->state(), false, std::move(file)};
}

Contents open_contents(const std::string& path, Cache& cache, Reporter& reporter) {
  Contents stored = map_contents(path, reporter);
  if (!is_compressed(stored.bytes)) return stored;
  return open_inflated(
      path, stored.state, [&] { return stored.bytes; }, cache, reporter);
}

Contents open_compressed_contents(const std::string& path, Cache& cache, Reporter& reporter) {
  const Contents stored = map_contents(path, reporter);
  return open_inflated(
      path, stored.state, [&] { return stored.bytes; }, cache, reporter);
}

Contents open_downloaded_contents(const std::string& name, const FileState& state,
                                  const std::function<void(const Append& append)>& download, Cache& cache,
                                  Reporter& reporter) {
  std::optional<MappedFile> copy;
  const auto stored = [&] {
    common::Fd file = common::open_file(common::cache_directory().c_str(), O_RDWR | O_TMPFILE);
    if (!file) file.reset(::memfd_create("stoker-download", MFD_CLOEXEC));
    const auto check = [&](bool done) {
      if (done) return;
      const std::string why = std::generic_category().message(errno);
      throw BadSpec(
          concat("cannot download ", name, ": ", why, ". Set STOKER_CACHE_DIR to a directory with room"));
    };
    download([&](std::string_view bytes) { check(common::write_all(file.get(), bytes)); });
    copy = MappedFile::of(file.get());
    check(copy.has_value());
    return copy->bytes();
  };
  return open_inflated(name, state, stored, cache, reporter);
}

}  // namespace stoker::daemon
