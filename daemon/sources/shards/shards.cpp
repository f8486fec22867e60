#include "daemon/sources/shards/shards.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <memory>
#include <system_error>

#include "common/errors.hpp"
#include "daemon/cache/bytes.hpp"
#include "daemon/cache/hash.hpp"
#include "daemon/sources/files/data_file.hpp"
#include "proto/address.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using common::BadSample;
using proto::BadSpec;
using proto::concat;

std::string cannot(std::string_view verb, const std::string& path) {
  const std::string why = std::generic_category().message(errno);
  return concat("cannot ", verb, " ", path, ": ", why);
}

Shards::State state_of(const struct stat& info) {
  return {Stamp::of(info), static_cast<std::uint64_t>(info.st_size)};
}

}  // namespace

Shards::Shards(const std::vector<std::string>& paths, const Indexed& indexed,
               Store::Options (*choose_store)(const Object& first), Reporter& reporter) {
  std::vector<ObjectAddress> addresses;
  for (std::size_t shard = 0; shard < paths.size(); ++shard) {
    if (proto::is_address(paths[shard]))
      addresses.push_back({paths[shard], indexed.empty() ? std::nullopt : indexed[shard]});
  }
  if (!addresses.empty()) {
    std::vector<Object> objects = look_up_objects(addresses, reporter);
    const Store::Options store = choose_store(objects[0]);
    objects_ = std::make_unique<ObjectReader>(std::move(objects), store, reporter);
  }
  shards_.reserve(paths.size());
  for (std::size_t objects = 0; const std::string& path : paths) {
    if (proto::is_address(path)) {
      const Object& object = (*objects_)[objects];
      shards_.push_back({object.target.shown, "", {{object.identity}, object.version.size}, {}, objects++});
      continue;
    }
    const std::unique_ptr<char, decltype(&std::free)> real(::realpath(path.c_str(), nullptr), std::free);
    struct stat info {};
    if (!real || ::stat(real.get(), &info) != 0) throw BadSpec(cannot("open", path));
    check_data_file(path, info);
    shards_.push_back({path, real.get(), state_of(info), {}, {}, FileWatch(path, info)});
    reporter.opened_file(path, shards_.back().watch.version());
    reporter.progress("checking " + path);
  }
}

Shards::Shards(const Shards& all, std::span<const std::size_t> numbers, Reporter& reporter) {
  std::vector<Object> objects;
  for (const std::size_t number : numbers) {
    const Shard& shard = all.shards_[number];
    shards_.push_back({shard.path, shard.real_path, shard.state, {}, {}, shard.watch});
    if (!shard.object) continue;
    shards_.back().object = objects.size();
    objects.push_back((*all.objects_)[*shard.object]);
  }
  if (!objects.empty())
    objects_ = std::make_unique<ObjectReader>(std::move(objects), all.objects_->store_options(), reporter);
}

std::string Shards::file_name(std::size_t shard) const {
  const std::optional<std::size_t> object = shards_[shard].object;
  std::string_view whole = object ? (*objects_)[*object].target.url : path(shard);
  if (object) whole = whole.substr(0, whole.find('?'));
  const std::string decoded = object ? percent_decoded(whole) : std::string(whole);
  return decoded.substr(decoded.rfind('/') + 1);
}

std::uint64_t Shards::copy_hash(std::size_t shard) const {
  return hash(concat(bytes_of(state(shard)), shards_[shard].real_path));
}

std::uint64_t Shards::size(std::size_t shard) const {
  return inflated(shard) ? shards_[shard].contents.bytes.size() : state(shard).size;
}

void Shards::append_location(std::size_t shard, std::uint64_t offset, std::string& text) const {
  std::array<char, 20> digits{};
  text.append(path(shard)).append(inflated(shard) ? ", inflated, at byte " : " at byte ");
  text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), offset).ptr);
}

void Shards::inflate(std::size_t shard, Cache& cache, Reporter& reporter) {
  if (inflated(shard)) return;
  reporter.progress("inflating " + path(shard));
  Contents contents = shards_[shard].object ? download(shards_[shard], cache, reporter)
                                            : open_compressed_contents(path(shard), cache, reporter);
  if (State{contents.state.stamp, contents.state.size} != state(shard))
    throw BadSpec(path(shard) + " changed while it was being opened: wait until it is written");
  shards_[shard].contents = std::move(contents);
}

