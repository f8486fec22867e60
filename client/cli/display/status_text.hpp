#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "proto/status.hpp"

namespace stoker::cli {

enum class Tone : std::uint8_t { plain, heading, good, warning, bad };

/// Printable text with no line feed.
struct Line {
  std::string text;
  Tone tone = Tone::plain;
};

std::string paint(const Line& line, bool colour);

/// Breaks at spaces. A longer word stays whole.
std::vector<Line> wrapped(std::string_view sentence, int columns, Tone tone);

/// What `stoker top` draws after a queue's rate.
using RateChart = std::function<std::string(const proto::QueueStatus&)>;

/// As `stoker status` prints it. Sentences are wrapped at `columns`. With a chart it is `stoker top`'s,
/// which has no room for tracebacks or the whole of a long name.
std::vector<Line> status_lines(const proto::Status& status, int columns, const RateChart& chart = {});

}  // namespace stoker::cli
