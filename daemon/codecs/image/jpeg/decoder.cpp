#include "daemon/codecs/image/jpeg/decoder.hpp"

#include <algorithm>

namespace stoker::daemon::jpeg {

bool Decoder::open(const Frame& frame) {
  frame_ = &frame;
  return Kernels::for_this_cpu() != nullptr && scan_.open(frame);
}

std::optional<Raster> Decoder::decode(const Rect& window, std::int64_t shrink, Store* indexes,
                                      Scratch& scratch) {
  // Each block takes at least two bits, so a short file cannot ask for much memory.
  if (static_cast<std::uint64_t>(2 * scan_.mcus() * frame_->mcu_blocks()) > scan_.bits()) return std::nullopt;
  // A survey of a thumbnail costs more than it saves.
  constexpr std::uint64_t kShortScanBits = 3 << 13;
  const bool is_short = scan_.bits() < kShortScanBits && scan_.restarts().size() == 1;
  if (!is_short && !find_checkpoints(indexes)) return std::nullopt;
  const Raster pixels = renderer_.start(*frame_, *Kernels::for_this_cpu(), window, shrink, scratch);
  return (is_short ? render_in_one_run() : render_from_checkpoints()) ? std::optional(pixels) : std::nullopt;
}

bool Decoder::render_in_one_run() {
  const std::int64_t mcu_values = frame_->mcu_blocks() * kBlockValues;
  const std::int64_t values = scan_.mcus() * mcu_values;
  auto* const blocks = coefficients_.room<std::int16_t>(values + kBlockValues);
  std::fill_n(blocks, values, 0);
  runs_ = {{{}, blocks}};
  stretches_ = {{0, scan_.bits() + 1, blocks, blocks + values}};
  if (!decode_runs() || stretches_[0].bit > scan_.bits()) return false;
  const Rect& needed = renderer_.mcus();
  for (std::int64_t row = needed.top; row < needed.top + needed.height; ++row)
    renderer_.render_row(row, blocks + (row * frame_->columns() + needed.left) * mcu_values);
  return true;
}

bool Decoder::render_from_checkpoints() {
  const Frame& frame = *frame_;
  const Rect& needed = renderer_.mcus();
  const std::int64_t mcu_values = frame.mcu_blocks() * kBlockValues;
  const std::int64_t lead = indexed_ ? (index_.spacing() - 1) * mcu_values : 0;
  const std::int64_t row_values = lead + needed.width * mcu_values + kBlockValues;
  // Rows differ in length, so with more of them at once, fewer run alone at the end. But they should stay in
  // the cache.
  constexpr std::int64_t kCachedValues = 1 << 18;
  const std::int64_t groups = divide_up(
      needed.height, std::max(kCachedValues / row_values / kInterleaved, std::int64_t{1}) * kInterleaved);
  const std::int64_t most_rows = divide_up(divide_up(needed.height, groups), kInterleaved) * kInterleaved;
  std::int16_t* const rows = coefficients_.room<std::int16_t>(most_rows * row_values) + lead;
  for (std::int64_t top = needed.top; top < needed.top + needed.height; top += most_rows) {
    const std::int64_t count = std::min(most_rows, needed.top + needed.height - top);
    runs_.clear();
    stretches_.clear();
    for (std::int64_t row = 0; row < count; ++row) {
      const std::int64_t first = (top + row) * frame.columns() + needed.left;
      std::fill_n(rows + row * row_values, needed.width * mcu_values, 0);
      plan_runs(first, first + needed.width, rows + row * row_values);
    }
    if (!decode_runs()) return false;
    for (std::int64_t row = 0; row < count; ++row) renderer_.render_row(top + row, rows + row * row_values);
  }
  return true;
}

bool Decoder::find_checkpoints(Store* indexes) {
  index_.plan(*frame_);
  const bool indexable = indexes != nullptr && index_.size() > 0;
  const Store::Entry entry{indexable ? content_key(frame_->file) : 0, 1, index_.size()};
  indexed_ = indexable && indexes->load(entry, 0, 1, index_.data());
  if (indexed_) return true;
  // Only an undamaged frame gets an index, so that having an index never changes which decoder a file gets.
  if (!survey_.run(*frame_, scan_)) return false;
  if (!indexable) return true;
  for (std::int64_t number = 1; number * index_.spacing() < scan_.mcus(); ++number)
    index_.set(number, survey_.checkpoint(number * index_.spacing()));
  indexes->save(entry, index_.data());
  return true;
}

std::pair<std::int64_t, Checkpoint> Decoder::checkpoint_before(std::int64_t mcu) const {
  if (!indexed_) return {mcu, survey_.checkpoint(mcu)};
  const std::int64_t interval = mcu / scan_.interval();
  const std::int64_t number = mcu / index_.spacing();
  if (number * index_.spacing() > interval * scan_.interval())
    return {number * index_.spacing(), index_.get(number)};
  return {interval * scan_.interval(), {scan_.restarts()[interval], {}}};
}

void Decoder::plan_runs(std::int64_t first, std::int64_t end, std::int16_t* out) {
  const auto address_of = [&](std::int64_t mcu) {
    return out + (mcu - first) * frame_->mcu_blocks() * kBlockValues;
  };
  for (std::int64_t mcu = first; mcu < end;) {
    const auto [from, start] = checkpoint_before(mcu);
    mcu = std::min((mcu / scan_.interval() + 1) * scan_.interval(), end);
    runs_.push_back({start, address_of(from)});
    stretches_.push_back({start.bit, scan_.bits() + 1, address_of(from), address_of(mcu)});
  }
}

bool Decoder::decode_runs() {
  const StateMachine& machine = scan_.machine();
  decode_blocks(machine, scan_.data(), stretches_);
  const std::int64_t luma_blocks = frame_->luma_blocks();
  for (std::size_t i = 0; i < runs_.size(); ++i) {
    const Stretch<std::int16_t>& stretch = stretches_[i];
    if (stretch.out < stretch.out_end || stretch.damage != nullptr) return false;
    std::int16_t* block = runs_[i].first;
    // The run before this one may have overwritten its first value.
    *block = machine.dc_difference(0, word_at(scan_.data(), runs_[i].start.bit));
    auto [luma, blue, red] = runs_[i].start.dc;
    const auto add = [&block](std::int16_t& dc) {
      *block = dc = static_cast<std::int16_t>(dc + *block);
      block += kBlockValues;
    };
    while (block < stretch.out_end) {
      for (std::int64_t k = 0; k < luma_blocks; ++k) add(luma);
      if (frame_->count == 1) continue;
      add(blue);
      add(red);
    }
  }
  return true;
}

}  // namespace stoker::daemon::jpeg
