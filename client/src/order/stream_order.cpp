#include "client/src/order/stream_order.hpp"

#include <algorithm>
#include <atomic>
#include <nlohmann/json.hpp>
#include <stoker/errors.hpp>

#include "client/src/order/draw_keys.hpp"
#include "client/src/queue/batch_data.hpp"
#include "proto/ascii.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::client {
namespace {

using proto::BadSpec;
using proto::concat;

/// The words are saved as one text, so that every state has the same members, as torch.distributed.checkpoint
/// requires, and no reader of JSON rounds them.
std::string words_to_text(std::span<const std::uint64_t> words) {
  std::string text;
  for (const std::uint64_t word : words) text.append(text.empty() ? "" : " ").append(std::to_string(word));
  return text;
}

std::vector<std::uint64_t> words_in_text(std::string_view text) {
  std::vector<std::uint64_t> words;
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find(' ', start), text.size());
    const std::optional<std::uint64_t> word = proto::whole_number(text.substr(start, end - start));
    if (!word) throw BadSpec("the saved state: cursors must be what state_dict() gave");
    words.push_back(*word);
  }
  return words;
}

void check_stream_options(const proto::Spec& spec, const proto::StreamShape& shape, std::uint32_t ranks) {
  const auto refuse = [](bool given, std::string_view option, std::string_view reason) {
    if (given) throw BadSpec(concat(option, " cannot be used with a stream", reason));
  };
  refuse(spec.shuffle_block > 1, "shuffle_block", ", which shuffles within its buffer");
  refuse(spec.last_batch == proto::LastBatch::rollover && !shape.endless, R"(last_batch="rollover")",
         " that ends: set repeat=True and steps, so that each epoch goes on where the last one stopped");
  if (shape.lanes % ranks == 0) return;
  throw BadSpec(concat("the stream's ", shape.lanes, " lanes cannot be dealt evenly to ", ranks,
                       " ranks: set lanes to a multiple of every world size that you may use, such as ",
                       (shape.lanes / ranks + 1) * ranks));
}

const Cursor& earliest(const std::vector<Cursor>& cursors) {
  return *std::ranges::min_element(cursors, {},
                                   [](const Cursor& each) { return std::pair(each.epoch, each.position); });
}

[[noreturn]] void refuse_other_moment(std::size_t rank, const Cursor& own, const Cursor& other) {
  throw BadSpec(concat("the saved states are not of one moment: rank ", rank, " was at step ", own.position,
                       " of epoch ", own.epoch, ", and another at step ", other.position, " of epoch ",
                       other.epoch));
}

}  // namespace

StreamOrder::StreamOrder(const proto::Spec& spec, const proto::Opened& queue)
    : shape_(queue.stream.value()),
      shard_(spec.shard.value_or(proto::Shard())),
      own_lanes_(shape_.lanes / shard_.world_size),
      batch_size_(spec.batch_size),
      seed_(spec.seed),
      steps_(spec.steps),
      identity_(make_identity("stream", queue.fingerprint, spec.seed)) {
  check_stream_options(spec, shape_, shard_.world_size);
  identity_.emplace_back("lanes", proto::Document(shape_.lanes));
  identity_.emplace_back("shuffle", proto::Document(spec.shuffle));
  StreamOrder::start({});
}

void StreamOrder::start(const Cursor& cursor) {
  // An order that replaces this one on the same queue must not repeat a series.
  static std::atomic<std::uint64_t> series = 0;
  request_ = {.series = ++series, .lanes = own_lanes_, .cursors = own_lanes(cursor.lanes)};
  ahead_ = {.epoch = cursor.epoch, .position = cursor.position};
  exhausted_ = false;
}

