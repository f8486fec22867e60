#include "common/errors.hpp"
#include "daemon/codecs/npy.hpp"
#include "daemon/pipeline/op.hpp"

namespace stoker::daemon {
namespace {

using common::BadSample;

class DecodeNpy {
 public:
  void operator()(SampleBuilder& sample, common::Draws& /*draws*/) {
    const std::span<const std::uint8_t> file = file_bytes(sample, "decode_npy");
    parse_npy({reinterpret_cast<const char*>(file.data()), file.size()}, "the file", columns_);
    if (columns_.size() > 1 || !columns_[0].name.empty()) {
      throw BadSample("the file is a structured array, but decode_npy takes a plain one");
    }
    if (columns_[0].strings) throw BadSample("the file holds strings, but decode_npy takes numbers");
    const NpyValues& values = columns_[0].values;
    sample.start({values.dtype, values.shape, values.dense(scratch_)});
  }

 private:
  std::vector<NpyColumn> columns_;
  std::vector<std::byte> scratch_;
};

Op compile_decode_npy(const proto::Arguments& /*arguments*/, OpSignature& signature) {
  signature.need_file();
  // The rank is not known until a file is read. Every op accepts three dimensions of unknown size.
  signature.type = {proto::FieldKind::ragged, std::nullopt, {proto::kVaries, proto::kVaries, proto::kVaries}};
  return DecodeNpy();
}

}  // namespace

OpDefinition define_decode_npy() {
  return {.schema = {"decode_npy", "Decodes an .npy file to its array."},
          // Arrays that all have one shape are stacked.
          .traits = {.decodes = true, .shape = ShapeEffect::unknown},
          .compile = compile_decode_npy};
}

}  // namespace stoker::daemon
