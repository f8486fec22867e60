#include "tests/soak/streams.hpp"

#include "common/random.hpp"

namespace stoker::soak {
namespace {

constexpr int kPhotos = 150;

template <class T>
std::uint64_t mixed(std::uint64_t key, std::span<T> values) {
  const std::string_view bytes(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  return common::derive(key, std::hash<std::string_view>()(bytes));
}

std::uint64_t mixed(std::uint64_t key, const Tensor& tensor) {
  return mixed(mixed(key, std::span(tensor.shape())), tensor.bytes());
}

void record(Stream& stream) {
  Spec spec = stream.spec;
  spec.workers = 1;
  Loader loader(spec);
  for (std::uint64_t epoch = 0; epoch < kEpochs; ++epoch) {
    std::vector<std::uint64_t>& digests = stream.batches.emplace_back();
    for (const Batch& batch : loader) {
      if (digests.empty()) stream.fetches.push_back(stream.digest(fetch_in(loader, epoch)));
      digests.push_back(stream.digest(batch));
    }
  }
}

}  // namespace

std::uint64_t Stream::digest(const Batch& batch) const {
  std::uint64_t key = mixed(mixed(mixed(0, batch.ids()), batch.valid()), batch["label"]);
  if (!spec.ops.empty()) return mixed(key, batch["image"]);
  for (const Tensor& file : batch.list("image")) key = mixed(key, file);
  return key;
}

std::vector<Stream> record_streams(const test::Sandbox& sandbox) {
  const Source photos = sandbox.photos(kPhotos);
  std::vector<Stream> streams{
      // Several workers share each batch.
      {"decoded", {.source = photos, .ops = test::training_ops(), .batch_size = 8, .workers = 3}},
      // Each batch outgrows the extent that its slot starts with.
      {"encoded", {.source = photos, .batch_size = 40, .workers = 2}},
      // Samples take no time, so faults land in the ring's own steps.
      {"tiny",
       {.source = sandbox.numbers(1000),
        .ops = {{"image", {ops::random_crop(4, {.padding = {2}}), ops::random_flip()}}},
        .batch_size = 48,
        .last_batch = "pad",
        .workers = 2,
        .capacity = 6}}};
  for (Stream& stream : streams) {
    stream.spec.shuffle = true;
    record(stream);
    stream.spec.timeout = kTimeout.count();
    stream.spec.restarts = 1'000'000;
  }
  return streams;
}

Batch fetch_in(Loader& loader, std::uint64_t epoch) {
  common::Draws draws(epoch);
  std::vector<std::int64_t> ids(1 + draws.below(30));
  for (std::int64_t& id : ids) id = static_cast<std::int64_t>(draws.below(kPhotos));
  return loader.fetch(ids);
}

}  // namespace stoker::soak
