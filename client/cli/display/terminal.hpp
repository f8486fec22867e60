#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "proto/text.hpp"

namespace stoker::cli {

/// Whether `fd` is a terminal that obeys escape sequences: TERM is not "dumb".
bool interactive(int fd);

/// Whether it is interactive, and NO_COLOR is unset or empty.
bool colourful(int fd);

/// The terminal's width; or else COLUMNS, or 80.
int terminal_columns(int fd);

using proto::one_line;

/// The cells of a terminal that the result of one_line takes.
int display_width(std::string_view printable_text);

/// The result of one_line, cut to at most that many cells. An ellipsis ends it if anything was cut.
std::string fit(std::string_view printable_text, int columns);

/// `style` is the numbers of an SGR escape sequence: "1;31".
std::string styled(std::string_view text, std::string_view style);

/// "1,234,567"
std::string with_commas(std::uint64_t number);

}  // namespace stoker::cli
