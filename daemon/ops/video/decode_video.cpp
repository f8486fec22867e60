#include <algorithm>
#include <memory>

#include "common/errors.hpp"
#include "common/ring/activity.hpp"
#include "daemon/codecs/media_stores.hpp"
#include "daemon/codecs/video/frame_converter.hpp"
#include "daemon/codecs/video/open_videos.hpp"
#include "daemon/ops/video/clip_frames.hpp"
#include "daemon/pipeline/op.hpp"
#include "daemon/sources/files/file_reader.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

constexpr std::int64_t kMaxClipFrames = 4096;
/// The limit on a clip's frames times their pixels as they are stored, since all are in memory at once.
constexpr std::int64_t kMaxClipPixels = std::int64_t{1} << 30;

/// A clip of a video. Its frames are decoded when the pending image asks for pixels, and each one's window is
/// converted just before it is rendered, so that those pixels are still in the cache.
class EncodedClip final : public PixelSource {
 public:
  EncodedClip(const OpSignature& signature, const ClipOptions& options, const SideInput* times, bool verifies)
      : options_(options),
        times_(times),
        verifies_(verifies),
        path_(signature.type.path),
        stores_(signature.stores),
        videos_(stores_ && stores_->video_indexes ? &*stores_->video_indexes : nullptr, times != nullptr,
                options.frames),
        decoding_(proto::Stage::decode, signature.op) {}

  void start(SampleBuilder& sample, common::Draws& draws) {
    frames_.clear();
    const std::span<const std::uint8_t> input = file_bytes(sample, "decode_video");
    if (path_ != proto::PathOf::none) file_name_.assign(input.begin(), input.end());
    naming_file([&] {
      video_ = path_ == proto::PathOf::none ? &videos_.open(input)
                                            : &videos_.open(FileReader::open_in_place(file_name_.c_str()));
      check_size();
      clip_ = times_ != nullptr ? frames_at(video_->index, options_, *times_)
                                : choose_frames(video_->index, options_, draws);
    });
    sample.start({video_->index.width(), video_->index.height(), 3, proto::DType::uint8}, *this,
                 {.frames = options_.frames});
    sample.add_extra(clip_.length);
  }

  [[nodiscard]] std::int64_t max_shrink() const override { return 1; }
  Rect shrink(std::int64_t /*factor*/) override {
    return {0, 0, video_->index.width(), video_->index.height()};
  }

  void read(const Rect& window) override {
    // A later op may be what needs the pixels, but the time counts as decoding.
    const common::Activity::Guard activity_guard;
    decoding_.enter();
    window_ = window;
    distinct_ = clip_.numbers;
    std::ranges::sort(distinct_);
    distinct_.erase(std::ranges::unique(distinct_).begin(), distinct_.end());
    naming_file([&] {
      if (verifies_) video_->reader.verify();
      frames_ = video_->reader.read(distinct_);
      for (const ffmpeg::Frame& frame : frames_) converter_.check(*frame, video_->index.header);
    });
  }

  Raster frame(std::int64_t index) override {
    const auto position = std::ranges::lower_bound(distinct_, clip_.numbers[index]) - distinct_.begin();
    return converter_.convert(*frames_[position], video_->index.header, window_);
  }

 private:
  void check_size() const {
    const VideoIndex& video = video_->index;
    if (video.width() * video.height() * options_.frames <= kMaxClipPixels) return;
    throw common::BadSample(proto::concat("a clip of ", options_.frames, " frames of ", video.width(), " x ",
                                          video.height(), " is over the limit of ", kMaxClipPixels,
                                          " pixels: take fewer frames, or make the video smaller"));
  }

  /// Adds the file's path to the errors of `work`, unless the sample is named after it anyway.
  template <class Work>
  void naming_file(const Work& work) const {
    try {
      work();
    } catch (const common::BadSample& error) {
      if (path_ != proto::PathOf::other_file) throw;
      throw common::BadSample(proto::concat(file_name_, ": ", error.what()));
    }
  }

  ClipOptions options_;
  const SideInput* times_;
  bool verifies_;
  proto::PathOf path_;
  std::shared_ptr<MediaStores> stores_;
  OpenVideos videos_;
  FrameConverter converter_;
  common::Activity decoding_;

  std::string file_name_;
  OpenVideo* video_ = nullptr;
  ClipFrames clip_;
  Rect window_;
  std::vector<std::int64_t> distinct_;  ///< The numbers of `frames_`, which are rising.
  std::vector<ffmpeg::Frame> frames_;
};

ClipOptions read_clip_options(const proto::Arguments& arguments) {
  ClipOptions options{arguments.integer("frames"),
                      arguments.integer("stride"),
                      {},
                      static_cast<ClipStart>(arguments.choice("start"))};
  if (arguments.has("fps")) options.fps = arguments.number("fps");
  if (options.start == ClipStart::uniform && (options.fps || options.stride != 1))
    throw proto::BadSpec(
        "decode_video: start=\"uniform\" spreads the frames by itself, so leave out stride and fps");
  if (arguments.has("at") && options.start != ClipStart::random)
    throw proto::BadSpec("decode_video: at says where the clip starts, so leave out start");
  return options;
}

Op compile_decode_video(const proto::Arguments& arguments, OpSignature& signature) {
  const ClipOptions options = read_clip_options(arguments);
  signature.need_file();
  const SideInput* times = nullptr;
  if (arguments.has("at")) {
    if (signature.side_inputs == nullptr || !signature.side_inputs->contains(arguments.text("at")))
      arguments.refuse("at", "the name of another field");
    times = &signature.side_inputs->at(arguments.text("at"));
  }
  const auto clip = std::make_shared<EncodedClip>(signature, options, times, arguments.flag("verify"));
  const bool is_text = signature.type.kind == proto::FieldKind::text;
  signature.type = {
      proto::FieldKind::tensor, proto::DType::uint8, {options.frames, proto::kVaries, proto::kVaries, 3}};
  signature.frame_axis = true;
  signature.extras.emplace_back("_length");
  return suggesting_read_file(
      [clip](SampleBuilder& sample, common::Draws& draws) { clip->start(sample, draws); }, is_text);
}

}  // namespace

OpDefinition define_decode_video() {
  return {
      .schema = {"decode_video",
                 "Decodes a clip of a video file to (T, H, W, C).",
                 {Parameter::integer("frames", 1, kMaxClipFrames),
                  Parameter::integer("stride", 1, kMaxVideoPackets).by_default(1),
                  Parameter::number("fps", 1e-6, 1e6).optional(),
                  // The choices are in the order of ClipStart.
                  Parameter::choice("start", {"random", "center", "uniform", "first"}).by_default("random"),
                  Parameter::text("at").optional(),
                  // `stoker check` sets this, to have every frame of the video decoded.
                  Parameter::flag("verify").by_default(false).internal()}},
      .traits = {.decodes = true,
                 .decodes_video = true,
                 .opens_files = true,
                 .treats_as_image = true,
                 .layout = LayoutEffect::hwc,
                 .shape = ShapeEffect::one_shape},
      .refine_traits = [](const proto::Document& options,
                          OpTraits& traits) { traits.side_inputs = names_in(options["at"]); },
      .compile = compile_decode_video};
}

}  // namespace stoker::daemon
