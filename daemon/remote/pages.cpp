#include "daemon/remote/pages.hpp"

namespace stoker::daemon {

void Page::copy(std::string_view bytes, std::uint64_t offset, std::span<char> out) const {
  const std::uint64_t from = std::max(offset, number * kPageBytes);
  out = out.subspan(from - offset);
  bytes.copy(out.data(), out.size(), from - number * kPageBytes);
}

Get get_pages(const PageRun& run, TakePage take) {
  const Object& object = *run.first.object;
  auto cut = [page = run.first, take = std::move(take),
              part = std::string()](std::string_view bytes) mutable {
    while (!bytes.empty()) {
      const std::uint64_t size = std::min(kPageBytes, page.object->version.size - page.number * kPageBytes);
      std::string_view piece = bytes.substr(0, size - part.size());
      bytes.remove_prefix(piece.size());
      if (piece.size() < kPageBytes) {
        if (part.append(piece).size() < size) return;
        part.resize(kPageBytes);
        piece = part;
      }
      take(page, piece);
      part.clear();
      ++page.number;
    }
  };
  return {.target = &object.target,
          .begin = run.first.number * kPageBytes,
          .end = std::min(run.end * kPageBytes, object.version.size),
          .expected = &object.version,
          .take = std::move(cut)};
}

}  // namespace stoker::daemon
