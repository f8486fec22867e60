#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "daemon/codecs/image/jpeg/codec.hpp"
#include "daemon/codecs/media_stores.hpp"
#include "daemon/image/deferred/deferred_image.hpp"

namespace stoker::daemon {

struct JpegFile {
  /// `decode` decodes all of the file with another decoder, and keeps `file` valid.
  JpegFile(std::span<const std::uint8_t> file, std::function<Bitmap()> decode)
      : bytes(file), decode_damaged(std::move(decode)), held(std::ssize(file)) {}

  std::span<const std::uint8_t> bytes;
  std::function<Bitmap()> decode_damaged;
  HeldBytes held;
};

/// Makes deferred images of JPEG files, which decode only the window that is read. It must be owned by a
/// shared pointer.
class JpegReader : public std::enable_shared_from_this<JpegReader> {
 public:
  /// `source` names the dataset, whose seek indexes it uses. With an empty name it uses none.
  explicit JpegReader(const std::string& source);

  /// Returns null unless Stoker's own decoder handles the file, and no decoder would raise an error for it.
  SharedImage open(const std::shared_ptr<JpegFile>& file);

 private:
  /// Opens the file in the codec, and returns whether Stoker's own decoder takes it.
  bool select(const std::shared_ptr<JpegFile>& file);
  Bitmap decode(const std::shared_ptr<JpegFile>& file, const Rect& window);

  std::optional<Store> seek_indexes_;
  std::unique_ptr<BaselineJpegCodec> codec_ = make_baseline_jpeg_codec();
  std::weak_ptr<JpegFile> selected_;
  ImageInfo info_;
  std::shared_ptr<ReadHistory> history_ = std::make_shared<ReadHistory>();
};

}  // namespace stoker::daemon
