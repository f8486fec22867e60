#include "daemon/remote/http/replica_tags.hpp"

#include <array>
#include <cstring>
#include <mutex>
#include <unordered_map>

#include "common/random.hpp"
#include "daemon/cache/directory.hpp"
#include "daemon/cache/hash.hpp"

namespace stoker::daemon {
namespace {

constexpr const char* kReplicasKind = "replicas";
/// Raise this with any change to the entries.
constexpr std::uint64_t kReplicasVersion = 1;
/// This many take about 4 MiB.
constexpr std::size_t kMostUnsavedTags = 100'000;

/// An entry has one row, which is the hash of a tag.
using TagRow = std::array<std::uint8_t, sizeof(std::uint64_t) + Store::kChecksumBytes>;
/// The hash of each object's tag, by the object's key.
using TagHashes = std::unordered_map<std::uint64_t, std::uint64_t>;

/// The tags that this process has found on sites that are not known to have replicas. A worker inherits those
/// of its template.
struct UnsavedTags {
  std::mutex mutex;
  std::map<std::string, TagHashes> by_site;
};

UnsavedTags& unsaved_tags() {
  static UnsavedTags tags;
  return tags;
}

std::uint64_t object_key(const std::string& url, const Version& version) {
  return common::derive(hash(unsigned_url(url)), version.size);
}

Store replica_store(const std::string& site) {
  return Store({.kind = kReplicasKind, .version = kReplicasVersion, .source = site, .budget_eighths = 8});
}

std::optional<std::uint64_t> load_tag(Store& store, std::uint64_t key) {
  TagRow row{};
  std::uint64_t tag = 0;
  if (!store.load({key, 1, sizeof(tag)}, 0, 1, row.data())) return std::nullopt;
  std::memcpy(&tag, row.data(), sizeof(tag));
  return tag;
}

void save_tag(Store& store, std::uint64_t key, std::uint64_t tag) {
  if (load_tag(store, key) == tag) return;
  TagRow row{};
  std::memcpy(row.data(), &tag, sizeof(tag));
  store.save({key, 1, sizeof(tag)}, row.data());
}

}  // namespace

bool ReplicaTags::prefers_other_tag(const std::string& url, const Version& found) {
  std::optional<Store>& store = store_for(url);
  const std::optional<std::uint64_t> earlier =
      store ? load_tag(*store, object_key(url, found)) : std::nullopt;
  return earlier && *earlier != hash(found.tag);
}

void ReplicaTags::note_version(const std::string& url, const Version& version) {
  if (std::optional<Store>& store = store_for(url))
    return save_tag(*store, object_key(url, version), hash(version.tag));
  const std::scoped_lock lock(unsaved_tags().mutex);
  TagHashes& tags = unsaved_tags().by_site[site_of(url)];
  if (tags.size() < kMostUnsavedTags) tags[object_key(url, version)] = hash(version.tag);
}

void ReplicaTags::note_replicas(const std::string& url) {
  std::optional<Store>& store = store_for(url);
  if (!store) store = replica_store(site_of(url));
  TagHashes tags;
  {
    const std::scoped_lock lock(unsaved_tags().mutex);
    tags.swap(unsaved_tags().by_site[site_of(url)]);
  }
  for (const auto& [key, tag] : tags) save_tag(*store, key, tag);
}

std::optional<Store>& ReplicaTags::store_for(const std::string& url) {
  const std::string site = site_of(url);
  const auto [found, is_new] = stores_.try_emplace(site);
  std::error_code ignored;
  if (is_new && std::filesystem::exists(cache_path(kReplicasKind, site), ignored))
    found->second = replica_store(site);
  return found->second;
}

}  // namespace stoker::daemon
