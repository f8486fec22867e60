#pragma once

#include <cstdint>
#include <cstring>
#include <filesystem>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "daemon/pipeline/chain.hpp"

namespace stoker::test {

/// A sample that owns its bytes.
struct Array {
  proto::DType dtype = proto::DType::uint8;
  proto::Shape shape;
  std::string bytes;

  template <class T>
  static Array of(proto::DType dtype, const proto::Shape& shape, const std::vector<T>& values) {
    return {dtype, shape, {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)}};
  }
  static Array levels(const proto::Shape& shape, const std::vector<std::uint8_t>& values) {
    return of(proto::DType::uint8, shape, values);
  }

  template <class T>
  [[nodiscard]] std::vector<T> values() const {
    std::vector<T> out(bytes.size() / sizeof(T));
    std::memcpy(out.data(), bytes.data(), bytes.size());
    return out;
  }
  bool operator==(const Array&) const = default;
};

std::ostream& operator<<(std::ostream& out, const Array& array);

/// Returns random uint8 values.
Array noise(const proto::Shape& shape, std::uint64_t seed);
/// Returns an (H, W, C) image of gentle waves, with noise of up to `grain` levels.
Array waves(const proto::Shape& shape, int grain, std::uint64_t seed);
/// Returns a file's bytes as a sample.
Array as_sample(const std::string& file);
/// Returns the contents of a folder's files, in the order of their names.
std::vector<std::string> read_files(const std::filesystem::path& folder);

/// Returns one op as JSON. `options` are its other members, in which ' stands for ".
std::string op(const std::string& name, std::string options = {});
using Ops = std::vector<std::string>;
daemon::Chain compile(const Ops& ops, const proto::FieldType& input = proto::FieldType::of_bytes(),
                      std::shared_ptr<daemon::MediaStores> stores = nullptr);

/// Throws if the result disagrees with the chain's output(), or if a byte around it was written.
Array run(daemon::Chain& chain, const Array& input, std::uint64_t seed = 0);
Array run(const Ops& ops, const Array& input, std::uint64_t seed = 0);
Array run(const Ops& ops, const std::string& file, std::uint64_t seed = 0);

/// Returns what Pillow makes of each file. Where it is not installed, the test is marked as skipped.
std::optional<std::vector<Array>> pillow(const Ops& ops, const std::vector<std::string>& files);

struct Difference {
  double worst = 0;
  double share_within_one = 1;
};

/// Compares the results of `ops` on the files with those expected. Throws if a dtype or shape differs.
Difference difference(const Ops& ops, const std::vector<std::string>& files,
                      const std::vector<Array>& expected);

}  // namespace stoker::test
