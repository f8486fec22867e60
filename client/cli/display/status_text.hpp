#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "proto/status.hpp"

namespace stoker::cli {

enum class Tone : std::uint8_t { plain, heading, good, warning, bad };

/// One line of output. Its text is printable, and has no line feed.
struct Line {
  std::string text;
  Tone tone = Tone::plain;
};

std::string paint(const Line& line, bool colour);

/// Breaks a sentence into lines at spaces. A word that is longer than a line stays whole.
std::vector<Line> wrapped(std::string_view sentence, int columns, Tone tone);

/// Returns the chart that `stoker top` draws after a queue's rate.
using RateChart = std::function<std::string(const proto::QueueStatus&)>;

/// Returns the lines that `stoker status` prints, with sentences wrapped at `columns`. With a chart it
/// returns those of `stoker top`, which leaves out tracebacks and shortens long names.
std::vector<Line> status_lines(const proto::Status& status, int columns, const RateChart& chart = {});

}  // namespace stoker::cli
