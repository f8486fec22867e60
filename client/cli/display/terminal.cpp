#include "client/cli/display/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <cwchar>

#include "common/paths.hpp"
#include "proto/ascii.hpp"
#include "proto/encoding.hpp"
#include "proto/text.hpp"

namespace stoker::cli {
namespace {

/// Where the C library does not know a character, it is taken for wide, so that a line never wraps.
int cells_of(char32_t code) {
  if (code < 0x80) return 1;
  // The user's locale may be "C", in which wcwidth knows only ASCII.
  static const locale_t unicode = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = ::uselocale(unicode);
  const int cells = ::wcwidth(static_cast<wchar_t>(code));
  ::uselocale(before);
  return cells < 0 ? 2 : cells;
}

/// Removes the first character of UTF-8 text, and returns its cells.
int take_cells(std::string_view& text) { return cells_of(proto::take_character(text).code.value_or(U'?')); }

}  // namespace

bool interactive(int fd) { return ::isatty(fd) == 1 && common::environment("TERM") != "dumb"; }

bool colourful(int fd) { return interactive(fd) && !common::environment("NO_COLOR"); }

int terminal_columns(int fd) {
  if (winsize size{}; ::ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) return size.ws_col;
  const int columns = proto::whole_number<int>(common::environment("COLUMNS").value_or("")).value_or(0);
  return columns > 0 ? columns : 80;
}

int display_width(std::string_view printable_text) {
  int cells = 0;
  while (!printable_text.empty()) cells += take_cells(printable_text);
  return cells;
}

std::string fit(std::string_view printable_text, int columns) {
  if (display_width(printable_text) <= columns) return std::string(printable_text);
  if (columns < 1) return {};
  std::string_view rest = printable_text;
  std::size_t kept = 0;
  for (int cells = take_cells(rest); cells < columns; cells += take_cells(rest))
    kept = printable_text.size() - rest.size();
  return std::string(printable_text.substr(0, kept)) + "…";
}

std::string styled(std::string_view text, std::string_view style) {
  return proto::concat("\033[", style, "m", text, "\033[0m");
}

std::string with_commas(std::uint64_t number) {
  std::string text = std::to_string(number);
  for (std::size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, 1, ',');
  return text;
}

}  // namespace stoker::cli
