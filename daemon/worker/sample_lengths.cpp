#include "daemon/worker/sample_lengths.hpp"

#include <filesystem>

#include "daemon/cache/bytes.hpp"
#include "daemon/sources/files/payload.hpp"
#include "proto/text.hpp"
#include "proto/version.hpp"

namespace stoker::daemon {
namespace {

constexpr std::uint64_t kLengthsVersion = 1;

/// Returns a hash of what may change the lengths although the options stay the same.
std::uint64_t hash_of_data(const SourceInfo& info, const proto::FileVersions& files) {
  Hasher hasher;
  hasher.add(proto::kVersion);
  hasher.add(bytes_of(std::array{info.count, info.fingerprint}));
  for (const auto& [path, version] : files) hasher.add(bytes_of(version));
  return hasher.value();
}

/// A view of a cached file's payload.
struct CachedLengths {
  explicit CachedLengths(std::string_view payload) {
    PayloadReader reader(payload);
    data_hash = reader.get<std::uint64_t>();
    stored = StoredLengths::read(reader);
  }

  static void write(std::uint64_t data_hash, const ScannedLengths& scanned, const Append& append) {
    PayloadWriter writer(append);
    writer.put(data_hash);
    scanned.write(writer);
    writer.flush();
  }

  std::uint64_t data_hash;
  StoredLengths stored;
};

/// A sample may have been bad only for a while, as when its server was down.
bool are_still_bad(const LengthScan& scan, std::span<const std::uint64_t> ids) {
  return ids.empty() ||
         scan.run(ids.size(), [&](std::uint64_t index) { return ids[index]; }).bad_ids.size() == ids.size();
}

/// Cached lengths are checked too, since they serve any max_total.
std::vector<double> checked_lengths(const LengthScan& scan, std::span<const double> found,
                                    std::span<const std::uint64_t> bad_ids) {
  std::vector<double> lengths(found.begin(), found.end());
  for (const std::uint64_t id : bad_ids) lengths.at(id) = scan.limits.max_total;
  for (std::uint64_t id = 0; id < lengths.size(); ++id) scan.check(id, lengths[id]);
  return lengths;
}

}  // namespace

std::vector<double> find_lengths(const LengthScan& scan, std::uint64_t count,
                                 const proto::FileVersions& files) {
  const auto scan_all = [&] { return scan.run(count, std::identity()); };
  const std::optional<std::string> recipe = scan.meter.recipe();
  if (!recipe || scan.source == nullptr) {
    const ScannedLengths scanned = scan_all();
    return checked_lengths(scan, scanned.lengths, scanned.bad_ids);
  }
  const SourceInfo& info = scan.source->info();
  const std::uint64_t data_hash = hash_of_data(info, files);
  // The options may have paths that are relative to the working directory.
  std::error_code error;
  const std::uint64_t options_hash = hash(*recipe + std::filesystem::current_path(error).string());
  const CachedFile file =
      Cache(scan.reporter)
          .open_or_build(
              {.kind = "lengths",
               .path = proto::concat(info.origin, " (", scan.limits.field, ", options ", std::hex,
                                     options_hash, ")"),
               .version = kLengthsVersion,
               .usable =
                   [&](std::string_view payload) {
                     const CachedLengths cached(payload);
                     return cached.data_hash == data_hash &&
                            files_are_unchanged(cached.stored.files, scan.reporter) &&
                            are_still_bad(scan, cached.stored.bad_ids);
                   },
               .build = [&](const Append& append) { CachedLengths::write(data_hash, scan_all(), append); }});
  const CachedLengths cached(file.payload);
  return checked_lengths(scan, cached.stored.lengths, cached.stored.bad_ids);
}

}  // namespace stoker::daemon
