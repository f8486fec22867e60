#pragma once

#include <memory>

#include "client/python/binding/interpreter.hpp"
#include "client/src/order/batch_order.hpp"
#include "client/src/queue/session.hpp"

namespace stoker::client {

/// Ends the error about a Python sampler that gives other ids when it is read again.
inline constexpr std::string_view kPythonSamplerAdvice =
    ", so the rest of the epoch would repeat some samples and leave out others. Make its order depend only "
    "on a seed and on set_epoch. To resume all the same, pass strict=False to load_state_dict, or set "
    "STOKER_STRICT_RESUME=0.";

/// Returns the order of a Python sampler. `sampler` is a UserSampler of stoker/_trainer/user_sampler.py, and
/// must outlive the order. The order's methods take the GIL when they need it.
std::unique_ptr<BatchOrder> make_python_sampler_order(nb::handle sampler, bool batched,
                                                      const Session& session);

}  // namespace stoker::client
