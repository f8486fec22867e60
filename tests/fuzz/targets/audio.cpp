// An input is an audio file.

#include <sndfile.h>

#include <array>

#include "daemon/codecs/audio/audio_decoder.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/images/harness.hpp"
#include "tests/support/support.hpp"

namespace stoker::fuzz::audio_target {
namespace {

constexpr std::int64_t kMostValues = 1 << 16;

std::vector<std::string> seeds() {
  constexpr std::array kFormats{SF_FORMAT_WAV | SF_FORMAT_PCM_16,  SF_FORMAT_RF64 | SF_FORMAT_FLOAT,
                                SF_FORMAT_AIFF | SF_FORMAT_PCM_24, SF_FORMAT_FLAC | SF_FORMAT_PCM_16,
                                SF_FORMAT_OGG | SF_FORMAT_OPUS,    SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III};
  const test::TempDir folder;
  const std::array<float, 32> values{0.5F, -0.25F, 0.125F};
  for (const int format : kFormats) {
    SF_INFO info{0, 8000, 2, format, 0, 0};
    SNDFILE* out = sf_open((folder.path() / std::to_string(format)).c_str(), SFM_WRITE, &info);
    STOKER_CHECK(out != nullptr);
    sf_write_float(out, values.data(), values.size());
    sf_close(out);
  }
  std::vector<std::string> inputs = test::read_files(folder.path());
  // Add each file joined to itself, and each file with data that its header does not count.
  for (const std::string& file : std::vector(inputs)) {
    inputs.push_back(file + file);
    inputs.push_back(file + std::string(1024, '\x90'));
  }
  inputs.push_back(std::string("ID3\x04\0\0\0\0\0\x02..", 12) + inputs.front());
  return inputs;
}

bool run(std::string_view input) {
  const std::vector<std::uint8_t> file(input.begin(), input.end());
  std::vector<float> storage;
  try {
    const daemon::Audio audio = daemon::decode_audio(file, storage, kMostValues);
    STOKER_CHECK(audio.frames >= 0 && audio.channels > 0 && audio.rate > 0);
    STOKER_CHECK(audio.frames * audio.channels <= kMostValues);
    return true;
  } catch (const common::BadSample&) {
    return false;
  }
}

const Target target{"audio", seeds, run};

}  // namespace
}  // namespace stoker::fuzz::audio_target
