#include "daemon/remote/pages/sequential_reader.hpp"

#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

// These count pages. Requests of 4 MiB run up to 64 MiB ahead of the reader, which may go back by 4 MiB.
constexpr std::uint64_t kRequestPages = 256;
constexpr std::uint64_t kPagesAhead = 4096;
constexpr std::uint64_t kPagesBehind = 256;

/// Returns the distance from one page to a later one. Each object counts as a few pages at least, which
/// limits the number of requests.
std::uint64_t pages_between(const Page& from, const Page& to) {
  std::uint64_t count = to.number;
  for (const Object* each = from.object; each != to.object; ++each)
    count += std::max(each->pages(), kRequestPages / 4);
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
  oldest_ = std::max(oldest_, {page.object, page.number - std::min(page.number, kPagesBehind)});
  arrived_.erase(arrived_.begin(), arrived_.lower_bound(oldest_));
  request_ahead(page);
  while (!arrived_.contains(page)) {
    reporter_.progress(proto::concat("indexing ", page.object->target.shown, ": ",
                                     proto::format_bytes(received_), " fetched", client_->retry_note()));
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
         pages_between(page, requested_) < kPagesAhead) {
    const Object& object = *requested_.object;
    // Without ranges, an object is one request. A large one starts only when the reader reaches it, so that
    // it cannot run far ahead.
    const bool alone = !object.ranged && object.pages() > kRequestPages;
    if (alone && &object != page.object) return;
    const std::uint64_t end =
        alone ? object.pages() : std::min(object.pages(), requested_.number + kRequestPages);
    client_->add(get_pages({requested_, end}, take));
    requested_ = end < object.pages() ? Page{&object, end} : Page{&object + 1, 0};
  }
}

}  // namespace stoker::daemon
