#pragma once

#include <optional>
#include <string>

#include "common/clock.hpp"
#include "daemon/sources/streams/stream_source.hpp"

namespace stoker::daemon {

/// Ends a search for a stream's next good sample that would go on for ever, or nearly.
class SearchLimit {
 public:
  /// `own_lanes` is the number of the stream's lanes that this rank has.
  SearchLimit(const StreamSource& stream, common::Seconds timeout, std::size_t own_lanes)
      : stream_(&stream),
        timeout_(timeout),
        has_all_lanes_(own_lanes == stream.info().stream.value().lanes) {}

  /// Is told of each of the stream's results. Throws BadSpec if the search must end.
  void note(const StreamSample& result);
  /// Throws BadSpec, which says that the stream has given no sample, and `where`.
  [[noreturn]] void give_up(std::string_view where) const;

 private:
  struct Search {
    std::uint64_t first_round = 0;
    std::uint64_t bad = 0;
    std::string first_fault{};
    common::ObservedTime clock{common::Seconds(1)};
    common::Seconds spent{};
  };

  const StreamSource* stream_;
  common::Seconds timeout_;
  bool has_all_lanes_;
  std::optional<Search> search_;
};

}  // namespace stoker::daemon
