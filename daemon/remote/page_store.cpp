#include "daemon/remote/page_store.hpp"

namespace stoker::daemon {
namespace {

/// Raise it with any change to the entries.
constexpr std::uint64_t kPageStoreVersion = 1;
constexpr std::uint64_t kPagesPerEntry = 64;

Store::Options store_options(const std::string& origin, std::span<const Object> objects) {
  std::uint64_t version = kPageStoreVersion;
  for (const Object& object : objects) version = common::derive(version, object.identity);
  // Less than other stores, since shards come first and would leave the seek indexes no room.
  return {.kind = "shards", .version = version, .source = origin, .eighths = 5};
}

Store::Entry entry_of(const Page& page) {
  const Page first{page.object, page.number / kPagesPerEntry * kPagesPerEntry};
  return {first.key(),
          static_cast<std::int64_t>(std::min(kPagesPerEntry, page.object->pages() - first.number)),
          kPageBytes};
}

std::int64_t row_of(const Page& page) { return static_cast<std::int64_t>(page.number % kPagesPerEntry); }

}  // namespace

PageStore::PageStore(const std::string& origin, std::span<const Object> objects)
    : store_(store_options(origin, objects)), row_(kPageBytes + Store::kSealBytes) {}

bool PageStore::holds(const Page& page) { return store_.has_seal(entry_of(page), row_of(page)); }

std::optional<std::string_view> PageStore::load(const Page& page) {
  if (!store_.load(entry_of(page), row_of(page), 1, row_.data())) return std::nullopt;
  return std::string_view(reinterpret_cast<const char*>(row_.data()), kPageBytes);
}

void PageStore::save(const Page& page, std::string_view bytes) {
  if (!store_.admits(entry_of(page))) return;
  bytes.copy(reinterpret_cast<char*>(row_.data()), kPageBytes);
  store_.save(entry_of(page), row_of(page), 1, row_.data());
}

}  // namespace stoker::daemon
