#include <algorithm>
#include <bit>
#include <optional>

#include "common/errors.hpp"
#include "daemon/cache/bytes.hpp"
#include "daemon/cache/hash.hpp"
#include "daemon/sources/arrays/idx_file.hpp"
#include "daemon/sources/definition.hpp"
#include "daemon/sources/files/file_list.hpp"
#include "daemon/sources/rows.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;
using proto::DType;
using proto::Shape;

static_assert(std::endian::native == std::endian::little);

Shape sample_shape(const Shape& file) {
  return file.rank() == 3 ? Shape{file[1], file[2], 1} : Shape(file.dims().subspan(1));
}

template <std::size_t Width>
void swap_bytes(const std::byte* from, std::span<std::byte> to) {
  for (std::size_t at = 0; at < to.size(); at += Width) {
    std::reverse_copy(from + at, from + at + Width, to.data() + at);
  }
}

std::int64_t integer_at(const IdxFile& file, std::uint64_t index) {
  const std::size_t width = size_of(file.dtype);
  const char* bytes = file.values.data() + index * width;
  std::int64_t value = static_cast<unsigned char>(bytes[0]);
  if (file.dtype != DType::uint8 && value >= 128) value -= 256;
  for (std::size_t i = 1; i < width; ++i) value = value * 256 + static_cast<unsigned char>(bytes[i]);
  return value;
}

class IdxSource final : public Source {
 public:
  IdxSource(const std::string& path, IdxFile images, std::optional<IdxFile> labels)
      : images_(std::move(images)),
        labels_(std::move(labels)),
        shape_(sample_shape(images_.shape)),
        sample_size_(shape_.bytes(images_.dtype)) {
    info_.count = static_cast<std::uint64_t>(images_.shape[0]);
    info_.fields.push_back({"image", {proto::FieldKind::tensor, images_.dtype, shape_}});
    if (labels_) info_.fields.push_back({"label", {proto::FieldKind::tensor, DType::int64, {}}});
    info_.origin = origin_of({path});
    info_.fingerprint = hash(bytes_of(std::array{images_.fingerprint, labels_ ? labels_->fingerprint : 0}));
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }

  std::string_view name(std::uint64_t /*id*/) override { return {}; }
  std::string_view key(std::uint64_t id) override { return key_.format(info_.origin, "row", id); }

  void expect(std::uint64_t id) override {
    // An image seldom starts on a cache line, so it may reach into one more.
    prefetch(images_.values.data() + id * sample_size_, sample_size_ + 63);
    if (labels_) __builtin_prefetch(labels_->values.data() + id * size_of(labels_->dtype));
  }

  void read(std::uint64_t id, std::span<common::TensorView> fields) override {
    STOKER_CHECK(id < info_.count && fields.size() == info_.fields.size());
    fields[0] = {images_.dtype, shape_, image(id)};
    if (!labels_) return;
    label_ = integer_at(*labels_, id);
    fields[1] = {DType::int64, {}, data_of(&label_)};
  }

  bool confirm_reads() override {
    const bool images = images_.contents.confirm();
    return (!labels_ || labels_->contents.confirm()) && images;
  }

 private:
  const std::byte* image(std::uint64_t id) {
    const std::byte* stored = data_of(images_.values.data()) + id * sample_size_;
    const std::size_t width = size_of(images_.dtype);
    if (width == 1) return stored;
    swapped_.resize(sample_size_);
    if (width == 2) swap_bytes<2>(stored, swapped_);
    if (width == 4) swap_bytes<4>(stored, swapped_);
    if (width == 8) swap_bytes<8>(stored, swapped_);
    return swapped_.data();
  }

  IdxFile images_;
  std::optional<IdxFile> labels_;
  Shape shape_;
  std::size_t sample_size_;
  SourceInfo info_;
  RowName key_;
  std::vector<std::byte> swapped_;
  std::int64_t label_ = 0;
};

bool has_one_value_per_sample(const IdxFile& file) { return sample_shape(file.shape).elements() == 1; }

void check_pair(const IdxFile& images, const std::string& images_path, const IdxFile& labels,
                const std::string& labels_path) {
  if (!has_one_value_per_sample(labels)) {
    const std::string problem =
        concat(labels_path, " has shape ", to_string(labels.shape), ", but labels are one number per sample");
    if (!has_one_value_per_sample(images)) throw BadSpec(problem + ": is it a file of images?");
    throw BadSpec(concat(problem, ", as in ", images_path, ": are images and labels swapped?"));
  }
  if (labels.dtype == DType::float32 || labels.dtype == DType::float64) {
    throw BadSpec(concat(labels_path, " holds ", name(labels.dtype), " values, but labels must be integers"));
  }
  if (labels.shape[0] != images.shape[0]) {
    throw BadSpec(concat(labels_path, " has ", labels.shape[0], " labels but ", images_path, " has ",
                         images.shape[0], " images: are they from the same split?"));
  }
}

std::unique_ptr<Source> open_idx(const proto::Arguments& arguments, Reporter& reporter) {
  Cache cache(reporter);
  const std::string images_path = arguments.path("images");
  IdxFile images = open_idx_file(images_path, cache, reporter);
  if (!arguments.has("labels"))
    return std::make_unique<IdxSource>(images_path, std::move(images), std::nullopt);
  const std::string labels_path = arguments.path("labels");
  IdxFile labels = open_idx_file(labels_path, cache, reporter);
  check_pair(images, images_path, labels, labels_path);
  return std::make_unique<IdxSource>(images_path, std::move(images), std::move(labels));
}

}  // namespace

SourceDefinition define_idx() {
  return {.schema = {"idx",
                     "Reads images and labels in MNIST's format, raw or gzipped.",
                     {Parameter::path("images"), Parameter::path("labels").optional()}},
          .open = open_idx};
}

}  // namespace stoker::daemon
