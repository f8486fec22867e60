#include <stoker/stoker.hpp>

#include "client/src/api/encoding.hpp"
#include "proto/arguments.hpp"
#include "proto/messages.hpp"
#include "proto/spec.hpp"
#include "tests/support/catch.hpp"

namespace stoker {

using test::has;

TEST_CASE("a spec file is read as people save it") {
  const std::string clean = R"({"source": {"kind": "idx"}, "batch_size": 7})";
  std::string utf16 = "\xff\xfe";
  for (const char c : clean) utf16 += {c, '\0'};
  for (const std::string& text :
       {clean, "\xef\xbb\xbf" + clean, utf16, "// mine\r\n" + clean + "\r\n",
        std::string(R"({"version": 1, "source": {}, "batch_size": 7.0, "workers": null})")}) {
    CHECK(Spec::from_json(text).batch_size == 7);
  }
}

TEST_CASE("a spec file's share_timeout reaches the daemon, also where it is infinite") {
  const auto sent = [](const std::string& value) {
    const Spec spec =
        Spec::from_json(R"({"source": {}, "batch_size": 1, "share": "s", "share_timeout": )" + value + "}");
    const proto::Join join{0, proto::read_spec(client::to_document(spec)).share_timeout};
    return std::get<proto::Join>(proto::decode(proto::encode(join))).share_timeout;
  };
  CHECK(sent("12.5") == 12.5);
  CHECK(sent(R"("inf")") == std::numeric_limits<double>::infinity());
  CHECK_FALSE(sent(R"("auto")").has_value());
  CHECK_FALSE(sent("null").has_value());
}

TEST_CASE("the error about an unknown option offers no private one") {
  CHECK_THROWS_WITH(Spec::from_json(R"({"sauce": {}})"), has("it takes version, source") && !has("python"));

  using proto::Parameter;
  const proto::Schema schema{
      "crop", "", {Parameter::flag("open").optional(), Parameter::flag("secret").optional().internal()}};
  const auto read = [&](const char* text) {
    return proto::Arguments(proto::Document::parse(text), schema, "op");
  };
  CHECK(read(R"({"op": "crop", "secret": true})").flag("secret"));
  CHECK_THROWS_WITH(read(R"({"op": "crop", "opne": true})"), R"(crop: unknown option "opne"; it takes open)");
}

TEST_CASE("a spec that is wrong says where") {
  using Row = std::pair<std::string, std::string>;
  for (const auto& [text, reason] :
       {Row{"{\n\"source\": }", "line 2"}, Row{"[]", "must be a JSON object"},
        Row{std::string(9999, '['), "nests deeper"},
        Row{R"({"seed": 1, "seed": 2})", R"("seed" is given twice)"},
        Row{R"({"version": 2, "new": 1})", "upgrade"},
        Row{R"({"source": {}, "batch_size": "8"})",
            R"(batch_size must be a whole number from 1 to 16777216, not "8")"},
        Row{R"({"source": {}, "batch_size": 8, "shuffle": "no"})", "shuffle must be true or false"},
        Row{R"({"source": {}, "batch_size": 8, "ops": [{"op": "resize"}]})", "mapping from field names"}}) {
    CHECK_THROWS_AS(Spec::from_json(text), SpecError);
    CHECK_THROWS_WITH(Spec::from_json(text), has(reason));
  }
}

}  // namespace stoker
