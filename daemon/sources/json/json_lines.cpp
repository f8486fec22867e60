#include "daemon/sources/json/json_lines.hpp"

#include <map>

#include "daemon/sources/json/json_document.hpp"
#include "proto/ascii.hpp"
#include "proto/encoding.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::concat;

/// Finds the line breaks of a file in any of Unicode's encodings, without decoding it.
class LineBreaks {
 public:
  /// `start` is the start of the file.
  explicit LineBreaks(std::string_view start) {
    const std::string encoding = proto::TextDecoder(start).encoding();
    unit_ = encoding.empty() ? 1 : encoding.starts_with("utf-16") ? 2 : 4;
    const auto encode = [&](char character) {
      std::string bytes(unit_, '\0');
      (encoding.ends_with("be") ? bytes.back() : bytes.front()) = character;
      return bytes;
    };
    line_feed_ = encode('\n');
    carriage_return_ = encode('\r');
  }

  /// Returns the offset of the first line break, or the size of the bytes if they have none.
  [[nodiscard]] std::size_t find(std::string_view bytes) const {
    return find_unit(bytes.substr(0, find_unit(bytes, line_feed_)), carriage_return_);
  }
  /// Returns the size of the line break at an offset, which may be CR LF.
  std::size_t size_at(ShardScan& scan, std::uint64_t offset) const {
    const std::string_view bytes = scan.view(offset, 2 * unit_);
    return bytes.starts_with(carriage_return_) && bytes.substr(unit_) == line_feed_ ? 2 * unit_ : unit_;
  }

 private:
  [[nodiscard]] std::size_t find_unit(std::string_view bytes, std::string_view unit) const {
    std::size_t at = bytes.find(unit);
    while (at != std::string_view::npos && at % unit_ != 0) at = bytes.find(unit, at + 1);
    return std::min(at, bytes.size());
  }

  std::size_t unit_;
  std::string line_feed_;
  std::string carriage_return_;
};

/// Returns the line that starts at an offset, without its line break.
std::string_view view_json_line(ShardScan& scan, const LineBreaks& breaks, std::uint64_t offset) {
  for (std::size_t size = 4096; size <= kLargestValue; size *= 2) {
    const std::string_view bytes = scan.view(offset, size);
    if (const std::size_t end = breaks.find(bytes); end < size) return bytes.substr(0, end);
  }
  throw proto::BadSpec(concat(scan.location(offset), ": the line is longer than the limit of ",
                              proto::format_bytes(kLargestValue)));
}

bool is_blank_line(std::string_view line) try {
  return !line.starts_with('{') && proto::trimmed(proto::decode_text(line, "")).empty();
} catch (const proto::BadSpec&) {
  return false;
}

void check_is_json_lines(ShardScan& scan) {
  const std::string_view start = scan.view(0, kShardStartSize);
  const std::string_view text = proto::trimmed(proto::without_byte_order_mark(start));
  if (text.starts_with('{') || !proto::TextDecoder(start).encoding().empty()) return;
  if (text.starts_with('[')) {
    throw proto::BadSpec(scan.path() +
                         " starts with a JSON list, but JSON Lines has an object on each line: " +
                         "convert it, as with jq -c '.[]'");
  }
  scan.refuse_if_mistaken("JSON Lines");
}

/// Tells a scan of the keys that each line has.
class KeyTally {
 public:
  /// Throws BadSample unless the line is an object.
  void add(std::string_view line, ShardScan& scan) {
    document_.parse_object(line, "it");
    for (const JsonValue& member : document_.root().children()) {
      auto part = parts_.find(member.name);
      // Keys that are data, and not names, would grow without end.
      constexpr std::size_t kMostKeys = 1024;
      if (part == parts_.end() && scan.parts().size() >= kMostKeys) continue;
      if (part == parts_.end()) part = parts_.emplace(member.name, scan.part_number(member.name)).first;
      if (member.as<std::nullptr_t>() != nullptr) continue;
      std::uint64_t kinds = 0;
      for (const JsonValue& each : std::span(&member, 1 + member.descendants)) {
        kinds |= (each.as<double>() != nullptr ? kJsonRealKind : 0) |
                 (each.as<std::uint64_t>() != nullptr ? kJsonLargeIntegerKind : 0);
      }
      scan.count(part->second, {.kinds = kinds});
    }
  }

 private:
  JsonDocument document_;
  std::map<std::string, std::uint32_t, std::less<>> parts_;
};

}  // namespace

void scan_json_lines(ShardScan& scan) {
  if (scan.first_offset() == 0) check_is_json_lines(scan);
  const LineBreaks breaks(scan.first_bytes());
  KeyTally keys;
  // A stream takes its fields from no more lines than these, and its decoder parses each line anyway.
  std::uint64_t tallies_left = scan.is_streaming() ? 1024 : UINT64_MAX;
  for (std::uint64_t offset = scan.first_offset(); scan.has_byte(offset); scan.pass_line()) {
    const std::string_view line = view_json_line(scan, breaks, offset);
    const auto size = static_cast<std::uint32_t>(line.size());
    const std::string number = std::to_string(scan.lines_before() + 1);
    try {
      if (!is_blank_line(line)) {
        if (tallies_left > 0) {
          keys.add(line, scan);
          --tallies_left;
        }
        scan.add(offset, size, number);
      }
    } catch (const JsonError& error) {
      scan.add_damaged(offset, concat("line ", number, ": ", error.what()));
    }
    offset += size + breaks.size_at(scan, offset + size);
  }
}

}  // namespace stoker::daemon
