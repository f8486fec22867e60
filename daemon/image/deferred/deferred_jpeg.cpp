#include "daemon/image/deferred/deferred_jpeg.hpp"

#include "common/errors.hpp"
#include "daemon/image/kernels/band_kernels.hpp"

namespace stoker::daemon {

JpegReader::JpegReader(const std::string& source)
    : seek_indexes_(source.empty() ? std::nullopt : open_seek_indexes(source)) {}

SharedImage JpegReader::open(const std::shared_ptr<JpegFile>& file) {
  if (!select(file)) return nullptr;
  const auto compute = [self = shared_from_this(), file](const Rect& window) {
    return self->decode(file, window);
  };
  return std::make_shared<DeferredImage>(info_.width, info_.height, info_.channels, compute, history_);
}

bool JpegReader::select(const std::shared_ptr<JpegFile>& file) {
  if (selected_.lock() == file) return true;
  selected_.reset();
  try {
    info_ = codec_->open(file->bytes);
  } catch (const common::BadSample&) {
    return false;
  }
  if (info_.width * info_.height > kMaxPixels || !codec_->check_baseline()) return false;
  selected_ = file;
  return true;
}

Bitmap JpegReader::decode(const std::shared_ptr<JpegFile>& file, const Rect& window) {
  const auto memory = std::make_shared<PixelMemory>(window.width * window.height * kRgba8Bytes);
  Store* const indexes = seek_indexes_ ? &*seek_indexes_ : nullptr;
  const auto pixels = select(file) ? codec_->decode_baseline(window, indexes, memory->scratch) : std::nullopt;
  if (!pixels) return file->decode_damaged().window(window);
  const Bitmap rgb{
      memory, const_cast<std::uint8_t*>(pixels->data), pixels->row_bytes, window.width, window.height, 3};
  return info_.channels == 1 ? kernels::band_of(rgb, 0) : rgb;
}

}  // namespace stoker::daemon
