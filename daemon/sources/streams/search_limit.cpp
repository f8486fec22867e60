#include "daemon/sources/streams/search_limit.hpp"

#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

using proto::concat;

void SearchLimit::note(const StreamSample& result) {
  // A rank's share changes with each round, so one empty round does not show that the next will be empty.
  constexpr std::uint64_t kMostRoundsOfARank = 128;
  constexpr std::uint64_t kMostBadInARow = 100'000;
  if (result.kind == StreamSample::Kind::good) return search_.reset();
  Search& search = search_ ? *search_ : search_.emplace(Search{stream_->round()});
  if (result.kind == StreamSample::Kind::bad && search.bad++ == 0)
    search.first_fault = concat(stream_->describe(result.id, result.key), ": ", result.fault);
  search.spent += search.clock.advance();
  if (stream_->info().stream.value().endless &&
      stream_->round() - search.first_round >= (has_all_lanes_ ? 2 : kMostRoundsOfARank)) {
    give_up(has_all_lanes_ ? "in a whole round" : "to this rank in many rounds");
  }
  if (search.bad >= kMostBadInARow) give_up(concat("among ", search.bad, " in a row"));
  if (search.spent >= timeout_) give_up(concat("in ", timeout_.count(), " s, which is the timeout"));
}

void SearchLimit::give_up(std::string_view where) const {
  const std::string start = concat("the stream of ", stream_->info().origin, " has given no sample ", where);
  if (search_ && search_->bad > 0)
    throw proto::BadSpec(concat(start, ". The first bad one is ", search_->first_fault));
  throw proto::BadSpec(concat(start, ": check what its filter and missing=\"drop\" leave",
                              has_all_lanes_ ? "" : ", and that there is data for every rank"));
}

}  // namespace stoker::daemon
