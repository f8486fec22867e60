#pragma once

#include <stoker/errors.hpp>
#include <system_error>

#include "common/errors.hpp"
#include "proto/cause.hpp"
#include "proto/errors.hpp"

namespace stoker::client {

QueueKilled to_error(const proto::Cause& cause);

/// Calls `action`, and turns the errors of the layers below into those that users know.
template <class Action>
auto with_public_errors(const Action& action) {
  try {
    return action();
  } catch (const proto::BadSpec& error) {
    throw SpecError(proto::printable(error.what()));
  } catch (const proto::BadMessage& error) {
    throw Error(proto::printable(error.what()));
  } catch (const common::OutOfMemory& error) {
    throw Error(error.what());
  } catch (const std::system_error& error) {
    throw Error(proto::printable(error.what()));
  }
}

}  // namespace stoker::client
