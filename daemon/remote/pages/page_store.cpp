#include "daemon/remote/pages/page_store.hpp"

namespace stoker::daemon {
namespace {

/// Raise this with any change to the entries.
constexpr std::uint64_t kPageStoreVersion = 3;
constexpr std::uint64_t kPagesPerEntry = 64;
constexpr std::int64_t kStride = kPageBytes + Store::kChecksumBytes;

Store::Entry entry_of(const Page& page) {
  const Page first{page.object, page.number / kPagesPerEntry * kPagesPerEntry};
  return {first.key(),
          static_cast<std::int64_t>(std::min(kPagesPerEntry, page.object->pages() - first.number)),
          kPageBytes};
}

std::int64_t row_of(const Page& page) { return static_cast<std::int64_t>(page.number % kPagesPerEntry); }

/// Returns the part of the run that lies in the same entry as its first page.
PageRun within_entry(const PageRun& run) {
  return {run.first, std::min(run.end, (run.first.number / kPagesPerEntry + 1) * kPagesPerEntry)};
}

/// The marks are one empty row for each page. A page is marked if its row has a valid checksum.
Store::Entry marks_of(const Object& object) {
  return {object.identity, static_cast<std::int64_t>(object.pages()), 0};
}

}  // namespace

Store::Options PageStore::for_shards_beside(const Object& shard) {
  const std::string& address = shard.target.shown;
  // This store gets less of the budget than others, because it fills first and would leave them no room.
  return {.kind = "shards",
          .version = kPageStoreVersion,
          .source = address.substr(0, address.rfind('/') + 1),
          .budget_eighths = 5};
}

Store::Options PageStore::for_index(const Object& index) {
  return {.kind = "shards", .version = kPageStoreVersion, .source = index.target.shown};
}

void PageStore::reclaim(const Store::Options& options, std::span<const Object> objects) {
  std::uint64_t wanted = 0;
  for (const Object& object : objects) wanted += object.version.size;
  Store store(options);
  const std::uint64_t size = store.size();
  if (size == 0 || store.limit() == 0 || size + wanted <= store.limit()) return;
  // An object counts in full if any of its pages is kept.
  std::uint64_t kept = 0;
  for (const Object& object : objects) {
    if (store.contains(marks_of(object))) kept += object.version.size;
    if (kept >= size / 2) return;
  }
  store.remove_unless_in_use();
}

bool PageStore::read_ahead(const PageRun& run) {
  if (run == hinted_) return true;
  mark_rows_.resize(run.count() * Store::kChecksumBytes);
  if (!marks_.load(marks_of(*run.first.object), static_cast<std::int64_t>(run.first.number), run.count(),
                   mark_rows_.data())) {
    return false;
  }
  for (PageRun rest = run; rest.count() > 0; rest.first.number = within_entry(rest).end)
    store_.read_ahead(entry_of(rest.first), row_of(rest.first), within_entry(rest).count());
  hinted_ = run;
  return true;
}

std::optional<std::string_view> PageStore::load(const PageRun& run) {
  const Page& page = run.first;
  if (page.object != loaded_.first.object || page < loaded_.first || page.number >= loaded_.end) {
    loaded_ = {};
    const PageRun part = within_entry(run);
    loaded_rows_.resize(std::max<std::size_t>(loaded_rows_.size(), part.count() * kStride));
    if (!store_.load(entry_of(page), row_of(page), part.count(), loaded_rows_.data())) return std::nullopt;
    loaded_ = part;
  }
  const std::uint8_t* row = loaded_rows_.data() + (page.number - loaded_.first.number) * kStride;
  return std::string_view(reinterpret_cast<const char*>(row), kPageBytes);
}

void PageStore::save(const Page& page, std::string_view bytes) {
  loaded_ = {};
  const Page next{first_unwritten_.object, first_unwritten_.number + unwritten_.size() / kStride};
  if (page != next || row_of(page) == 0) flush();
  if (unwritten_.empty()) {
    if (!store_.admits(entry_of(page))) return;
    first_unwritten_ = page;
  }
  const auto* data = reinterpret_cast<const std::uint8_t*>(bytes.data());
  unwritten_.insert(unwritten_.end(), data, data + kPageBytes);
  unwritten_.resize(unwritten_.size() + Store::kChecksumBytes);
}

void PageStore::flush() {
  const std::int64_t count = std::ssize(unwritten_) / kStride;
  if (count == 0) return;
  const Page& first = first_unwritten_;
  if (store_.save(entry_of(first), row_of(first), count, unwritten_.data()))
    marks_.save(marks_of(*first.object), static_cast<std::int64_t>(first.number), count, unwritten_.data());
  unwritten_.clear();
}

}  // namespace stoker::daemon
