#include "daemon/codecs/image/jpeg/skip_table.hpp"

#include <algorithm>

namespace stoker::daemon::jpeg {

template <class Use>
std::size_t SkipTable::for_each_code(int width, bool dc, const Use& use) const {
  std::size_t first = 0;
  const std::uint8_t* symbol = code_->symbols.data();
  for (int length = 1; length <= width; ++length) {
    const std::size_t count = 1U << (width - length);
    for (int i = 0; i < code_->counts[length - 1]; ++i, ++symbol, first += count) {
      const int size = size_of(*symbol);
      use(first, count,
          size > kLargestSize ? SkipStep{}
                              : SkipStep{static_cast<std::uint8_t>(length + size), advance_of(*symbol, dc)});
    }
  }
  return first;
}

void SkipTable::build(const HuffmanCode& code, bool dc) {
  if (code_ == code) return;
  code_ = code;
  const std::size_t used =
      for_each_code(kIndexBits, dc, [&](std::size_t first, std::size_t count, SkipStep step) {
        std::fill_n(&singles_[first], count, step);
      });
  std::fill(singles_.begin() + used, singles_.end(), SkipStep{});
  if (!dc) join_runs();
}

// After an entry's first symbol come the bits of an entry in a narrower table, so each table is made from
// those.
void SkipTable::join_runs() {
  constexpr std::uint8_t kNoRun = SkipStep::kLargestLead;
  for (int width = 1; width <= kIndexBits; ++width) {
    const std::size_t table = 1U << width;
    const std::size_t used =
        for_each_code(width, false, [&](std::size_t first, std::size_t count, SkipStep step) {
          SkipStep* __restrict out = &runs_[table + first];
          std::uint8_t* __restrict leads = &leads_[table + first];
          if (step.advance > SkipStep::kLargestLead || step.bits >= width) {
            std::fill_n(out, count, step);
            std::fill_n(leads, count, step.bits == 0 ? kNoRun : 0);
            return;
          }
          const std::size_t rest = 1U << (width - step.bits);
          for (std::size_t i = 0; i < rest; ++i) {
            const auto lead = static_cast<std::uint8_t>(leads_[rest + i] + step.advance);
            const std::uint8_t joins = lead <= SkipStep::kLargestLead ? 0xff : 0;
            out[i].bits = step.bits + (runs_[rest + i].bits & joins);
            out[i].advance = step.advance + (runs_[rest + i].advance & joins);
            leads[i] = lead & joins;
          }
          // The symbol's value makes no difference.
          for (std::size_t done = rest; done < count; done *= 2) {
            std::copy_n(out, done, out + done);
            std::copy_n(leads, done, leads + done);
          }
        });
    std::fill_n(&runs_[table + used], table - used, SkipStep{});
    std::fill_n(&leads_[table + used], table - used, kNoRun);
  }
}

}  // namespace stoker::daemon::jpeg
