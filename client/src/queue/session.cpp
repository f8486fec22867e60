#include "client/src/queue/session.hpp"

#include "client/src/api/errors.hpp"
#include "client/src/order/draw_keys.hpp"
#include "client/src/queue/process_id.hpp"

namespace stoker::client {

using proto::concat;

Session::Session(OpenRequest request, Hooks hooks)
    : owner_(process_id()),
      spec_(request.spec),
      reader_(with_public_errors(
          [&] { return std::make_unique<QueueReader>(std::move(request), std::move(hooks)); })),
      opened_(reader_->opened()) {
  if (!spec_.batch_by) return;
  lengths_ = std::make_shared<const std::vector<double>>(
      with_public_errors([&] { return reader_->connection().ring().load_lengths(opened_->count); }));
}

Session::~Session() {
  try {
    close();
  } catch (const std::exception&) {
    // The connection ends all the same, and the queue with it.
  }
}

void Session::check_usable() {
  const auto locked = lock();
  reader().check();
}

bool Session::failed() {
  const auto locked = lock();
  return reader().failed();
}

void Session::set_shard(proto::Shard shard) {
  const auto locked = lock();
  reader().set_shard(shard);
}

bool Session::has_room() {
  const auto locked = lock();
  reader().check();
  return with_public_errors([&] { return reader().has_room(); });
}

void Session::post(BatchRequest request) {
  const auto locked = lock();
  check_ids(request.ids, "the sampler");
  with_public_errors([&] { reader().post(std::move(request)); });
}

std::shared_ptr<BatchData> Session::take() {
  const auto locked = lock();
  reader().check();
  if (!reader().has_pending()) throw Error("no batch has been requested, so none can be taken");
  return with_public_errors([&] { return reader().take(); });
}

bool Session::await_room() {
  const auto locked = lock();
  if (!has_room() && !reader().has_pending()) with_public_errors([&] { reader().take(); });
  return has_room();
}

std::shared_ptr<BatchData> Session::peek() {
  const auto locked = lock();
  return with_public_errors([&] { return reader().peek(); });
}

void Session::cancel() {
  const auto locked = lock();
  with_public_errors([&] { reader().cancel(); });
}

std::shared_ptr<BatchData> Session::fetch(std::span<const std::int64_t> ids, std::uint64_t epoch) {
  const auto locked = lock();
  reader().check();
  check_ids(ids, "fetch");
  const auto rows = static_cast<std::uint32_t>(ids.size());
  const BatchRequest request{{epoch, 0, 0, rows, rows, fetch_key(spec_.seed, epoch)},
                             {ids.begin(), ids.end()}};
  return with_public_errors([&] { return reader().fetch(request, closing_); });
}

std::vector<std::string> Session::names(std::span<const std::int64_t> ids) {
  const auto locked = lock();
  reader().check();
  check_in_range(ids, "names");
  std::vector<std::string> found = with_public_errors([&] { return reader().names(ids, closing_); });
  if (found.size() == ids.size()) return found;
  if (opened_->stream) throw SpecError("names: a stream knows only the ids that its batches have");
  throw SpecError(
      "names: the samples of a Python dataset have no names: look the ids up in the dataset, or have it "
      "return each sample's name as a field");
}

void Session::check_ids(std::span<const std::int64_t> ids, const char* who) const {
  if (ids.empty() || ids.size() > proto::kMaxRows) {
    throw SpecError(concat(who, ": a batch has from 1 to ", proto::kMaxRows, " ids, not ", ids.size()));
  }
  check_in_range(ids, who);
}

void Session::check_in_range(std::span<const std::int64_t> ids, const char* who) const {
  // A Python dataset need not have a length, and then judges its ids for itself.
  if (opened_->count == 0) return;
  for (const std::int64_t id : ids) {
    if (static_cast<std::uint64_t>(id) < opened_->count) continue;
    throw SpecError(concat(who, ": there is no sample ", id, "; the ids are 0 to ", opened_->count - 1));
  }
}

std::vector<int> Session::worker_pids() {
  const auto locked = lock();
  const common::Ring& ring = reader().connection().ring();
  std::vector<int> pids(ring.shape().workers);
  for (common::WorkerId id = 0; id < pids.size(); ++id) pids[id] = static_cast<int>(ring.worker(id).pid);
  return pids;
}

proto::QueueStatus Session::status() {
  const auto locked = lock();
  return with_public_errors([&] { return reader().status(); });
}

void Session::close() {
  if (process_id() != owner_) return;
  closing_ = true;
  const auto locked = lock();
  // A signal handler may call this from within a fetch or a restart. The destructor then does the rest.
  if (reader_ && !reader_->busy())
    last_messages_ = with_public_errors([&] { return std::exchange(reader_, nullptr)->close(); });
}

LastMessages Session::take_last_messages() {
  if (process_id() != owner_) return {};
  const auto locked = lock();
  return std::exchange(last_messages_, {});
}

void Session::check_owner() const {
  if (process_id() == owner_) return;
  throw Error(concat("this loader belongs to process ", owner_, ", and cannot be used in its forked child"));
}

std::unique_lock<std::recursive_mutex> Session::lock() {
  check_owner();
  return std::unique_lock(mutex_);
}

QueueReader& Session::reader() {
  if (closing_) throw Error("the loader is closed");
  if (reader_->busy()) throw Error("a signal handler cannot use the loader in the middle of this call to it");
  return *reader_;
}

}  // namespace stoker::client
