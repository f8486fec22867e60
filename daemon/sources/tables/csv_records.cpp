#include "daemon/sources/tables/csv_records.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace stoker::daemon {
namespace {

constexpr std::size_t kMaxCells = std::size_t{1} << 22U;
constexpr std::string_view kZeroByte =
    "has a zero byte: is the file damaged, not text, or in need of an encoding such as \"utf-16le\"?";

bool is_blank(char c) { return c == ' ' || c == '\t'; }

std::string_view trimmed(const char* start, const char* end) {
  while (end != start && is_blank(end[-1])) --end;
  while (end != start && is_blank(*start)) ++start;
  return {start, end};
}

}  // namespace

CsvRecords::CsvRecords(std::string_view text, char delimiter, std::uint64_t line)
    : at_(text.data()), end_(text.data() + text.size()), delimiter_(delimiter), next_line_(line) {
  for (const char stop : {delimiter, '\n', '\r', '\0'}) stops_[static_cast<unsigned char>(stop)] = true;
  if (delimiter == ' ') stops_['\t'] = true;
}

bool CsvRecords::next() {
  if (at_ == end_ || !error_.empty()) return false;
  start_ = at_;
  line_ = next_line_;
  cells_.clear();
  quoted_.clear();
  do {
    if (delimiter_ != ' ') take_bare_cells();
    skip_blanks();
    cells_.push_back(at_ != end_ && *at_ == '"' ? quoted_cell() : cell_from(at_));
    if (cells_.size() > kMaxCells) error_ = "has more than the limit of 4194304 cells";
  } while (error_.empty() && take_delimiter());
  if (at_ != end_ && *at_ == '\0') error_ = kZeroByte;
  if (!error_.empty()) return false;
  if (at_ != end_) take_line_end();
  return true;
}

void CsvRecords::copy_exact_text(std::size_t column, std::string& text) const {
  const auto found =
      std::ranges::lower_bound(quoted_, column, {}, [](const auto& each) { return each.first; });
  if (found == quoted_.end() || found->first != column) {
    text = cells_[column];
    return;
  }
  text.clear();
  const std::string_view inside = found->second;
  for (std::size_t at = 0; at < inside.size(); ++at) {
    if (inside[at] == '"' || inside.substr(at, 2) == "\r\n") ++at;
    text += inside[at] == '\r' ? '\n' : inside[at];
  }
}

inline void CsvRecords::skip_blanks() {
  while (at_ != end_ && is_blank(*at_) && (*at_ != delimiter_ || delimiter_ == ' ')) ++at_;
}

inline void CsvRecords::take_bare_cells() {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  constexpr std::uint64_t kLow = kOnes * 0x7f;
  // Sets the top bit of each byte that is less than `limit`.
  const auto below = [](std::uint64_t bytes, unsigned limit) {
    return ~(((bytes & kLow) + kOnes * (0x80 - limit)) | bytes | kLow);
  };
  const std::uint64_t delimiters = kOnes * static_cast<unsigned char>(delimiter_);
  const char* start = at_;
  for (const char* at = at_; end_ - at >= 8 && cells_.size() < kMaxCells; at += 8) {
    std::uint64_t bytes = 0;
    std::memcpy(&bytes, at, 8);
    std::uint64_t ends = below(bytes ^ delimiters, 1);
    const std::uint64_t others = below(bytes, '"' + 1) & ~ends;
    for (ends &= (others - 1) & ~others; ends != 0; ends &= ends - 1) {
      const char* end = at + std::countr_zero(ends) / 8;
      cells_.emplace_back(start, end - start);
      start = end + 1;
    }
    if (others != 0) break;
  }
  at_ = start;
}

inline bool CsvRecords::take_delimiter() {
  if (delimiter_ == ' ') skip_blanks();
  if (at_ == end_ || *at_ == '\n' || *at_ == '\r' || *at_ == '\0') return false;
  if (delimiter_ != ' ') ++at_;
  return true;
}

inline void CsvRecords::take_line_end() {
  if (*at_++ == '\r' && at_ != end_ && *at_ == '\n') ++at_;
  ++next_line_;
}

inline std::string_view CsvRecords::cell_from(const char* start) {
  const char* at = at_;
  while (at != end_ && !stops_[static_cast<unsigned char>(*at)]) ++at;
  at_ = at;
  return trimmed(start, at);
}

inline std::string_view CsvRecords::quoted_cell() {
  const char* open = at_++;
  const std::uint64_t first_line = next_line_;
  while (true) {
    at_ = std::find_if(at_, end_, [](char c) { return c == '"' || c == '\n' || c == '\r' || c == '\0'; });
    if (at_ == end_ || *at_ == '\0') break;
    if (*at_ != '"') {
      take_line_end();
    } else if (++at_ != end_ && *at_ == '"') {
      ++at_;
    } else {
      const char* close = at_ - 1;
      if (cell_from(at_).empty()) {
        quoted_.emplace_back(cells_.size(), std::string_view(open + 1, close));
        return trimmed(open + 1, close);
      }
      // Text follows the closing quote. Within one line, the quotes are just part of the cell. Across lines,
      // a stray quote has swallowed rows.
      if (next_line_ == first_line) return trimmed(open, at_);
      break;
    }
  }
  error_ = "has a quote that is never closed: is the file cut short, or is a quote in a cell not doubled?";
  return {};
}

void unescape(std::string_view cell, std::string& text) {
  text.clear();
  for (std::size_t at = 0; at < cell.size(); ++at) {
    const std::string_view pair = cell.substr(at, 2);
    const bool space = pair == "\u00a0";
    if (space || pair == "\"\"" || pair == "\r\n") ++at;
    text += space ? ' ' : cell[at] == '\r' ? '\n' : cell[at];
  }
  text.erase(text.find_last_not_of(' ') + 1);
  text.erase(0, text.find_first_not_of(' '));
}

}  // namespace stoker::daemon
