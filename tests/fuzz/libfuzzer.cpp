// This file has libFuzzer's entry points. They run the one target that STOKER_FUZZ_TARGET names.

#include <cstdlib>

#include "tests/fuzz/target.hpp"
#include "tests/support/support.hpp"

namespace {

const stoker::fuzz::Target& target() {
  static const char* const name = std::getenv("STOKER_FUZZ_TARGET");
  static const stoker::fuzz::Target& found = *stoker::fuzz::Target::all().at(name != nullptr ? name : "");
  return found;
}

}  // namespace

/// Writes the seeds into the folder that STOKER_FUZZ_SEEDS names, if it is set.
extern "C" [[gnu::visibility("default")]] int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* folder = std::getenv("STOKER_FUZZ_SEEDS");
  if (folder == nullptr) return 0;
  int number = 0;
  for (const std::string& seed : target().seeds()) {
    stoker::test::write_file(std::filesystem::path(folder) / std::to_string(number++), seed);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  target().run({reinterpret_cast<const char*>(data), size});
  return 0;
}
