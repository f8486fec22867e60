#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "proto/text.hpp"

namespace stoker::cli {

/// Returns whether `fd` is a terminal that obeys escape sequences, which means that TERM is not "dumb".
bool interactive(int fd);

/// Returns whether `fd` is interactive, and NO_COLOR is unset or empty.
bool colourful(int fd);

/// Returns the terminal's width, or else COLUMNS, or else 80.
int terminal_columns(int fd);

using proto::one_line;

/// Returns how many columns of a terminal the text takes. It must have been through one_line().
int display_width(std::string_view printable_text);

/// Cuts such text to at most that many columns, and ends it with an ellipsis if anything was cut.
std::string fit(std::string_view printable_text, int columns);

/// Wraps text in an SGR escape sequence, whose numbers are `style`, such as "1;31".
std::string styled(std::string_view text, std::string_view style);

/// Formats a number as "1,234,567".
std::string with_commas(std::uint64_t number);

}  // namespace stoker::cli
