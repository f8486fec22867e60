#pragma once

#include <string>

namespace stoker::daemon {

/// The settings for reaching the Hugging Face Hub.
struct HubSettings {
  std::string endpoint = "https://huggingface.co";
  std::string token{};  ///< It is empty if the user has none, and must not appear in a message or a file.
  std::string token_origin{};  ///< The name of the variable or the file that the token came from.
};

/// Reads the variables and the token file that the Hub's own client reads. Throws RemoteError.
HubSettings read_hub_settings();

}  // namespace stoker::daemon
