#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace stoker::daemon {

/// A file, or a glob, in a dataset on the Hugging Face Hub. No member is percent-encoded.
struct HubLocation {
  /// Returns the `hf://` address that parse_hub_address() turns back into this location.
  [[nodiscard]] std::string address() const;

  std::string repository;  ///< The dataset's name, as in "owner/name".
  std::string revision;
  std::string path;
};

/// Splits `hf://datasets/OWNER/NAME[@REVISION]/PATH`. Returns nothing unless the address starts with `hf://`.
/// Throws RemoteError.
std::optional<HubLocation> parse_hub_address(std::string_view address);

}  // namespace stoker::daemon
