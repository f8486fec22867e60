#include "daemon/remote/hub/hub_address.hpp"

#include "daemon/remote/target.hpp"
#include "proto/address.hpp"
#include "proto/ascii.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

constexpr std::string_view kHubDatasets = "hf://datasets/";
constexpr std::string_view kDefaultRevision = "main";

/// Removes the text before the first of `ends` from `rest`, and returns it. The search starts at `from`.
std::string_view take_before(std::string_view& rest, std::string_view ends, std::size_t from = 0) {
  const std::string_view part = rest.substr(0, rest.find_first_of(ends, from));
  rest.remove_prefix(part.size());
  return part;
}

/// Removes `mark` from the start of `rest`, and returns whether it was there.
bool take_mark(std::string_view& rest, char mark) {
  const bool found = rest.starts_with(mark);
  if (found) rest.remove_prefix(1);
  return found;
}

/// A revision ends at a slash, but the Hub's own references may be written with theirs.
std::string take_revision(std::string_view& rest) {
  for (const std::string_view reference : {"refs/convert/", "refs/pr/"}) {
    if (rest.starts_with(reference)) return percent_decoded(take_before(rest, "/", reference.size()));
  }
  return percent_decoded(take_before(rest, "/"));
}

bool is_hub_name(std::string_view name) { return !name.empty() && proto::has_only(name, "-._"); }

}  // namespace

std::string HubLocation::address() const {
  return proto::concat(kHubDatasets, repository,
                       revision == kDefaultRevision ? "" : "@" + percent_encoded(revision), "/", path);
}

std::optional<HubLocation> parse_hub_address(std::string_view address) {
  if (!address.starts_with("hf://")) return std::nullopt;
  const std::string shown = proto::without_secrets(address);
  std::string_view rest = address.starts_with(kHubDatasets) ? address.substr(kHubDatasets.size()) : "";
  const std::string_view owner = take_before(rest, "/");
  take_mark(rest, '/');
  const std::string_view name = take_before(rest, "/@");
  const std::string revision = take_mark(rest, '@') ? take_revision(rest) : std::string(kDefaultRevision);
  if (!is_hub_name(owner) || !is_hub_name(name) || revision.empty())
    throw RemoteError(shown +
                      " must have the form hf://datasets/OWNER/NAME/PATH, with any @REVISION after NAME");
  if (!take_mark(rest, '/') || rest.empty() || rest.ends_with('/'))
    throw RemoteError(shown + " is a folder: name the files inside it, by a glob");
  if (has_dot_folder(address) || has_dot_folder(proto::concat("/", revision, "/")))
    throw RemoteError(shown + " has . or .. as a folder: give the path without it");
  return HubLocation{proto::concat(owner, "/", name), revision, std::string(rest)};
}

}  // namespace stoker::daemon
