#include "daemon/remote/pages/pages.hpp"

#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// Returns a function that takes the bytes from the start of `first` on, and passes them on as pages.
std::function<void(std::string_view)> cut_into_pages(const Page& first, TakePage take) {
  return [page = first, take = std::move(take), part = std::string()](std::string_view bytes) mutable {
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
}

/// Makes the request accept any tag. Its bytes are held back until the reply has shown the object's size.
void expect_only_size(const Object& object, Get& get) {
  const auto held = std::make_shared<std::string>();
  get.expected = nullptr;
  get.done = [&object, held, take = std::move(get.take), done = std::move(get.done)](Outcome& outcome) {
    if (outcome.error.empty() && outcome.version.size != object.version.size)
      outcome.error = describe_other_size(object.target.shown, outcome.version.size, object.version.size);
    if (outcome.error.empty()) take(*held);
    done(outcome);
  };
  get.take = [held](std::string_view bytes) { held->append(bytes); };
}

}  // namespace

std::string describe_other_size(const std::string& path, std::uint64_t size, std::uint64_t indexed_size) {
  return proto::concat(path, " does not fit the index, since it has ", size, " bytes and not ", indexed_size,
                       ": restore the file, or run stoker index again");
}

void Page::copy(std::string_view bytes, std::uint64_t offset, std::span<char> out) const {
  const std::uint64_t from = std::max(offset, number * kPageBytes);
  out = out.subspan(from - offset);
  bytes.copy(out.data(), out.size(), from - number * kPageBytes);
}

Get get_pages(const PageRun& run, TakePage take, std::function<void()> failed) {
  const Object& object = *run.first.object;
  Get get{.target = &object.target,
          .begin = run.first.number * kPageBytes,
          .end = std::min(run.end * kPageBytes, object.version.size),
          .expected = &object.version,
          .take = cut_into_pages(run.first, std::move(take)),
          .done = [failed = std::move(failed)](const Outcome& outcome) {
            if (!failed) return outcome.check();
            if (!outcome.error.empty()) failed();
          }};
  if (object.indexed) expect_only_size(object, get);
  return get;
}

}  // namespace stoker::daemon
