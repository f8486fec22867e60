#pragma once

// How stokerd reports the declarations of its ops and sources to programs that do not link them. Each
// function is a whole run of stokerd, and returns its exit code.

#include <string_view>

namespace stoker::daemon {

inline constexpr std::string_view kDefinitionsFlag = "--definitions";

/// Prints every op and source as JSON, for the tests that compare the clients and the manual with them.
int print_definitions();

/// Answers the CLI as proto::kTraitsFlag describes.
int report_traits();

}  // namespace stoker::daemon
