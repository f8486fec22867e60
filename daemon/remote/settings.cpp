#include "daemon/remote/settings.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "common/fd.hpp"
#include "common/paths.hpp"
#include "daemon/remote/target.hpp"
#include "proto/ascii.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

std::string setting_variable(const char* name) {
  return std::string(proto::trimmed(common::environment(name).value_or("")));
}

std::string first_given(std::initializer_list<std::string> values) {
  const auto* found = std::ranges::find_if_not(values, &std::string::empty);
  return found == values.end() ? "" : *found;
}

bool is_switched_on(const std::string& value) {
  const std::string word = proto::lowered(value);
  return word == "1" || word == "true" || word == "yes" || word == "on";
}

std::optional<std::string> read_settings_file(const std::string& path) {
  if (auto bytes = common::read_file(path)) return bytes;
  if (errno == ENOENT || errno == ENOTDIR) return std::nullopt;
  const std::string why = std::generic_category().message(errno);
  throw RemoteError(proto::concat("cannot read ", path, ": ", why));
}

}  // namespace stoker::daemon