std::optional<Step> StreamOrder::next() {
  if (ended(ahead_)) {
    if (!shape_.endless) return std::nullopt;
    ahead_ = {.epoch = ahead_.epoch + 1};
  }
  const std::uint64_t step = ahead_.position++;
  std::string payload = proto::encode(request_);
  ++request_.number;
  ++request_.cursors.batches_on;
  const proto::Ticket ticket{.epoch = ahead_.epoch,
                             .step = step,
                             .position = first_sampler_position(shard_.rank) + step * batch_size_,
                             .rows = batch_size_,
                             .real_rows = batch_size_,
                             .key = epoch_key(seed_, ahead_.epoch),
                             .payload_bytes = static_cast<std::uint32_t>(payload.size())};
  return Step{{ticket, std::vector<std::int64_t>(batch_size_), std::move(payload)}, ahead_};
}

bool StreamOrder::accept(const BatchData& batch, Cursor& after) {
  exhausted_ = batch.request.ticket.rows == 0;
  if (exhausted_) return false;
  request_.cursors.words = batch.lane_cursors;
  request_.cursors.batches_on =
      request_.number - (proto::decode_lane_request(batch.request.payload).number + 1);
  after.lanes = request_.cursors;
  after.lanes.batches_on = 0;
  return true;
}

bool StreamOrder::ended(const Cursor& cursor) const {
  return exhausted_ || (steps_ && cursor.position >= *steps_);
}

Cursor StreamOrder::epoch_start(const Cursor& from, std::uint64_t epoch) {
  // A loader that is only told a later epoch cannot know where the lanes would be. It starts them in an order
  // of that epoch's own, so that it does not repeat the first epoch.
  const bool has_moved = !from.lanes.words.empty() || from.lanes.batches_on > 0;
  const bool goes_on = shape_.endless && epoch == from.epoch + 1 && has_moved;
  return {.epoch = epoch, .lanes = goes_on ? from.lanes : proto::LaneCursors{.first_epoch = epoch}};
}

std::uint64_t StreamOrder::steps(const Cursor& /*cursor*/) const {
  if (has_length()) return steps_.value();
  throw Error(shape_.endless
                  ? "an endless stream has no length: set steps to the number of batches in an epoch"
                  : "the length of a stream with repeat=False is not known until it has been read");
}

Cursor StreamOrder::after_steps(const Cursor& cursor, std::uint64_t steps) const {
  if (steps < cursor.position) throw Error("a stream cannot go back to an earlier step: load a saved state");
  Cursor later = cursor;
  later.lanes.batches_on += steps - std::exchange(later.position, steps);
  return later;
}

proto::LaneCursors StreamOrder::own_lanes(proto::LaneCursors given) const {
  const std::uint32_t first = shard_.rank * own_lanes_;
  const std::size_t count = given.words.size() / shape_.cursor_words;
  if (count > 0) {
    if (first < given.first_lane || first + own_lanes_ > given.first_lane + count) {
      throw BadSpec(concat("the saved state is that of rank ", given.first_lane / count, " of ",
                           shape_.lanes / count, ", and this is rank ", shard_.rank, " of ",
                           shard_.world_size,
                           ". A stream's state belongs to its rank: save every rank's state, and give "
                           "load_state_dict the list of them all"));
    }
    const auto own = std::span(given.words)
                         .subspan(std::size_t{first - given.first_lane} * shape_.cursor_words,
                                  std::size_t{own_lanes_} * shape_.cursor_words);
    given.words = std::vector(own.begin(), own.end());
  }
  given.first_lane = first;
  return given;
}

std::string StreamOrder::save(const Cursor& cursor) const {
  const proto::LaneCursors lanes = own_lanes(cursor.lanes);
  return write_position(identity_, cursor,
                        {{"rank", proto::Document(shard_.rank)},
                         {"world_size", proto::Document(shard_.world_size)},
                         {"first_epoch", proto::Document(lanes.first_epoch)},
                         {"batches_on", proto::Document(lanes.batches_on)},
                         {"cursors", proto::Document(words_to_text(lanes.words))}});
}

Cursor StreamOrder::load(const proto::Document& state) {
  Cursor cursor;
  if (const auto states = state.list()) {
    const std::vector<Cursor> ranks = load_all(*states);
    cursor = ranks.size() == shard_.world_size ? ranks[shard_.rank] : join(ranks);
  } else {
    cursor = load_one(state);
  }
  static_cast<void>(own_lanes(cursor.lanes));
  return cursor;
}

