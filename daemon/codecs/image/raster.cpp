#include "daemon/codecs/image/raster.hpp"

#include <new>

#include "common/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

constexpr std::align_val_t kCacheLine{64};

}  // namespace

void check_pixels(std::int64_t width, std::int64_t height) {
  if (width <= kMaxPixels && height <= kMaxPixels && width * height <= kMaxPixels) return;
  throw common::BadSample(proto::concat("an image ", width, " wide and ", height,
                                        " high is over the limit of ", kMaxPixels, " pixels"));
}

void Scratch::Free::operator()(void* memory) const { ::operator delete(memory, kCacheLine); }

void* Scratch::reserve(std::size_t bytes) {
  // The buffer shrinks again after a huge image, so that one image does not raise a worker's memory for ever.
  constexpr std::size_t kAlwaysKept = std::size_t{16} << 20U;
  const bool far_too_large = capacity_ > kAlwaysKept && bytes < capacity_ / 16;
  if (!memory_ || bytes > capacity_ || far_too_large) {
    memory_.reset();
    capacity_ = bytes + bytes / 4;
    memory_.reset(::operator new(capacity_ + kSlack, kCacheLine));
  }
  return memory_.get();
}

}  // namespace stoker::daemon
