#include "daemon/ops/batch/mixing.hpp"
#include "daemon/pipeline/distributions.hpp"

namespace stoker::daemon {
namespace {

BatchOp compile_mixup(const proto::Arguments& arguments, BatchSignature& signature) {
  return [mixing = read_mixing(arguments, signature)](const BatchFields& batch, common::Draws& draws) {
    const double share = draw_beta(draws, mixing.alpha);
    blend_rows(batch.at(mixing.image), share);
    blend_rows(batch.at(mixing.label), share);
  };
}

}  // namespace

OpDefinition define_mixup() {
  return {.schema = {"mixup", "Blends each image of a batch, and its label, with the one before it.",
                     mixing_parameters()},
          .compile_batch = compile_mixup};
}

}  // namespace stoker::daemon