Cursor StreamOrder::load_one(const proto::Document& state) const {
  const auto differs = [&](std::string_view name) {
    return state[name].json() !=
           std::ranges::find(identity_, name, &StateMembers::value_type::first)->second.json();
  };
  if (!differs("order") && !differs("lanes") && differs("fingerprint")) {
    throw BadSpec(
        "the saved state is of another stream: that had other files, other sources in its blend, another "
        "buffer or other columns, or was packed with another tokenizer, field, eos or overflow");
  }
  Cursor cursor = read_position(identity_, state);
  const proto::Arguments saved(state, "the saved state");
  const std::int64_t ranks = saved.integer("world_size", 1, shape_.lanes);
  const std::int64_t lanes = shape_.lanes / ranks;
  cursor.lanes = {static_cast<std::uint64_t>(saved.integer("first_epoch", 0, INT64_MAX)),
                  static_cast<std::uint32_t>(saved.integer("rank", 0, ranks - 1) * lanes),
                  words_in_text(state["cursors"].text().value_or("?")),
                  static_cast<std::uint64_t>(saved.integer("batches_on", 0, INT64_MAX))};
  if (!cursor.lanes.words.empty() && std::ssize(cursor.lanes.words) != lanes * shape_.cursor_words)
    throw BadSpec("the saved state: cursors must be what state_dict() gave");
  if (cursor.lanes.batches_on > 0 && ranks != shard_.world_size) {
    throw BadSpec(
        concat("the saved state was taken just after a trainer had skipped batches, so it resumes only on ",
               ranks, " ranks"));
  }
  return cursor;
}

std::vector<Cursor> StreamOrder::load_all(const std::vector<proto::Document>& states) const {
  std::vector<Cursor> cursors;
  for (const proto::Document& state : states) {
    cursors.push_back(load_one(state));
    if (state["world_size"].integer() == std::ssize(states)) continue;
    throw BadSpec(concat("the list has ", states.size(), " saved states, but they are of ",
                         state["world_size"].dump(), " ranks: give one state of each rank"));
  }
  if (cursors.empty()) throw BadSpec("the list of saved states is empty");
  std::ranges::sort(cursors, {}, [](const Cursor& each) { return each.lanes.first_lane; });
  const Cursor& first = earliest(cursors);
  for (std::size_t rank = 0; rank < cursors.size(); ++rank) {
    const Cursor& own = cursors[rank];
    if (own.lanes.first_lane != rank * (shape_.lanes / cursors.size()))
      throw BadSpec(concat("the list of saved states does not have exactly one of rank ", rank));
    // One rank may have ended the pass that another is still in.
    if (shape_.endless && std::pair(own.epoch, own.position) > std::pair(first.epoch + 1, std::uint64_t{0}))
      refuse_other_moment(rank, own, first);
  }
  return cursors;
}

Cursor StreamOrder::join(std::vector<Cursor> cursors) const {
  Cursor joined = earliest(cursors);
  joined.lanes.first_lane = 0;
  joined.lanes.words.clear();
  const std::size_t words = shape_.lanes / cursors.size() * shape_.cursor_words;
  for (std::size_t rank = 0; rank < cursors.size(); ++rank) {
    proto::LaneCursors& own = cursors[rank].lanes;
    if (!shape_.endless && cursors[rank].epoch > joined.epoch && own.words.empty()) {
      // This rank had finished the epoch that another was still reading.
      own.words.assign(words, proto::kEndedLaneWord);
    } else if (own.first_epoch != joined.lanes.first_epoch || own.batches_on != joined.lanes.batches_on) {
      refuse_other_moment(rank, cursors[rank], joined);
    }
    own.words.resize(words);
    joined.lanes.words.insert(joined.lanes.words.end(), own.words.begin(), own.words.end());
  }
  if (std::ranges::all_of(joined.lanes.words, [](std::uint64_t word) { return word == 0; }))
    joined.lanes.words.clear();
  return joined;
}

}  // namespace stoker::client
