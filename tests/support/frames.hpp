#pragma once

#include <cstdint>
#include <string>

#include "proto/messages.hpp"
#include "proto/version.hpp"

namespace stoker::test {

/// Returns the bytes of a FrameHeader, whose values need not be valid.
inline std::string frame_header(std::uint32_t version, std::uint32_t bytes) {
  const proto::FrameHeader header{proto::FrameHeader::kMagic, version, bytes};
  return {reinterpret_cast<const char*>(&header), sizeof(header)};
}

/// Returns `body` with a valid header before it.
inline std::string frame(const std::string& body) {
  return frame_header(proto::kProtocolVersion, static_cast<std::uint32_t>(body.size())) + body;
}

}  // namespace stoker::test
