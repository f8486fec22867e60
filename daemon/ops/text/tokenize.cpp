#include <memory>
#include <vector>

#include "common/errors.hpp"
#include "daemon/cache/hash.hpp"
#include "daemon/helpers/tokenizer.hpp"
#include "daemon/pipeline/op.hpp"

namespace stoker::daemon {
namespace {

Op compile_tokenize(const proto::Arguments& arguments, OpSignature& signature) {
  if (signature.type.kind != proto::FieldKind::text && signature.type.kind != proto::FieldKind::bytes)
    signature.refuse("text");
  signature.type = {proto::FieldKind::ragged, proto::DType::int64, {proto::kVaries}, true};
  const std::shared_ptr<Tokenizer> tokenizer = Tokenizer::of(arguments);
  signature.loaded_hash = common::derive(signature.loaded_hash, tokenizer->fingerprint());
  // The fingerprint does not cover every rule in a tokenizer's file.
  signature.loaded_hash ^= hash(tokenizer->contents());
  return [tokenizer, ids = std::make_shared<std::vector<std::int64_t>>()](SampleBuilder& sample,
                                                                          common::Draws&) {
    const common::TensorView text = sample.value();
    const auto job = std::make_shared<Tokenizer::Job>();
    job->batch.add({reinterpret_cast<const char*>(text.data), text.bytes().size()});
    tokenizer->submit(job);
    tokenizer->wait(*job);
    if (!job->batch.faults.empty())
      throw common::BadSample("the tokenizer fails on it: " + job->batch.faults.at(0));
    ids->assign(job->batch.ids.begin(), job->batch.ids.end());
    sample.start({proto::DType::int64, {std::ssize(*ids)}, reinterpret_cast<const std::byte*>(ids->data())});
  };
}

}  // namespace

OpDefinition define_tokenize() {
  return {.schema = {"tokenize",
                     "Turns text into the int64 ids of its tokens.",
                     {Parameter::structure("tokenizer")}},
          .traits = {.decodes = true, .shape = ShapeEffect::ragged},
          .compile = compile_tokenize};
}

}  // namespace stoker::daemon
