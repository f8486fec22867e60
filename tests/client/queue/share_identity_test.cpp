#include "client/src/queue/share_identity.hpp"

#include <filesystem>

#include "tests/support/catch.hpp"

namespace stoker::client {

TEST_CASE("a shared queue's identity has absolute paths, and takes no field for a path") {
  const proto::Spec spec = proto::read_spec(proto::Document::parse(R"({
    "source": {"kind": "webdataset", "paths": "a.tar", "fields": {"images": "jpg", "labels": "cls"}},
    "batch_size": 1, "share": "s"})"));
  const proto::Document source = share_for(spec, {}).identity["source"];
  CHECK(source["paths"].text() == (std::filesystem::current_path() / "a.tar").string());
  CHECK(source["fields"].dump() == R"({"images":"jpg","labels":"cls"})");
}

}  // namespace stoker::client