Contents Shards::download(const Shard& shard, Cache& cache, Reporter& reporter) {
  const auto copy = [&](const Append& append) {
    std::string piece(std::size_t{1} << 20U, '\0');
    for (std::uint64_t offset = 0; offset < shard.state.size; offset += piece.size()) {
      piece.resize(std::min<std::uint64_t>(piece.size(), shard.state.size - offset));
      objects_->read(shard.object.value(), offset, piece);
      append(piece);
    }
  };
  return open_downloaded_contents(shard.path, {shard.state.stamp, shard.state.size}, copy, cache, reporter);
}

void Shards::read(std::size_t shard, std::uint64_t offset, std::span<char> out) {
  STOKER_CHECK(offset <= size(shard) && out.size() <= size(shard) - offset);
  if (out.empty()) return;
  if (inflated(shard)) {
    shards_[shard].contents.bytes.copy(out.data(), out.size(), offset);
    return;
  }
  if (const auto object = shards_[shard].object) return objects_->read(*object, offset, out);
  const int file = descriptor(shard);
  if (file < 0) throw FileChanged::gone(path(shard));
  ssize_t count = 0;
  // The check comes after the read, so that it covers a change made during it.
  do {
    count = common::read_fully(file, offset, out);
    if (count < 0) {
      const std::string why = cannot(concat("read byte ", offset, " of"), path(shard));
      // All files are closed, so that a stale handle does not fail every later read.
      open_ = {};
      throw BadSample(why);
    }
  } while (!shards_[shard].watch.confirm(file, path(shard)));
  if (count < std::ssize(out))
    throw BadSample(concat(path(shard), " ends at byte ", offset + count, ", short of its size"));
}

bool Shards::read_afresh(std::size_t shard, std::uint64_t offset, std::span<char> out) {
  const std::optional<std::size_t> object = fetched_object(shard);
  if (object) objects_->read_afresh(*object, offset, out);
  return object.has_value();
}

bool Shards::peek(std::size_t shard, std::uint64_t offset, std::span<char> out) {
  if (const auto object = fetched_object(shard)) return objects_->peek(*object, offset, out);
  read(shard, offset, out);
  return true;
}

bool Shards::is_in_flight(std::size_t shard, std::uint64_t offset, std::uint64_t size) const {
  const std::optional<std::size_t> object = fetched_object(shard);
  return object && objects_->is_in_flight(*object, offset, size);
}

void Shards::release(std::size_t shard, std::uint64_t offset, std::uint64_t size) {
  if (const auto object = fetched_object(shard)) objects_->release(*object, offset, size);
}

void Shards::reclaim_cache() const {
  if (objects_) objects_->reclaim_store();
}

void Shards::read_ahead(std::size_t shard, std::uint64_t offset, std::uint64_t size) {
  // To posix_fadvise, a size of 0 would mean all the rest of the file.
  if (size == 0 || inflated(shard)) return;
  if (const auto object = shards_[shard].object) return objects_->read_ahead(*object, offset, size);
  const int file = descriptor(shard);
  if (file >= 0)
    ::posix_fadvise(file, static_cast<off_t>(offset), static_cast<off_t>(size), POSIX_FADV_WILLNEED);
}

void Shards::start_reading_ahead() {
  if (objects_) objects_->start_reading_ahead();
}

void Shards::end_opening() {
  open_ = {};
  if (objects_) objects_->end_opening();
}

void Shards::begin_scan(bool (*skip_cache)(std::string_view start), Reporter& reporter) {
  if (objects_) objects_->begin_scan(skip_cache, reporter);
}

int Shards::descriptor(std::size_t shard) {
  Open& open = open_[shard % open_.size()];
  if (!open.file || open.shard != shard)
    open = {shard, common::open_file(shards_[shard].real_path.c_str(), O_RDONLY | O_NONBLOCK)};
  return open.file.get();
}

}  // namespace stoker::daemon
