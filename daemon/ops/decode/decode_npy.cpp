#include "common/errors.hpp"
#include "daemon/codecs/npy.hpp"
#include "daemon/pipeline/op.hpp"

namespace stoker::daemon {
namespace {

using common::BadSample;

class DecodeNpy {
 public:
  void operator()(SampleBuilder& sample, common::Draws& /*draws*/) {
    const std::span<const std::uint8_t> file = sample.file("decode_npy");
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

}  // namespace

Op make_decode_npy(const proto::Arguments& arguments, OpSignature& form) {
  arguments.allow({});
  form.need_file();
  // The rank is not known yet. Three dimensions let every op follow, and none take the size for known.
  form.type = {proto::FieldKind::ragged, std::nullopt, {proto::kVaries, proto::kVaries, proto::kVaries}};
  return DecodeNpy();
}

}  // namespace stoker::daemon
