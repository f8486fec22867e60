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
  const Page next{first_unwritten_.object, first_unwritten_.number + unwritten_.size() / row_.size()};
  if (page != next || row_of(page) == 0) flush();
  if (unwritten_.empty()) {
    if (!store_.admits(entry_of(page))) return;
    first_unwritten_ = page;
  }
  const auto* data = reinterpret_cast<const std::uint8_t*>(bytes.data());
  unwritten_.insert(unwritten_.end(), data, data + kPageBytes);
  unwritten_.resize(unwritten_.size() + Store::kSealBytes);
}

void PageStore::flush() {
  if (unwritten_.empty()) return;
  store_.save(entry_of(first_unwritten_), row_of(first_unwritten_), std::ssize(unwritten_) / std::ssize(row_),
              unwritten_.data());
  unwritten_.clear();
}

}  // namespace stoker::daemon
