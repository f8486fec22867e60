#include "daemon/sources/tables/text.hpp"

#include "daemon/sources/files/data_file.hpp"
#include "daemon/sources/files/payload.hpp"
#include "daemon/sources/tables/encoding_option.hpp"
#include "proto/encoding.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using namespace std::string_view_literals;
using proto::BadSpec;
using proto::concat;

void check_is_text(std::string_view text, const std::string& path) {
  const std::string_view start = text.substr(0, 512);
  const auto has = [&](std::string_view part) { return start.find(part) != std::string_view::npos; };
  if (start.starts_with("\xd0\xcf\x11\xe0") ||
      (start.starts_with("PK\3\4") &&
       (has("[Content_Types]") || has("docProps/") || has("xl/") || has("opendocument")))) {
    throw BadSpec(path + " is a spreadsheet: save it as CSV");
  }
  if (start.starts_with("PAR1") && text.ends_with("PAR1"))
    throw BadSpec(path + " is Parquet: read it with parquet");
  // A table may have HTML in its cells, so only its very start can show it to be something else.
  const std::size_t first = start.find_first_not_of(" \t\r\n");
  const bool suspect = has("\0"sv) || (first != std::string_view::npos && start[first] == '<');
  const auto mistaken = describe_mistaken_file(suspect ? start : start.substr(0, start.find('<')));
  if (mistaken) throw BadSpec(concat(path, " is ", *mistaken));
}

}  // namespace

DecodedText open_text(const Contents& file, const std::string& path, const std::string& encoding,
                      Cache& cache, Reporter& reporter) {
  DecodedText text{{}, file.bytes};
  // The signatures of other formats mean nothing in UTF-16 or UTF-32.
  if (proto::TextDecoder(file.bytes).encoding().empty()) check_is_text(file.bytes, path);
  const std::string from = proto::TextDecoder(file.bytes, encoding).encoding();
  if (!from.empty()) {
    const auto write = [&](PayloadWriter& writer) {
      const proto::TextDecoder decoder(file.bytes, resolve_encoding_option(from));
      TextProgress progress(file.bytes, path, reporter);
      decoder.decode(path, [&](std::string_view piece, std::size_t bytes_read) {
        writer.add(piece);
        progress.reach(file.bytes.data() + bytes_read);
      });
    };
    CachedFile cached = open_parsed(path, file, {"utf8", 1, from, write}, cache);
    text = {std::move(cached.mapping), cached.payload};
  }
  text.bytes = proto::without_byte_order_mark(text.bytes);
  // DOS programs end a text file with Ctrl-Z.
  if (text.bytes.ends_with('\x1a')) text.bytes.remove_suffix(1);
  return text;
}

void TextProgress::report(std::size_t mebibytes) {
  reported_ = mebibytes;
  reporter_.progress(
      concat("reading ", path_, ": ", mebibytes, " MiB of ", proto::format_bytes(text_.size())));
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  return concat('"', proto::printable(text.substr(0, kLongest)), text.size() > kLongest ? "...\"" : "\"");
}

}  // namespace stoker::daemon
