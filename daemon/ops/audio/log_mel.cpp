#include "daemon/audio/log_mel.hpp"

#include <memory>

#include "common/errors.hpp"
#include "daemon/audio/conversion.hpp"
#include "daemon/changed_values.hpp"
#include "daemon/pipeline/op.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

std::string describe_wrong_rate(std::int64_t found, std::int64_t wanted) {
  return proto::concat("log_mel is set up for ", wanted, " Hz, but the audio is at ", found,
                       " Hz: give decode_audio rate=", wanted);
}

std::string describe_channels(const proto::Shape& shape) {
  return proto::concat("log_mel takes one channel, of shape (frames,) or (frames, 1), not ", to_string(shape),
                       ": give decode_audio mono=True, or mix the channels yourself");
}

std::string describe_integer_audio(proto::DType dtype) {
  return proto::concat("log_mel takes floats from -1 to 1, not ", name(dtype), " values: scale them first");
}

void check_whisper_options(const proto::Arguments& arguments) {
  const auto require = [&](const char* option, std::int64_t value) {
    if (arguments.has(option) && arguments.integer(option) != value)
      arguments.refuse(option, proto::concat(value, R"( with the preset "whisper")"));
  };
  require("n_fft", kWhisperMels.fft_size);
  require("hop_length", kWhisperMels.hop);
  require("rate", kWhisperMels.rate);
  if (const std::int64_t bands = arguments.integer("n_mels"); bands != kWhisperMels.bands && bands != 128)
    arguments.refuse("n_mels", R"(80 or 128 with the preset "whisper")");
}

/// Returns the rate that the filters are for. The audio's own rate is never guessed: either the decoder
/// before the op reports it, or the user states it.
std::int64_t choose_rate(const proto::Arguments& arguments, std::optional<std::int64_t> decoded) {
  if (!decoded && !arguments.has("rate")) {
    throw proto::BadSpec(
        "log_mel cannot know the sample rate of audio that does not come from decode_audio, or that has "
        "passed through Python: give log_mel that rate, such as rate=16000");
  }
  const std::int64_t found = decoded.value_or(proto::kVaries);
  std::int64_t rate = arguments.has("preset") ? kWhisperMels.rate : found;
  if (arguments.has("rate")) rate = arguments.integer("rate");
  if (rate == proto::kVaries) {
    throw proto::BadSpec(
        "log_mel needs one sample rate for all clips: give decode_audio a rate, such as rate=16000");
  }
  if (found != proto::kVaries && found != rate) throw proto::BadSpec(describe_wrong_rate(found, rate));
  return rate;
}

void check_audio_type(const OpSignature& signature) {
  const proto::FieldType& type = signature.type;
  if (type.kind == proto::FieldKind::bytes)
    throw proto::BadSpec("log_mel takes audio, not bytes: put decode_audio before it");
  signature.need_numbers();
  if (type.dtype && !is_float(*type.dtype)) throw proto::BadSpec(describe_integer_audio(*type.dtype));
  if (type.shape.rank() != 1 && (type.shape.rank() != 2 || type.shape[1] > 1))
    throw proto::BadSpec(describe_channels(type.shape));
}

/// The op, once it is compiled.
class LogMelOp {
 public:
  /// `rate_extra` is the index of the extra in which the decoder reports each clip's rate, if there is one.
  LogMelOp(const MelSettings& settings, bool whisper, std::optional<std::size_t> rate_extra)
      : settings_(settings), whisper_(whisper), rate_extra_(rate_extra), log_mel_(settings) {}

  void apply(SampleBuilder& sample) {
    const std::span<const float> clip = clip_in(sample);
    warn_of_losses(std::ssize(clip));
    const std::int64_t frames = whisper_ ? kWhisperFrames : settings_.frames_in(std::ssize(clip));
    if (frames * settings_.bands > kMaxAudioValues) {
      throw common::BadSample(proto::concat("log_mel: ", frames, " frames of ", settings_.bands,
                                            " bands are over the limit of ", kMaxAudioValues, " values"));
    }
    const std::span<const float> result = whisper_ ? log_mel_.for_whisper(clip) : log_mel_.plain(clip);
    sample.start({proto::DType::float32, {std::ssize(result)}, std::as_bytes(result).data()});
    sample.reshape(whisper_ ? proto::Shape{settings_.bands, frames} : proto::Shape{frames, settings_.bands});
  }

