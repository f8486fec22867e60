#include "daemon/codecs/image/jpeg/decoder.hpp"

#include <algorithm>

namespace stoker::daemon::jpeg {

bool Decoder::open(const Frame& frame) {
  frame_ = &frame;
  return Kernels::for_this_cpu() != nullptr && scan_.open(frame);
}

std::optional<Raster> Decoder::decode(const Rect& window, std::int64_t shrink, Store* indexes,
                                      Scratch& scratch) {
  const Frame& frame = *frame_;
  scan_.jump(0, {});
  mcus_ = frame.columns() * frame.rows();
  index_.plan(frame);
  const bool indexable = indexes != nullptr && index_.size() > 0;
  const Store::Entry entry{indexable ? content_key(frame.file) : 0, 1, index_.size()};
  indexed_ = indexable && indexes->load(entry, 0, 1, index_.data());

  const Raster pixels = renderer_.start(frame, *Kernels::for_this_cpu(), window, shrink, scratch);
  for (BlockCoding& block : scan_.blocks()) block.to = renderer_.destination(block);
  const Rect& needed = renderer_.mcus();
  for (std::int64_t row = needed.top; row < needed.top + needed.height; ++row) {
    const std::int64_t first = row * frame.columns() + needed.left;
    if (!seek(first) || !advance(first + needed.width, 0)) return std::nullopt;
    renderer_.render_row(row);
  }
  if (indexed_) return pixels;
  // Only an undamaged frame gets an index, so that having an index never changes which decoder a file gets.
  if (!advance(mcus_, std::nullopt)) return std::nullopt;
  if (indexable) indexes->save(entry, index_.data());
  return pixels;
}

bool Decoder::advance(std::int64_t mcu, std::optional<std::int64_t> column) {
  if (indexed_) return scan_.advance(mcu, column);
  for (std::int64_t number = scan_.mcu() / index_.spacing() + 1; scan_.mcu() < mcu; ++number) {
    const std::int64_t due = number * index_.spacing();
    const std::int64_t run = std::min(due, mcu) - scan_.mcu();
    if (!scan_.advance(scan_.mcu() + run, column)) return false;
    if (column) *column += run;
    if (due <= mcu && due < mcus_) index_.set(number, scan_.checkpoint());
  }
  return true;
}

bool Decoder::seek(std::int64_t mcu) {
  const std::int64_t number = mcu / index_.spacing();
  const std::int64_t nearest = number * index_.spacing();
  if (indexed_ && nearest > scan_.mcu() && !scan_.jump(nearest, index_.get(number))) return false;
  return advance(mcu, std::nullopt);
}

}  // namespace stoker::daemon::jpeg
