#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include "daemon/codecs/ffmpeg/abi.hpp"

// The functions that every supported version has.
#define STOKER_FFMPEG_FUNCTIONS(FUNCTION) \
  FUNCTION(av_find_best_stream)           \
  FUNCTION(av_frame_alloc)                \
  FUNCTION(av_frame_free)                 \
  FUNCTION(av_frame_get_side_data)        \
  FUNCTION(av_free)                       \
  FUNCTION(av_image_get_linesize)         \
  FUNCTION(av_log_set_callback)           \
  FUNCTION(av_malloc)                     \
  FUNCTION(av_max_alloc)                  \
  FUNCTION(av_opt_set)                    \
  FUNCTION(av_opt_set_int)                \
  FUNCTION(av_opt_set_q)                  \
  FUNCTION(av_packet_alloc)               \
  FUNCTION(av_packet_free)                \
  FUNCTION(av_packet_get_side_data)       \
  FUNCTION(av_packet_unref)               \
  FUNCTION(av_pix_fmt_desc_get)           \
  FUNCTION(av_probe_input_buffer2)        \
  FUNCTION(av_read_frame)                 \
  FUNCTION(av_seek_frame)                 \
  FUNCTION(av_strerror)                   \
  FUNCTION(avcodec_alloc_context3)        \
  FUNCTION(avcodec_find_decoder)          \
  FUNCTION(avcodec_flush_buffers)         \
  FUNCTION(avcodec_free_context)          \
  FUNCTION(avcodec_get_name)              \
  FUNCTION(avcodec_open2)                 \
  FUNCTION(avcodec_parameters_to_context) \
  FUNCTION(avcodec_receive_frame)         \
  FUNCTION(avcodec_send_packet)           \
  FUNCTION(avformat_alloc_context)        \
  FUNCTION(avformat_close_input)          \
  FUNCTION(avformat_find_stream_info)     \
  FUNCTION(avformat_open_input)           \
  FUNCTION(avformat_version)              \
  FUNCTION(avio_alloc_context)            \
  FUNCTION(avio_context_free)             \
  FUNCTION(swr_alloc_set_opts2)           \
  FUNCTION(swr_convert)                   \
  FUNCTION(swr_free)                      \
  FUNCTION(swr_init)                      \
  FUNCTION(sws_freeContext)               \
  FUNCTION(sws_getCoefficients)           \
  FUNCTION(sws_getContext)                \
  FUNCTION(sws_scale)                     \
  FUNCTION(sws_setColorspaceDetails)

namespace stoker::daemon::ffmpeg {

/// FFmpeg is not installed in a supported version. The text says what to install.
class Unavailable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Pointers to FFmpeg's functions. FFmpeg depends on about a hundred libraries, so only a process that needs
/// it loads it.
struct Library {
  Abi abi{};
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is the name of a member.
#define STOKER_DECLARE_FUNCTION(name) decltype(&::name) name = nullptr;
  STOKER_FFMPEG_FUNCTIONS(STOKER_DECLARE_FUNCTION)
#undef STOKER_DECLARE_FUNCTION
  /// It is null from FFmpeg 8 on.
  const std::uint8_t* (*av_stream_get_side_data)(const AVStream*, AVPacketSideDataType,
                                                 std::size_t*) = nullptr;
};

/// Loads FFmpeg at the first call. Throws Unavailable.
const Library& library();

/// Frees any of FFmpeg's objects.
struct Free {
  void operator()(AVCodecContext* context) const { library().avcodec_free_context(&context); }
  void operator()(AVFormatContext* context) const { library().avformat_close_input(&context); }
  void operator()(AVFrame* frame) const { library().av_frame_free(&frame); }
  void operator()(AVIOContext* context) const;
  void operator()(AVPacket* packet) const { library().av_packet_free(&packet); }
  void operator()(SwrContext* context) const { library().swr_free(&context); }
  void operator()(SwsContext* context) const { library().sws_freeContext(context); }
};

template <class Object>
using Owned = std::unique_ptr<Object, Free>;

/// Takes ownership of a new object. Throws std::bad_alloc if it is null.
template <class Object>
Owned<Object> own(Object* object) {
  if (object == nullptr) throw std::bad_alloc();
  return Owned<Object>(object);
}

/// Keeps FFmpeg from printing, and while it lives, records the first error that FFmpeg logs on this thread.
/// Some damage is reported in no other way.
class ErrorLog {
 public:
  /// With a `sender`, only the messages of that object count.
  explicit ErrorLog(const void* sender = nullptr);
  ErrorLog(const ErrorLog&) = delete;
  ErrorLog& operator=(const ErrorLog&) = delete;
  ~ErrorLog() { current_ = outer_; }

  [[nodiscard]] const std::string& first() const { return first_; }
  /// Explains the negative result of a call: with the logged error, or else with the code's own text.
  [[nodiscard]] std::string explain(int code) const;

 private:
  static void record(void* sender, int level, const char* format, va_list arguments);

  static thread_local ErrorLog* current_;
  ErrorLog* outer_;
  const void* sender_;
  std::string first_;
};

}  // namespace stoker::daemon::ffmpeg
