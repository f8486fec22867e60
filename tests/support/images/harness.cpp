#include "tests/support/images/harness.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <set>
#include <sstream>

#include "common/errors.hpp"
#include "proto/text.hpp"
#include "tests/support/support.hpp"

namespace stoker::test {
namespace {

std::string contents(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(bytes).str();
}

Array read_answer(const std::filesystem::path& path) {
  const std::string file = contents(path);
  Array array{proto::DType::uint8, {0, 0, 0}, file.substr(file.find('\n') + 1)};
  std::string dtype;
  std::istringstream(file) >> dtype >> array.shape[0] >> array.shape[1] >> array.shape[2];
  array.dtype =
      static_cast<proto::DType>(std::ranges::find(proto::kDTypeNames, dtype) - proto::kDTypeNames.begin());
  return array;
}

std::vector<float> as_floats(const Array& array) {
  if (array.dtype == proto::DType::float32) return array.values<float>();
  STOKER_CHECK(array.dtype == proto::DType::uint8);
  const auto levels = array.values<std::uint8_t>();
  return {levels.begin(), levels.end()};
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Array& array) {
  return out << name(array.dtype) << ' ' << to_string(array.shape) << ' '
             << proto::printable(array.bytes.substr(0, 32));
}

Array noise(const proto::Shape& shape, std::uint64_t seed) {
  common::Draws draws(seed);
  Array array{proto::DType::uint8, shape, std::string(shape.elements(), 0)};
  for (char& level : array.bytes) level = static_cast<char>(draws.bits());
  return array;
}

Array waves(const proto::Shape& shape, int grain, std::uint64_t seed) {
  common::Draws draws(seed);
  const double phase = draws.uniform(0, 6);
  std::vector<std::uint8_t> values;
  for (int y = 0; y < shape[0]; ++y) {
    for (int x = 0; x < shape[1]; ++x) {
      for (int c = 0; c < shape[2]; ++c) {
        const double wave = 128 + 120 * std::sin(x / (23. + 5 * c) + phase) * std::cos(y / (31. - 4 * c) + c);
        values.push_back(
            static_cast<std::uint8_t>(std::clamp(wave + draws.uniform(-grain, grain), 0., 255.)));
      }
    }
  }
  return Array::levels(shape, values);
}

Array as_sample(const std::string& file) { return {proto::DType::uint8, {std::ssize(file)}, file}; }

std::vector<std::string> read_files(const std::filesystem::path& folder) {
  const std::set<std::filesystem::path> paths(std::filesystem::directory_iterator(folder), {});
  std::vector<std::string> files(paths.size());
  std::ranges::transform(paths, files.begin(), contents);
  return files;
}

std::string op(const std::string& name, std::string options) {
  std::ranges::replace(options, '\'', '"');
  return proto::concat(R"({"op": ")", name, '"', options.empty() ? "" : ", ", options, "}");
}

daemon::Chain compile(const Ops& ops, const proto::FieldType& input,
                      std::shared_ptr<daemon::MediaStores> stores) {
  std::vector<proto::Document> documents(ops.size());
  std::ranges::transform(ops, documents.begin(), proto::Document::parse);
  return {documents, input, {std::move(stores)}};
}

Array run(daemon::Chain& chain, const Array& input, std::uint64_t seed) {
  // The copy has no room to spare, so that a sanitizer sees any read past the end.
  const auto* first = reinterpret_cast<const std::byte*>(input.bytes.data());
  const std::vector<std::byte> exact(first, first + input.bytes.size());
  const common::TensorView result =
      chain.prepare({input.dtype, input.shape, exact.data()}, common::Draws(seed));
  const proto::FieldType& promised = chain.output();
  STOKER_CHECK(promised.dtype.value_or(result.dtype) == result.dtype);
  STOKER_CHECK(promised.shape.rank() == result.shape.rank());
  for (std::size_t axis = 0; axis < result.shape.rank(); ++axis) {
    STOKER_CHECK(promised.shape[axis] == proto::kVaries || promised.shape[axis] == result.shape[axis]);
  }
  chain.decode();

  constexpr std::size_t kLine = 64;
  constexpr char kUntouched = 0x5a;
  const std::size_t size = result.shape.bytes(result.dtype);
  std::string room(size + 4 * kLine, kUntouched);
  // An odd seed leaves the result aligned only for its dtype.
  const std::size_t start =
      2 * kLine - reinterpret_cast<std::uintptr_t>(room.data()) % kLine + seed % 2 * size_of(result.dtype);
  chain.write(reinterpret_cast<std::byte*>(&room[start]));
  STOKER_CHECK(room.find_first_not_of(kUntouched) >= start);
  STOKER_CHECK(room.find_first_not_of(kUntouched, start + size) == std::string::npos);
  return {result.dtype, result.shape, room.substr(start, size)};
}

Array run(const Ops& ops, const Array& input, std::uint64_t seed) {
  daemon::Chain chain = compile(ops, {proto::FieldKind::tensor, input.dtype, input.shape});
  return run(chain, input, seed);
}

Array run(const Ops& ops, const std::string& file, std::uint64_t seed) {
  daemon::Chain chain = compile(ops);
  return run(chain, as_sample(file), seed);
}

std::optional<std::vector<Array>> pillow(const Ops& ops, const std::vector<std::string>& files) {
  const TempDir folder;
  std::array<std::string, 4> words{PILLOW_PYTHON, PILLOW_SCRIPT, folder.path(), std::to_string(files.size())};
  if (words[0].empty()) {
    skip_without("a python3 with Pillow and NumPy that CMake can find");
    return std::nullopt;
  }
  std::string list;
  for (const std::string& one : ops) list += (list.empty() ? "" : ",") + one;
  write_file(folder / "ops.json", "[" + list + "]");
  for (std::size_t i = 0; i < files.size(); ++i) write_file(folder / std::to_string(i), files[i]);

  const std::array<char*, 5> argv{words[0].data(), words[1].data(), words[2].data(), words[3].data()};
  pid_t child = 0;
  int status = 0;
  STOKER_CHECK(posix_spawn(&child, argv[0], nullptr, nullptr, argv.data(), environ) == 0);
  STOKER_CHECK(waitpid(child, &status, 0) == child && status == 0);
  std::vector<Array> answers(files.size());
  for (std::size_t i = 0; i < files.size(); ++i) answers[i] = read_answer(folder / proto::concat(i, ".out"));
  return answers;
}

Difference difference(const Ops& ops, const std::vector<std::string>& files,
                      const std::vector<Array>& expected) {
  daemon::Chain chain = compile(ops);
  double worst = 0;
  double close = 0;
  double all = 0;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const Array result = run(chain, as_sample(files[i]));
    STOKER_CHECK(result.dtype == expected[i].dtype && result.shape == expected[i].shape);
    const std::vector<float> ours = as_floats(result);
    const std::vector<float> theirs = as_floats(expected[i]);
    for (std::size_t at = 0; at < ours.size(); ++at, ++all) {
      const double gap = std::abs(ours[at] - theirs[at]);
      worst = std::max(worst, gap);
      close += gap <= 1 ? 1 : 0;
    }
  }
  return {worst, close / all};
}

}  // namespace stoker::test
