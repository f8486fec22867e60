#include "daemon/remote/listing_page.hpp"

#include "proto/text.hpp"

namespace stoker::daemon {

Outcome fetch_listing_page(HttpClient& client, const Target& page, std::size_t files_so_far,
                           Reporter& reporter) {
  Outcome result;
  client.add({.target = &page, .done = [&](Outcome& outcome) { result = std::move(outcome); }});
  while (client.unfinished() > 0) {
    reporter.progress(
        proto::concat("reading ", page.shown, ": ", files_so_far, " files", client.retry_note()));
    client.step();
  }
  result.check();
  return result;
}

}  // namespace stoker::daemon
