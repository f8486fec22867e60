#pragma once

// The kinds of `follow` other than masks. Each compiles an op that repeats the steps of a leader's log, and
// throws BadSpec.

#include "daemon/pipeline/op.hpp"

namespace stoker::daemon {

Op compile_follow_boxes(const proto::Arguments& arguments, OpSignature& signature, const GeometryLog& log);
Op compile_follow_keypoints(const proto::Arguments& arguments, OpSignature& signature,
                            const GeometryLog& log);
/// The leader is a field of boxes.
Op compile_follow_labels(const proto::Arguments& arguments, OpSignature& signature, const GeometryLog& log);

}  // namespace stoker::daemon
