#include "daemon/remote/aws/key_renewer.hpp"

#include <csignal>
#include <thread>

#include "common/fd.hpp"
#include "common/processes.hpp"
#include "proto/text.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/support.hpp"

namespace stoker::daemon::key_renewer_test {

using common::Seconds;
using test::has;
using State = KeyRenewer::Answer::State;

constexpr std::string_view kLastingKeys = R"({"Version": 1, "AccessKeyId": "id", "SecretAccessKey": "hush"})";

/// A credential process that is a shell script, and counts its runs.
struct Script {
  explicit Script(const std::string& body) { write(body); }

  void write(const std::string& body) const {
    test::write_file(folder / "script", "cd \"$(dirname \"$0\")\"; printf . >>runs\n" + body);
  }
  [[nodiscard]] std::string read(const char* name) const {
    return common::read_file(folder / name).value_or("");
  }

  test::TempDir folder;
  KeyRenewer renewer{credential_process_source("sh " + (folder / "script").string(), "lab")};
};

std::string printing(std::string_view text) { return proto::concat("echo '", text, "'"); }

/// Polls until the renewer has keys or has failed. It checks nothing, so any thread may call it.
KeyRenewer::Answer settled(KeyRenewer& renewer, Seconds timeout = Seconds(60)) {
  std::shared_ptr<KeyLookup> held;
  KeyRenewer::Answer answer{State::waiting};
  test::eventually([&] { return (answer = renewer.poll(timeout, held)).state != State::waiting; });
  return answer;
}

TEST_CASE("one run of a credential process serves all threads, and so does one renewal") {
  Script script(printing(kLastingKeys));
  for (const char* runs : {".", ".."}) {
    std::vector<std::shared_ptr<const AwsKeys>> keys(64);
    {
      std::vector<std::jthread> threads;
      threads.reserve(keys.size());
      for (auto& each : keys) threads.emplace_back([&] { each = settled(script.renewer).keys; });
    }
    REQUIRE(keys[0] != nullptr);
    CHECK(std::ranges::count(keys, keys[0]) == 64);
    CHECK(script.read("runs") == runs);
    CHECK_FALSE(script.renewer.note_refusal(keys[0], false));
    for (const auto& each : keys) CHECK(script.renewer.note_refusal(each, true));
  }
}

TEST_CASE("a credential process that has worked once is tried until it works again") {
  Script script(printing(kLastingKeys));
  const auto first = settled(script.renewer).keys;
  script.write("[ $(cat runs) = .... ] || exit 1\n" + printing(kLastingKeys));
  script.renewer.note_refusal(first, true);
  CHECK(settled(script.renewer).keys != nullptr);
  CHECK(script.read("runs") == "....");
}

TEST_CASE("keys arrive in a process that ignores SIGCHLD") {
  Script script(printing(kLastingKeys));
  const auto earlier = std::signal(SIGCHLD, SIG_IGN);
  const auto keys = settled(script.renewer).keys;
  std::signal(SIGCHLD, earlier);
  CHECK(keys != nullptr);
}

TEST_CASE("a faulty credential process gets an error that quotes nothing it printed") {
  for (
      const auto& [body, words] : std::vector<std::pair<std::string, std::string>>{
          {"echo hush; echo hush >&2; exit 3", "exits with code 3"},
          {"kill -s KILL 0", "was killed"},
          {"yes hush", "prints far too much"},
          {printing("hush"), "other than one JSON object"},
          {printing(R"({"AccessKeyId": "hush"})"), "does not print \"Version\": 1"},
          {printing(R"({"Version": 1, "AccessKeyId": "hush"})"), "prints no SecretAccessKey"},
          {printing(R"({"Version": 1, "AccessKeyId": ["hush"]})"), "AccessKeyId that is not text"},
          {printing(R"({"Version": 1, "AccessKeyId": "hush a", "SecretAccessKey": "a"})"), "odd character"},
          {printing(R"({"Version": 1, "AccessKeyId": "a", "SecretAccessKey": "a", "Expiration": "hush"})"),
           "not a time"},
          {printing(
               R"({"Version": 1, "AccessKeyId": "a", "SecretAccessKey": "a", "Expiration": "2001-01-01T00:00:00Z"})"),
           "keys that have expired"}}) {
    Script script(body);
    CHECK(settled(script.renewer).state == State::failed);
    CHECK_THAT(script.renewer.problem(), has("AWS profile \"lab\"") && has(words) && !has("hush"));
  }
  KeyRenewer missing(credential_process_source("/no/such/program hush", "lab"));
  CHECK(settled(missing).state == State::failed);
  CHECK_THAT(missing.problem(), has("cannot run /no/such/program") && !has("hush"));
}

TEST_CASE("a credential process that hangs gets an error") {
  Script script("exec tail -f /dev/null");
  CHECK(settled(script.renewer, Seconds(0.1)).state == State::failed);
  CHECK_THAT(script.renewer.problem(), has("has not answered in 0.1 s"));
}

TEST_CASE("a credential process and its children end when nobody waits for them") {
  Script script("tail -f /dev/null & echo $! >child; wait");
  std::shared_ptr<KeyLookup> held;
  CHECK(script.renewer.poll(Seconds(60), held).state == State::waiting);
  REQUIRE(test::eventually([&] { return script.read("child").ends_with('\n'); }));
  const int child = std::stoi(script.read("child"));
  CHECK(common::is_alive(child));
  held.reset();
  CHECK(test::eventually([&] { return !common::is_alive(child); }));
}

TEST_CASE("a credential process's command is split as Python's shlex splits it") {
  CHECK(credential_process_source("\"/a b/c\" d\\ e\n'f\"\\' \"g\\\"\\h\" '' $i&j", "lab")
            .programs.at(0)
            .words == std::vector<std::string>{"/a b/c", "d e", "f\"\\", "g\"\\h", "", "$i&j"});
  CHECK_THROWS_WITH(credential_process_source("a 'b", "lab"), has("has a quote that is not closed"));
}

TEST_CASE("an expiry may be written in any zone") {
  for (const char* time : {"2030-01-01T00:00:00Z", "2030-01-01T01:30:00+01:30",
                           "2029-12-31 16:00:00.000-0800", "2030-01-01T00:00:00UTC", "2030-01-01T00:00:00"}) {
    const AwsKeys keys = parse_printed_keys(proto::concat(
        R"({"Version": 1, "AccessKeyId": "a", "SecretAccessKey": "b", "Expiration": ")", time, "\"}"));
    CHECK(keys.expiry == WallTime(Seconds(1893456000)));
  }
}

}  // namespace stoker::daemon::key_renewer_test
