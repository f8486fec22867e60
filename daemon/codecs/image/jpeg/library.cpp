#include "daemon/codecs/image/jpeg/library.hpp"

#include <algorithm>

namespace stoker::daemon::jpeg {
namespace {

bool has_supported_sampling(const jpeg_decompress_struct& header) {
  if (header.jpeg_color_space == JCS_GRAYSCALE) return header.num_components == 1;
  if (header.jpeg_color_space != JCS_YCbCr || header.num_components != kMaxComponents) return false;
  const jpeg_component_info* info = header.comp_info;
  const auto single = [&](int c) { return info[c].h_samp_factor == 1 && info[c].v_samp_factor == 1; };
  // libjpeg does not blend the chroma of a row that has fewer than three samples.
  const bool halved = info[0].h_samp_factor == 2 && info[0].v_samp_factor <= 2 && header.image_width > 4;
  return single(1) && single(2) && (single(0) || halved);
}

template <class Tables>
auto* find(const Tables& tables, int number) {
  return number >= 0 && number < std::ssize(tables) ? tables[number] : nullptr;
}

bool copy_code(const JHUFF_TBL* table, HuffmanCode& code) {
  if (table == nullptr) return false;
  std::copy_n(table->bits + 1, code.counts.size(), code.counts.begin());
  std::copy_n(table->huffval, code.symbols.size(), code.symbols.begin());
  return true;
}

}  // namespace

bool describe(const jpeg_decompress_struct& header, std::span<const std::uint8_t> file, Frame& frame) {
  if (header.progressive_mode != FALSE || header.arith_code != FALSE) return false;
  if (header.comps_in_scan != header.num_components || !has_supported_sampling(header)) return false;
  frame.width = header.image_width;
  frame.height = header.image_height;
  frame.count = header.num_components;
  frame.restart_interval = header.restart_interval;
  frame.file = file;
  frame.scan = {header.src->next_input_byte, header.src->bytes_in_buffer};
  for (int c = 0; c < header.num_components; ++c) {
    const jpeg_component_info& info = header.comp_info[c];
    Component& component = frame.components[c];
    // A scan of one component has one block in each MCU, whatever its factors say.
    component.across = frame.count == 1 ? 1 : info.h_samp_factor;
    component.down = frame.count == 1 ? 1 : info.v_samp_factor;
    const JQUANT_TBL* quantisers = find(header.quant_tbl_ptrs, info.quant_tbl_no);
    if (header.cur_comp_info[c] != &info || quantisers == nullptr ||
        !copy_code(find(header.dc_huff_tbl_ptrs, info.dc_tbl_no), component.dc) ||
        !copy_code(find(header.ac_huff_tbl_ptrs, info.ac_tbl_no), component.ac)) {
      return false;
    }
    std::ranges::copy(quantisers->quantval, component.quantisers.begin());
  }
  return true;
}

}  // namespace stoker::daemon::jpeg
