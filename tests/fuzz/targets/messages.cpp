// An input is a byte that says how it arrives, and then one message's body or a connection's bytes.

#include "proto/messages.hpp"

#include "common/channel.hpp"
#include "common/socket.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/frames.hpp"

namespace stoker::fuzz::messages_target {
namespace {

using namespace proto;
using test::frame;

/// Any other first byte is the number of bytes that the socket gets at a time.
constexpr char kUnframed = 0;

std::vector<std::string> seeds() {
  Open open;
  open.spec = Document::parse(R"({"source": {"kind": "idx"}, "batch_size": 2, "timeout": 0.5})");
  open.environment = {"A=b"};
  open.cpus = {0, 1};
  open.share = {"sweep", 0, open.spec};
  open.limits = {.soft = {1}, .hard = {UINT64_MAX}, .nice = -1, .memory_nodes = {1}};
  Opened opened;
  opened.fields = {{"image", FieldType::of_bytes()}, {"label", {FieldKind::tensor, DType::int64, {2, 3}}}};
  opened.classes = {"cat"};
  Status status;
  QueueStatus& queue = status.queues.emplace_back();
  queue.samples_per_second = 0.1;
  queue.consumers.emplace_back();
  queue.workers.emplace_back().sample = 7;
  const std::vector<Message> messages{open,
                                      opened,
                                      status,
                                      Progress{"scanning"},
                                      Warning{"\xff"},
                                      Refused{"no"},
                                      Killed{{.message = "died", .pid = 12, .signal = 9}},
                                      Healed{"replaced", {.total = UINT64_MAX}},
                                      StartWorker{UINT32_MAX},
                                      WorkerSetup{},
                                      WorkerStarted{},
                                      AskStatus{},
                                      AskNames{1, {0, -1}},
                                      Names{1, {"a.jpg"}},
                                      Stop{},
                                      KillQueue{"1"},
                                      Join{3, 0.5},
                                      ScheduleBatch{1, {{.rows = 2}, {4, 5}, "x"}},
                                      BatchScheduled{},
                                      Release{},
                                      MemberDropped{"late"}};
  std::vector<std::string> inputs;
  for (const Message& message : messages) {
    inputs.push_back(kUnframed + encode(message));
    inputs.push_back('\x20' + frame(encode(message)) + frame(encode(Stop{})));
  }
  return inputs;
}

void check_round_trip(const Message& message) {
  const std::string bytes = encode(message);
  try {
    STOKER_CHECK(encode(decode(bytes)) == bytes);
  } catch (const BadMessage& error) {
    throw common::Bug(std::string("an accepted message cannot be passed on: ") + error.what());
  }
}

/// Returns whether a whole message came.
bool receive(std::string_view bytes, std::size_t piece) {
  auto ends = common::socket_pair();
  common::Channel channel(std::move(ends.second));
  bool any = false;
  while (!bytes.empty()) {
    STOKER_CHECK(common::write_all(ends.first.get(), bytes.substr(0, piece)));
    bytes.remove_prefix(std::min(piece, bytes.size()));
    for (; const auto received = channel.try_receive(); any = true) check_round_trip(received->message);
  }
  ends.first.reset();
  STOKER_CHECK(!channel.try_receive() && channel.ended());
  return any;
}

bool run(std::string_view input) {
  const std::uint8_t piece = take_byte(input);
  try {
    if (piece != kUnframed) return receive(input, piece);
    check_round_trip(decode(input));
    return true;
  } catch (const BadMessage&) {
    return false;
  }
}

const Target target{"messages", seeds, run};

}  // namespace

}  // namespace stoker::fuzz::messages_target
