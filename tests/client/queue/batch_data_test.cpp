#include "client/src/queue/batch_data.hpp"

#include "common/ring/ring.hpp"
#include "proto/errors.hpp"
#include "tests/support/catch.hpp"

namespace stoker {

TEST_CASE("a slot that a worker corrupted is refused, not read") {
  const common::Ring ring = common::Ring::create({1, 1, 1, 1024}, 0);
  common::Extents extents(ring, false);
  const common::Mapping slot = extents.at_least(0, 1000, 0);
  auto queue = std::make_shared<proto::Opened>();
  queue->fields = {{"data", proto::FieldType::of_bytes()}};
  const auto read = [&](const proto::Part& part, proto::Manifest manifest) {
    new (slot.data.get() + 128) proto::Part(part);
    return client::read_slot(queue, {{.rows = 1}, {0}}, slot, manifest, false);
  };
  CHECK(read({64, 0, proto::DType::uint8, {64}}, {128, 1})->parts.size() == 1);
  CHECK_THROWS_AS(read({64, 0, proto::DType::uint8, {64}}, {128, 1U << 20U}), proto::BadMessage);
  CHECK_THROWS_AS(read({64, 0, proto::DType::uint8, {65536}}, {128, 1}), proto::BadMessage);
  CHECK_THROWS_AS(read({64, 0, proto::DType::uint8, {INT64_MAX, 4}}, {128, 1}), proto::BadMessage);
  CHECK_THROWS_AS(read({64, 1, proto::DType::uint8, {64}}, {128, 1}), proto::BadMessage);
  ring.slot(0).extent = proto::Extent{1U << 30U, 65536}.pack();
  CHECK_THROWS_AS(extents.of(0), proto::BadMessage);
}

}  // namespace stoker
