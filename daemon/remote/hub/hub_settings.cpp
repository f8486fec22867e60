#include "daemon/remote/hub/hub_settings.hpp"

#include "daemon/remote/settings.hpp"
#include "daemon/remote/target.hpp"
#include "proto/arguments.hpp"
#include "proto/ascii.hpp"
#include "proto/encoding.hpp"

namespace stoker::daemon {
namespace {

std::string token_file() {
  const std::string cache = first_given({setting_variable("XDG_CACHE_HOME"), "~/.cache"});
  const std::string home = first_given({setting_variable("HF_HOME"), cache + "/huggingface"});
  return proto::expand_home(first_given({setting_variable("HF_TOKEN_PATH"), home + "/token"}));
}

void find_token(HubSettings& settings) {
  for (const char* name : {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}) {
    settings.token_origin = name;
    settings.token = setting_variable(name);
    if (!settings.token.empty()) return;
  }
  settings.token_origin = token_file();
  const std::string bytes = read_settings_file(settings.token_origin).value_or("");
  try {
    settings.token = proto::trimmed(proto::decode_text(bytes, settings.token_origin));
  } catch (const proto::BadSpec& error) {
    throw RemoteError(error.what());
  }
}

}  // namespace

HubSettings read_hub_settings() {
  HubSettings settings;
  settings.endpoint = first_given({setting_variable("HF_ENDPOINT"), settings.endpoint});
  if (!is_switched_on(setting_variable("HF_HUB_DISABLE_IMPLICIT_TOKEN"))) find_token(settings);
  if (!is_visible_ascii(settings.token))
    throw RemoteError("the token in " + settings.token_origin +
                      " has a space or an odd character: copy it again");
  return settings;
}

}  // namespace stoker::daemon
