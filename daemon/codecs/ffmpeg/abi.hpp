#pragma once

// One build of Stoker runs with any of five major versions of FFmpeg, whose structures differ. Most members
// that it uses have kept their offsets, and are reached through the headers. The others are reached through
// the table in this file. abi.cpp checks both kinds against the headers that it is compiled with.

#include <array>
#include <cstddef>
#include <cstdint>

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/imgutils.h>
#include <libavutil/opt.h>
#include <libavutil/pixdesc.h>
#include <libswresample/swresample.h>
#include <libswscale/swscale.h>
}

namespace stoker::daemon::ffmpeg {

/// Works like a pointer to a member, but for an offset that is known only at run time.
template <class Owner, class Type>
struct Member {
  std::size_t offset;

  Type& operator()(Owner& owner) const {
    return *reinterpret_cast<Type*>(reinterpret_cast<std::byte*>(&owner) + offset);
  }
  const Type& operator()(const Owner& owner) const { return (*this)(const_cast<Owner&>(owner)); }
};

struct StreamMembers {
  Member<AVStream, AVCodecParameters*> codecpar;
  Member<AVStream, AVRational> time_base;
  Member<AVStream, int> disposition;
  Member<AVStream, AVDiscard> discard;
};

struct FrameMembers {
  Member<AVFrame, int> sample_rate;
  /// These two are enumerations, but a damaged file can give them any value.
  Member<AVFrame, int> color_range;
  Member<AVFrame, int> colorspace;
  Member<AVFrame, int> decode_error_flags;
  Member<AVFrame, AVChannelLayout> ch_layout;
  /// A frame is interlaced if this member has a bit of the mask. The member is `interlaced_frame` in FFmpeg 5
  /// and 6, and `flags` from 7 on.
  Member<AVFrame, int> interlaced;
  int interlaced_mask;
};

/// Describes one major version of FFmpeg.
struct Abi {
  /// These three are the numbers in the libraries' file names. libavcodec's is that of libavformat.
  int avformat;
  int swscale;
  int swresample;
  StreamMembers stream;
  FrameMembers frame;
};

/// FFmpeg 9, 8, 7, 6 and 5.1, on any 64-bit Linux.
inline constexpr std::array<Abi, 5> kAbis{{
    {63, 10, 7, {{16}, {32}, {64}, {68}}, {{180}, {280}, {292}, {320}, {384}, {276}, 8}},
    {62, 9, 6, {{16}, {32}, {64}, {68}}, {{180}, {280}, {292}, {320}, {384}, {276}, 8}},
    {61, 8, 5, {{16}, {32}, {64}, {68}}, {{192}, {296}, {308}, {344}, {408}, {292}, 8}},
    {60, 7, 4, {{16}, {32}, {64}, {68}}, {{208}, {320}, {332}, {376}, {448}, {188}, 1}},
    {59, 6, 4, {{208}, {16}, {48}, {52}}, {{208}, {320}, {332}, {376}, {448}, {188}, 1}},
}};

}  // namespace stoker::daemon::ffmpeg
