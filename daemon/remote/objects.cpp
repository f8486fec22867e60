#include "daemon/remote/objects.hpp"

#include "common/ring/activity.hpp"
#include "daemon/cache/hash.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using common::derive;
using proto::concat;

constexpr std::uint64_t kStartBytes = 512;
/// A page that is this late is requested again, because its request may be stuck or its worker dead.
constexpr common::Seconds kLate(2);

void adopt_outcome(Outcome& outcome, Object& object) {
  outcome.check();
  if (outcome.version.size == 0) throw RemoteError(object.target.shown + " is empty: leave it out");
  object.version = std::move(outcome.version);
  object.ranged = outcome.ranged || object.version.size <= kStartBytes;
  object.start = std::move(outcome.body);
  object.identity = derive(derive(hash(object.start), object.version.size),
                           concat(unsigned_url(object.target.url), " ", object.version.tag));
}

/// Requests each object's size, version and first bytes. It uses GET, because a presigned URL does not allow
/// HEAD.
std::vector<Object> look_up(const std::vector<std::string>& addresses, Reporter& reporter) {
  Locator locator;
  std::vector<Object> objects;
  objects.reserve(addresses.size());
  for (const std::string& address : addresses) objects.push_back({locator.locate(address)});
  HttpClient client(reporter.timeout(), false);
  for (Object& object : objects) {
    client.add({.target = &object.target, .end = kStartBytes, .done = [&object](Outcome& outcome) {
                  adopt_outcome(outcome, object);
                }});
  }
  while (client.unfinished() > 0) {
    const std::size_t done = objects.size() - client.unfinished();
    reporter.progress(concat("checking ", objects[done].target.shown, client.retry_note()));
    client.step();
  }
  if (const auto found = std::ranges::find(objects, false, &Object::ranged); found != objects.end()) {
    reporter.warn(concat("the server of ", found->target.shown,
                         " ignores ranges, so what the cache directory ",
                         "has no room for will be very slow to read"));
  }
  return objects;
}

}  // namespace

ObjectReader::ObjectReader(const std::vector<std::string>& addresses, std::string origin,
                           bool (*skip_cache)(std::string_view start), Reporter& reporter)
    : objects_(look_up(addresses, reporter)),
      origin_(std::move(origin)),
      skip_cache_(skip_cache),
      timeout_(reporter.timeout()),
      store_(origin_, objects_) {
  begin_scan(reporter);
}

void ObjectReader::begin_scan(Reporter& reporter) {
  const auto keep = [this](const Object& object) { return !skip_cache_(object.start); };
  sequential_.emplace(objects_, PageStore(origin_, objects_), keep, reporter);
}

void ObjectReader::end_opening() {
  sequential_.reset();
  client_.reset();
}

void ObjectReader::read(std::size_t object, std::uint64_t offset, std::span<char> out) {
  if (sequential_) return sequential_->read(objects_[object], offset, out);
  bool fetched = false;
  for (auto rest = PageRun::around(objects_[object], offset, out.size()); rest.count() > 0;
       ++rest.first.number) {
    if (const auto bytes = fetched ? std::nullopt : find(rest)) {
      rest.first.copy(*bytes, offset, out);
    } else if (!std::exchange(fetched, true)) {
      fetch(rest, offset, out);
    }
    prefetched_.release(rest.first);
  }
}

std::optional<std::string_view> ObjectReader::find(const PageRun& run) {
  const Page& page = run.first;
  if (std::exchange(last_page_, {}) != page) {
    late_ = prefetched_.wait(page, std::min(kLate, timeout_ / 4), late_).value_or(late_);
    const auto bytes = prefetched_.load(page, buffer_.data()) ? std::string_view(buffer_) : store_.load(run);
    // A worker that waits for the network is not stalled, and its sample must not be taken for a bad one.
    common::Activity::heartbeat();
    if (!bytes) return std::nullopt;
    last_bytes_ = *bytes;
  }
  last_page_ = page;
  return last_bytes_;
}

void ObjectReader::fetch(const PageRun& run, std::uint64_t offset, std::span<char> out) {
  const auto take = [&](const Page& page, std::string_view bytes) {
    page.copy(bytes, offset, out);
    prefetched_.put(page, bytes);
    store_.save(page, bytes);
  };
  if (!client_) client_.emplace(timeout_, true);
  client_->add(get_pages(run, take));
  // These heartbeats are rare enough for the supervisor to warn of the wait, and frequent enough that it does
  // not kill the worker.
  for (auto last_heartbeat = common::Clock::now(); client_->unfinished() > 0; client_->step()) {
    if (common::Clock::now() - last_heartbeat < timeout_ / 3) continue;
    common::Activity::heartbeat();
    last_heartbeat = common::Clock::now();
  }
  store_.flush();
  common::Activity::heartbeat();
}

void ObjectReader::read_ahead(std::size_t object, std::uint64_t offset, std::uint64_t size) {
  if (noted_.empty())
    round_ = static_cast<PrefetchBuffer::Round>(common::Clock::now().time_since_epoch().count()) | 1U;
  const auto run = PageRun::around(objects_[object], offset, size);
  const bool stored = store_.read_ahead(run);
  for (Page page = run.first; page.number < run.end; ++page.number) {
    if (!prefetched_.retain(page) && !stored && prefetched_.await(page, round_)) noted_.push_back(page);
  }
}

void ObjectReader::start_reading_ahead() {
  if (noted_.empty()) return;
  if (!prefetcher_) prefetcher_.emplace(prefetched_, PageStore(origin_, objects_), timeout_);
  prefetcher_->fetch(noted_);
  noted_.clear();
}

}  // namespace stoker::daemon
