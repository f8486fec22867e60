#include <memory>
#include <vector>

#include "daemon/audio/conversion.hpp"
#include "daemon/changed_values.hpp"
#include "daemon/codecs/audio/audio_decoder.hpp"
#include "daemon/pipeline/op.hpp"

namespace stoker::daemon {
namespace {

/// The memory of each stage, which is reused from clip to clip.
struct ClipStorage {
  std::vector<float> decoded;
  std::vector<float> mixed;
  std::vector<float> resampled;
};

Op compile_decode_audio(const proto::Arguments& arguments, OpSignature& signature) {
  signature.need_file();
  const std::int64_t rate = arguments.has("rate") ? arguments.integer("rate") : proto::kVaries;
  const bool mono = arguments.flag("mono");

  signature.type = {
      proto::FieldKind::ragged, proto::DType::float32, {proto::kVaries, mono ? 1 : proto::kVaries}, true};
  signature.sample_rate = rate;
  signature.extras.emplace_back("_rate");
  const auto warning = std::make_shared<SampleWarning>();
  return [=, storage = std::make_shared<ClipStorage>()](SampleBuilder& sample, common::Draws&) {
    Audio audio = decode_audio(file_bytes(sample, "decode_audio"), storage->decoded);
    if (audio.unread_bytes > 0) {
      warning->give(
          proto::concat("decode_audio: the ", audio.unread_bytes,
                        " bytes after the audio that the file's header counts are left out. ",
                        "If they are audio too, correct the size of the data in the header, or set it to 0"));
    }
    if (mono) audio = mix_to_mono(audio, storage->mixed);
    if (rate != proto::kVaries) audio = resample_audio(audio, rate, storage->resampled);
    // A sample that starts with two dimensions is taken for an image, which costs an index entry per row.
    sample.start({proto::DType::float32,
                  {audio.frames * audio.channels},
                  reinterpret_cast<const std::byte*>(audio.values)});
    sample.reshape({audio.frames, audio.channels});
    sample.add_extra(audio.rate);
  };
}

}  // namespace

OpDefinition define_decode_audio() {
  return {.schema = {"decode_audio",
                     "Decodes an audio file, or a video's sound track, to float32 (frames, channels).",
                     {Parameter::integer("rate", 1, kMaxSampleRate).optional(),
                      Parameter::flag("mono").by_default(false)}},
          // Clips that all have one length are stacked.
          .traits = {.decodes = true, .decodes_audio = true, .shape = ShapeEffect::unknown},
          .compile = compile_decode_audio};
}

}  // namespace stoker::daemon
