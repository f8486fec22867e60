#pragma once

#include <string>
#include <string_view>

#include "daemon/remote/reply.hpp"
#include "daemon/remote/target.hpp"

namespace stoker::daemon {

/// Says why the target's server has refused a request, and what to do. It quotes only S3's error code from
/// the body, because the rest can echo credentials.
std::string describe_refusal(const ReplyHead& head, std::string_view body, const Target& target);

/// Does the same for another server, to which a redirect led and which got no credentials.
std::string describe_refusal_after_redirect(const ReplyHead& head, std::string_view body,
                                            std::string_view url);

}  // namespace stoker::daemon