 private:
  std::span<const float> clip_in(SampleBuilder& sample) {
    if (rate_extra_ && sample.extras().at(*rate_extra_) != settings_.rate)
      throw common::BadSample(describe_wrong_rate(sample.extras()[*rate_extra_], settings_.rate));
    const common::TensorView value = sample.value();
    if (!is_float(value.dtype)) throw common::BadSample(describe_integer_audio(value.dtype));
    if (value.shape.rank() != 1 && (value.shape.rank() != 2 || value.shape[1] != 1))
      throw common::BadSample(describe_channels(value.shape));
    const std::int64_t length = value.shape[0];
    const std::size_t count = value.shape.elements();
    if (value.dtype == proto::DType::float32 &&
        reinterpret_cast<std::uintptr_t>(value.data) % alignof(float) == 0)
      return {reinterpret_cast<const float*>(value.data), count};
    auto* floats = converted_.room<float>(length);
    convert(value.data, value.dtype, floats, proto::DType::float32, length);
    return {floats, count};
  }

  void warn_of_losses(std::int64_t length) {
    if (warning_.given()) return;
    if (log_mel_.empty_bands() > 0) {
      warning_.give(proto::concat("log_mel: ", log_mel_.empty_bands(), " of the ", settings_.bands,
                                  " bands lie between two bins of the FFT, and are always silent. ",
                                  "Raise n_fft or lower n_mels"));
    } else if (whisper_ && length > kWhisperClipLength) {
      warning_.give(
          "log_mel: Whisper takes 30 s, so the rest of this clip and of other long ones is left out. Their "
          "transcripts will not match, so split or filter such clips");
    }
  }

  MelSettings settings_;
  bool whisper_;
  std::optional<std::size_t> rate_extra_;
  LogMel log_mel_;
  Scratch converted_;
  SampleWarning warning_;
};

Op compile_log_mel(const proto::Arguments& arguments, OpSignature& signature) {
  const bool whisper = arguments.has("preset");
  if (whisper) check_whisper_options(arguments);
  check_audio_type(signature);
  const std::optional<std::int64_t> decoded_rate = std::exchange(signature.sample_rate, std::nullopt);
  const MelSettings settings{arguments.integer("n_fft"), arguments.integer("hop_length"),
                             arguments.integer("n_mels"), choose_rate(arguments, decoded_rate)};
  std::optional<std::size_t> rate_extra;
  if (decoded_rate) rate_extra = std::ranges::find(signature.extras, "_rate") - signature.extras.begin();

  const std::int64_t length = signature.type.shape[0];
  if (whisper) {
    signature.type = {proto::FieldKind::tensor, proto::DType::float32, {settings.bands, kWhisperFrames}};
  } else {
    const std::int64_t frames = length == proto::kVaries ? length : settings.frames_in(length);
    signature.type = {signature.type.kind, proto::DType::float32, {frames, settings.bands}, true};
  }
  signature.forget_image_axes();
  return [op = std::make_shared<LogMelOp>(settings, whisper, rate_extra)](
             SampleBuilder& sample, common::Draws&) { op->apply(sample); };
}

}  // namespace

OpDefinition define_log_mel() {
  return {.schema = {"log_mel",
                     "Turns mono audio into a log-mel spectrogram, or into the input of Whisper.",
                     {Parameter::integer("n_fft", 2, 1 << 16).by_default(kWhisperMels.fft_size),
                      Parameter::integer("hop_length", 1, 1 << 16).by_default(kWhisperMels.hop),
                      Parameter::integer("n_mels", 1, 1024).by_default(kWhisperMels.bands),
                      Parameter::choice("preset", {"whisper"}).optional(),
                      Parameter::integer("rate", 1, kMaxSampleRate).optional()}},
          .traits = {.takes_any_length = true, .shape = ShapeEffect::unknown_if_ragged},
          .refine_traits =
              [](const proto::Document& options, OpTraits& traits) {
                if (!options["preset"].is_null()) traits.shape = ShapeEffect::one_shape;
              },
          .compile = compile_log_mel};
}

}  // namespace stoker::daemon
