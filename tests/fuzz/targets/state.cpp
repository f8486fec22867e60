// An input is a byte that picks the stream, four that say how the loader cuts it, and a saved state's text.

#include "proto/state.hpp"

#include "client/src/order/plan.hpp"
#include "proto/errors.hpp"
#include "tests/fuzz/target.hpp"

namespace stoker::fuzz::state_target {
namespace {

using namespace proto;

constexpr std::array<StreamIdentity, 6> kStreams{{{1, 0xa, 0, true, 1},
                                                  {10, 0xb, 1, false, 1},
                                                  {1000, 0xc, 2, true, 1},
                                                  {1000, 0xd, 3, true, 64},
                                                  {7, 0xe, 4, true, INT64_MAX},
                                                  {std::uint64_t{1} << 40U, 0xf, 5, true, 3}}};

std::vector<std::string> seeds() {
  std::vector<std::string> inputs;
  for (std::size_t i = 0; i < kStreams.size(); ++i) {
    const std::string loader{static_cast<char>(i), 3, 1, 1, static_cast<char>(i)};
    for (const Cursor& cursor : {Cursor{}, Cursor{9, 2, 5}, Cursor{INT64_MAX, 1, 1'000'000}}) {
      inputs.push_back(loader + write_state(kStreams[i], cursor).dump());
    }
  }
  return inputs;
}

Spec take_loader(std::string_view& input, const StreamIdentity& stream) {
  Spec spec;
  spec.seed = stream.seed;
  spec.shuffle = stream.shuffle;
  spec.shuffle_block = stream.shuffle_block;
  spec.batch_size = take_byte(input) % 16U + 1;
  const std::uint32_t world_size = take_byte(input) + 1U;
  spec.shard = Shard{take_byte(input) % world_size, world_size};
  spec.last_batch = static_cast<LastBatch>(take_byte(input) % kLastBatchNames.size());
  return spec;
}

void check_steps(const client::Plan& plan, Cursor cursor) {
  for (int step = 0; step < 3; ++step) {
    if (plan.ended(cursor)) cursor = plan.next_epoch(cursor);
    if (plan.ended(cursor)) return;
    const client::BatchRequest order = plan.request(cursor);
    STOKER_CHECK(order.ticket.real_rows <= order.ticket.rows && order.ticket.rows == order.ids.size());
    STOKER_CHECK(order.ticket.step < plan.steps(cursor));
    for (const std::int64_t id : order.ids) {
      STOKER_CHECK(static_cast<std::uint64_t>(id) < plan.identity().samples);
    }
    cursor = plan.advance(cursor);
  }
}

bool run(std::string_view input) {
  const StreamIdentity& stream = kStreams[take_byte(input) % kStreams.size()];
  const Spec spec = take_loader(input, stream);
  Cursor cursor;
  try {
    cursor = read_state(Document::parse(input), stream);
  } catch (const BadSpec&) {
    return false;
  }
  STOKER_CHECK(read_state(Document::parse(write_state(stream, cursor).dump()), stream) == cursor);
  check_steps(client::Plan(spec, stream.samples, stream.fingerprint), cursor);
  return true;
}

const Target target{"state", seeds, run};

}  // namespace

}  // namespace stoker::fuzz::state_target
