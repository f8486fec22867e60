// An input is a byte that chooses a stream, and then its lanes' cursors as a saved state has them.

#include "proto/text.hpp"
#include "tests/fuzz/shards.hpp"

namespace stoker::fuzz::cursors_target {
namespace {

using daemon::LaneCursor;
using proto::concat;
using Kind = daemon::StreamSample::Kind;

constexpr std::uint32_t kLanes = 2;
constexpr std::uint8_t kStreams = 5;

std::string stream_spec(std::uint8_t choice) {
  static const std::string lines = [] {
    std::string text;
    for (int id = 0; id < 40; ++id)
      text += concat(R"({"t": [)", id, id % 3 == 0 ? ", 1, 2, 3, 4" : "", "]}\n");
    return concat(R"({"kind": "jsonl", "paths": ")", save("cursors.jsonl", text), "\"}");
  }();
  const std::string stream =
      concat(R"({"kind": "stream", "lanes": 2, "buffer": "1MiB", "source": )", lines, "}");
  const std::string blend = concat(R"({"kind": "blend", "weights": {"a": 1, "b": 2}, "sources": {"a": )",
                                   stream, R"(, "b": )", lines, "}}");
  const std::string pack = R"({"kind": "pack", "length": 6, "field": "t", "eos": 0, "source": )";
  const std::array<std::string, kStreams> specs{
      stream, blend, pack + stream + "}", pack + blend + R"(, "overflow": "best_fit"})",
      concat(R"({"kind": "filter", "where": [["source", "==", "a"]], "source": )", blend, "}")};
  return specs.at(choice % kStreams);
}

/// A lane that is many rounds behind its neighbour is searched until the timeout, so that must be short.
struct HastyReporter final : daemon::Reporter {
  void progress(const std::string& /*text*/) override {}
  void warn(const std::string& /*text*/) override {}
  [[nodiscard]] common::Seconds timeout() const override { return common::Seconds(0.01); }
};

std::unique_ptr<daemon::StreamSource> open_stream(std::uint8_t choice, daemon::Reporter& reporter) {
  const test::ScopedVariable cache("STOKER_CACHE_DIR", "/dev/null/cache");
  return daemon::open_as_stream(proto::Document::parse(stream_spec(choice)), {.lanes = kLanes}, reporter);
}

/// Starts from these bytes, which are padded with zeros, and returns the cursors after some samples.
std::vector<LaneCursor> read_from(daemon::StreamSource& stream, std::string_view bytes, int samples) {
  std::vector<LaneCursor> cursors(kLanes, LaneCursor(stream.info().stream.value().cursor_words));
  for (LaneCursor& cursor : cursors)
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(cursor.data()), std::span(cursor).size_bytes()));
  stream.start({.key = 1, .shuffle = true}, cursors);
  Kind last = Kind::none;
  for (int count = 0; count < samples && last != Kind::end; ++count) {
    const daemon::StreamSample sample = stream.next([](std::int64_t /*id*/) { return false; });
    if (sample.kind == Kind::good) STOKER_CHECK(stream.knows(sample.id));
    last = sample.kind;
  }
  return last == Kind::good || stream.sources() > 0 ? stream.cursors() : cursors;
}

std::vector<std::string> seeds() {
  SilentReporter reporter;
  std::vector<std::string> inputs;
  for (std::uint8_t choice = 0; choice < kStreams; ++choice) {
    for (const int samples : {3, 50}) {
      std::string& input = inputs.emplace_back(1, static_cast<char>(choice));
      for (const LaneCursor& cursor : read_from(*open_stream(choice, reporter), {}, samples)) {
        for (const std::uint64_t word : cursor) input += little_endian(word);
      }
    }
  }
  return inputs;
}

bool run(std::string_view input) {
  HastyReporter reporter;
  const std::unique_ptr<daemon::StreamSource> stream = open_stream(take_byte(input), reporter);
  try {
    read_from(*stream, input, 12);
    return true;
  } catch (const std::runtime_error& error) {
    // On a busy machine, a sound cursor may meet the short timeout too.
    return std::string_view(error.what()).find("which is the timeout") != std::string_view::npos;
  }
}

const Target target{"cursors", seeds, run};

}  // namespace
}  // namespace stoker::fuzz::cursors_target
