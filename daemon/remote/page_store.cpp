#include "daemon/remote/page_store.hpp"

namespace stoker::daemon {
namespace {

/// Raise this with any change to the entries.
constexpr std::uint64_t kPageStoreVersion = 2;
constexpr std::uint64_t kPagesPerEntry = 64;
constexpr std::int64_t kStride = kPageBytes + Store::kChecksumBytes;

Store::Options store_options(const std::string& origin, std::span<const Object> objects) {
  std::uint64_t version = kPageStoreVersion;
  for (const Object& object : objects) version = common::derive(version, object.identity);
  // This store gets less of the budget than others, because it fills first and would leave no room for the
  // seek indexes.
  return {.kind = "shards", .version = version, .source = origin, .budget_eighths = 5};
}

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

PageStore::PageStore(const std::string& origin, std::span<const Object> objects)
    : store_(store_options(origin, objects)), marks_(store_options(origin, objects)) {}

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
