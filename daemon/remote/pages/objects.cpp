#include "daemon/remote/pages/objects.hpp"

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

void describe_from_reply(Outcome& outcome, Object& object) {
  outcome.check();
  if (outcome.version.size == 0) throw RemoteError(object.target.shown + " is empty: leave it out");
  object.ranged = outcome.ranged || outcome.version.size <= kStartBytes;
  if (object.indexed) {
    if (outcome.version.size == object.version.size) return;
    throw RemoteError(describe_other_size(object.target.shown, outcome.version.size, object.version.size));
  }
  object.version = std::move(outcome.version);
  object.start = std::move(outcome.body);
  object.identity = derive(derive(hash(object.start), object.version.size),
                           concat(unsigned_url(object.target.url), " ", object.version.tag));
}

void describe_from_index(const IndexedContents& contents, Object& object) {
  object.version.size = contents.size;
  object.indexed = true;
  object.identity = derive(derive(contents.hash, contents.size), unsigned_url(object.target.url));
}

}  // namespace

std::vector<Object> look_up_objects(const std::vector<ObjectAddress>& addresses, Reporter& reporter) {
  Locator locator;
  std::vector<Object> objects;
  objects.reserve(addresses.size());
  HttpClient client(reporter.timeout(), false);
  std::vector<const Object*> asked;
  for (const auto& [address, indexed] : addresses) {
    Object& object = objects.emplace_back(Object{locator.locate(address)});
    if (indexed) describe_from_index(*indexed, object);
    // The first object is always requested, so that a wrong address or wrong credentials fail the opening.
    if (indexed && !asked.empty()) continue;
    // The request is a GET, because a presigned URL does not allow HEAD.
    client.add({.target = &object.target, .end = kStartBytes, .done = [&object](Outcome& outcome) {
                  describe_from_reply(outcome, object);
                }});
    asked.push_back(&object);
  }
  while (client.unfinished() > 0) {
    const std::size_t done = asked.size() - client.unfinished();
    reporter.progress(concat("checking ", asked[done]->target.shown, client.retry_note()));
    client.step();
  }
  for (Object& object : objects) {
    if (object.indexed) object.ranged = asked.front()->ranged;
  }
  if (const auto found = std::ranges::find(objects, false, &Object::ranged); found != objects.end()) {
    reporter.warn(concat("the server of ", found->target.shown,
                         " ignores ranges, so what the cache directory ",
                         "has no room for will be very slow to read"));
  }
  return objects;
}

ObjectReader::ObjectReader(std::vector<Object> objects, Store::Options store, Reporter& reporter)
    : objects_(std::move(objects)),
      store_options_(std::move(store)),
      reporter_(&reporter),
      timeout_(reporter.timeout()),
      store_(store_options_) {}

void ObjectReader::begin_scan(bool (*skip_cache)(std::string_view start), Reporter& reporter) {
  reporter_ = &reporter;
  const auto keep = [skip_cache](const Object& object) { return !skip_cache(object.start); };
  sequential_.emplace(objects_, PageStore(store_options_), keep, reporter);
}

void ObjectReader::end_opening() {
  reporter_ = nullptr;
  sequential_.reset();
  client_.reset();
  last_page_ = {};
  store_ = PageStore(store_options_);
}

void ObjectReader::read(std::size_t object, std::uint64_t offset, std::span<char> out) {
  if (sequential_) return sequential_->read(objects_[object], offset, out);
  const PageRun rest = copy_kept(PageRun::around(objects_[object], offset, out.size()), offset, out);
  if (rest.count() > 0) fetch(rest, offset, out);
  release(object, offset, out.size());
}

void ObjectReader::read_afresh(std::size_t object, std::uint64_t offset, std::span<char> out) {
  last_page_ = {};
  fetch(PageRun::around(objects_[object], offset, out.size()), offset, out);
}

bool ObjectReader::peek(std::size_t object, std::uint64_t offset, std::span<char> out) {
  return copy_kept(PageRun::around(objects_[object], offset, out.size()), offset, out).count() == 0;
}

PageRun ObjectReader::copy_kept(PageRun run, std::uint64_t offset, std::span<char> out) {
  for (; run.count() > 0; ++run.first.number) {
    const std::optional<std::string_view> bytes = find(run);
    if (!bytes) break;
    run.first.copy(*bytes, offset, out);
  }
  return run;
}

bool ObjectReader::is_in_flight(std::size_t object, std::uint64_t offset, std::uint64_t size) const {
  const auto run = PageRun::around(objects_[object], offset, size);
  for (Page page = run.first; page.number < run.end; ++page.number) {
    if (prefetched_.is_in_flight(page)) return true;
  }
  return false;
}

void ObjectReader::release(std::size_t object, std::uint64_t offset, std::uint64_t size) {
  const auto run = PageRun::around(objects_[object], offset, size);
  for (Page page = run.first; page.number < run.end; ++page.number) prefetched_.release(page);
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
    if (reporter_ != nullptr)
      reporter_->progress(concat("reading ", run.first.object->target.shown, client_->retry_note()));
    if (common::Clock::now() - last_heartbeat < timeout_ / 3) continue;
    common::Activity::heartbeat();
    last_heartbeat = common::Clock::now();
  }
  store_.flush();
  common::Activity::heartbeat();
}

void ObjectReader::read_ahead(std::size_t object, std::uint64_t offset, std::uint64_t size) {
  if (noted_.empty())
    fetch_id_ = static_cast<PrefetchBuffer::FetchId>(common::Clock::now().time_since_epoch().count()) | 1U;
  const auto run = PageRun::around(objects_[object], offset, size);
  const bool stored = store_.read_ahead(run);
  for (Page page = run.first; page.number < run.end; ++page.number) {
    if (!prefetched_.retain(page) && !stored && prefetched_.await(page, fetch_id_)) noted_.push_back(page);
  }
}

void ObjectReader::start_reading_ahead() {
  if (noted_.empty()) return;
  if (!prefetcher_) prefetcher_.emplace(prefetched_, PageStore(store_options_), timeout_);
  prefetcher_->fetch(noted_);
  noted_.clear();
}

}  // namespace stoker::daemon
