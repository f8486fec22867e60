#include "daemon/remote/sequential_reader.hpp"

#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

// In pages: requests of 4 MiB, for 64 MiB ahead of the reader, who may look back by 4 MiB.
constexpr std::uint64_t kSweepRun = 256;
constexpr std::uint64_t kSweepAhead = 4096;
constexpr std::uint64_t kSweepBehind = 256;

/// From one page to a later one. An object counts as a few pages at least, which limits the requests.
std::uint64_t pages_between(const Page& from, const Page& to) {
  std::uint64_t count = to.number;
  for (const Object* each = from.object; each != to.object; ++each)
    count += std::max(each->pages(), kSweepRun / 4);
  return count - from.number;
}

}  // namespace

SequentialReader::SequentialReader(std::span<const Object> objects, PageStore store,
                                   std::function<bool(const Object&)> keep, Reporter& reporter)
    : objects_(objects), store_(std::move(store)), keep_(std::move(keep)), reporter_(reporter) {}

void SequentialReader::read(const Object& object, std::uint64_t offset, std::span<char> out) {
  for (Page page{&object, offset / kPageBytes}; page.number * kPageBytes < offset + out.size(); ++page.number)
    page.copy(bytes_of(page), offset, out);
}

std::string_view SequentialReader::bytes_of(const Page& page) {
  if (!client_ || page < oldest_ || page > requested_) {
    client_.emplace(reporter_.timeout(), true);
    arrived_.clear();
    oldest_ = requested_ = page;
  }
  oldest_ = std::max(oldest_, {page.object, page.number - std::min(page.number, kSweepBehind)});
  arrived_.erase(arrived_.begin(), arrived_.lower_bound(oldest_));
  request_ahead(page);
  while (!arrived_.contains(page)) {
    reporter_.progress(proto::concat("indexing ", page.object->target.shown, ", file ",
                                     page.object - objects_.data() + 1, " of ", objects_.size(), ": ",
                                     proto::format_bytes(received_), " fetched", client_->trouble()));
    client_->step();
    store_.flush();
  }
  return arrived_.at(page);
}

void SequentialReader::request_ahead(const Page& page) {
  const auto take = [this](const Page& arrival, std::string_view bytes) {
    received_ += bytes.size();
    if (keep_(*arrival.object)) store_.save(arrival, bytes);
    if (arrival >= oldest_) arrived_.emplace(arrival, bytes);
  };
  while (requested_.object != std::to_address(objects_.end()) &&
         pages_between(page, requested_) < kSweepAhead) {
    const Object& object = *requested_.object;
    // Without ranges an object is one request, which is kept from running far ahead only by running alone.
    const bool alone = !object.ranged && object.pages() > kSweepRun;
    if (alone && &object != page.object) return;
    const std::uint64_t end =
        alone ? object.pages() : std::min(object.pages(), requested_.number + kSweepRun);
    client_->add(get_pages({requested_, end}, take));
    requested_ = end < object.pages() ? Page{&object, end} : Page{&object + 1, 0};
  }
}

}  // namespace stoker::daemon
