#include <memory>
#include <vector>

#include "daemon/changed_values.hpp"
#include "daemon/codecs/audio/audio_decoder.hpp"
#include "daemon/pipeline/op.hpp"

namespace stoker::daemon {

Op make_decode_audio(const proto::Arguments& arguments, OpSignature& form) {
  arguments.allow({});
  form.need_file();

  form.type = {proto::FieldKind::ragged, proto::DType::float32, {proto::kVaries, proto::kVaries}, true};
  form.extras.emplace_back("_rate");
  const auto warning = std::make_shared<SampleWarning>();
  return [warning, storage = std::make_shared<std::vector<float>>()](SampleBuilder& sample, common::Draws&) {
    const Audio audio = decode_audio(sample.file("decode_audio"), *storage);
    if (audio.unread_bytes > 0) {
      warning->give(
          proto::concat("decode_audio: the ", audio.unread_bytes,
                        " bytes after the audio that the file's header counts are left out. ",
                        "If they are audio too, correct the size of the data in the header, or set it to 0"));
    }
    // Started in two dimensions it would be taken as an image, with an index for every frame.
    sample.start({proto::DType::float32,
                  {audio.frames * audio.channels},
                  reinterpret_cast<const std::byte*>(audio.values)});
    sample.reshape({audio.frames, audio.channels});
    sample.report(audio.rate);
  };
}

}  // namespace stoker::daemon
