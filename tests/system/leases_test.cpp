#include <dlpack/dlpack.h>

#include <sstream>
#include <thread>

#include "tests/support/catch.hpp"
#include "tests/system/harness.hpp"

namespace stoker::test {
namespace {

/// Returns whether the address lies in a mapping of a ring.
bool in_ring(const void* pointer) {
  const auto address = reinterpret_cast<std::uintptr_t>(pointer);
  std::istringstream maps(common::read_file("/proc/self/maps").value());
  for (std::string line; std::getline(maps, line);) {
    std::uintptr_t start = 0;
    std::uintptr_t end = 0;
    char dash = 0;
    std::istringstream(line) >> std::hex >> start >> dash >> end;
    if (address >= start && address < end) return line.find("stoker-ring") != std::string::npos;
  }
  return false;
}

}  // namespace

TEST_CASE("held batches never change, past the capacity and past close") {
  const Sandbox sandbox;
  const int capacity = GENERATE(1, 2, 4);
  Loader loader({.source = sandbox.numbers(100), .batch_size = 5, .workers = 2, .capacity = capacity});
  std::vector<Tensor> held;
  for (const Batch& batch : loader) held.push_back(batch["label"]);
  CHECK(labels(loader) == counting(100));
  loader.close();
  std::vector<std::int64_t> all;
  for (const Tensor& tensor : held) {
    CHECK(reinterpret_cast<std::uintptr_t>(tensor.data()) % 64 == 0);
    for (const std::int64_t label : tensor.span<std::int64_t>()) all.push_back(label);
  }
  CHECK(all == counting(100));
  CHECK_THROWS_WITH(labels(loader), has("closed"));
}

TEST_CASE("a trainer that keeps only the batch before reads every batch in the ring itself") {
  const Sandbox sandbox;
  Loader loader({.source = sandbox.numbers(100), .batch_size = 5, .capacity = 4});
  std::optional<Batch> before;
  for (const Batch& batch : loader) {
    CHECK(in_ring(batch["image"].data()));
    before = batch;
  }
  CHECK(before->step() == 19);
}

TEST_CASE("a DLPack tensor holds the lease until its deleter runs, on any thread") {
  const Sandbox sandbox;
  Loader loader({.source = sandbox.numbers(100), .batch_size = 5, .capacity = 2});
  DLManagedTensor* exported = (*loader.begin())["image"].to_dlpack();
  CHECK(labels(loader) == counting(100));
  const DLTensor& tensor = exported->dl_tensor;
  CHECK(std::vector(tensor.shape, tensor.shape + tensor.ndim) == std::vector<std::int64_t>{5, 4, 4, 1});
  CHECK(std::vector(tensor.strides, tensor.strides + tensor.ndim) == std::vector<std::int64_t>{16, 4, 1, 1});
  CHECK((tensor.dtype.code == kDLUInt && tensor.dtype.bits == 8 && tensor.device.device_type == kDLCPU));
  for (int i = 0; i < 80; ++i) REQUIRE(static_cast<std::uint8_t*>(tensor.data)[i] == i / 16);
  CHECK_FALSE(in_ring((*loader.begin())["image"].data()));
  std::thread([&] { exported->deleter(exported); }).join();
  CHECK(in_ring((*loader.begin())["image"].data()));
}

TEST_CASE("a wrong field or type is an error that names the right one") {
  const Sandbox sandbox;
  Loader loader({.source = sandbox.numbers(4), .batch_size = 4});
  const Batch batch = *loader.begin();
  CHECK((batch.contains("label") && !batch.contains("labels")));
  CHECK_THROWS_WITH(batch["labels"], has("name image or label"));
  CHECK_THROWS_WITH(batch["label"].span<float>(), has("of int64, not float32"));
}

TEST_CASE("in a forked child, calls throw and destructors leave the queue alone") {
  const Sandbox sandbox;
  std::optional<Loader> loader(Spec{.source = sandbox.numbers(100), .batch_size = 5});
  const Result child = sandbox.capture([&] {
    try {
      labels(*loader);
    } catch (const Error&) {
      loader.reset();
      throw;
    }
    return 0;
  });
  CHECK_THAT(child.err, has("cannot be used in its forked child"));
  CHECK(status().queues.at(0).state == "running");
  CHECK(labels(*loader) == counting(100));
}

}  // namespace stoker::test
