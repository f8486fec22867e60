// A plug-in with a source for the binary files of CIFAR-10, and an op that blanks random colour channels.

#include <fstream>
#include <iterator>
#include <random>
#include <stoker/plugin.hpp>
#include <tuple>

namespace plugin = stoker::plugin;

/// A record is one byte for the label, and then an image of 32 x 32 pixels, one channel after another.
class Cifar : public plugin::Source {
 public:
  explicit Cifar(plugin::Options& options) : path_(options.text("path")) {
    std::ifstream file(path_, std::ios::binary);
    records_.assign(std::istreambuf_iterator(file), {});
    if (records_.empty() || records_.size() % kRecord != 0)
      throw std::runtime_error(path_ + " is not a file of CIFAR-10");
    count = records_.size() / kRecord;
    fields = {{"image", plugin::type(STOKER_UINT8, {32, 32, 3})}, {"label", plugin::type(STOKER_INT64, {})}};
    for (std::uint64_t id = 0; id < count; ++id)
      fingerprint = fingerprint * 31 + static_cast<std::uint8_t>(records_[id * kRecord]);
  }

  std::vector<plugin::Tensor> read(std::uint64_t id) override {
    const char* record = &records_[id * kRecord];
    label_ = static_cast<std::uint8_t>(record[0]);
    if (label_ > 9) throw std::runtime_error("its label is " + std::to_string(label_));
    for (std::size_t i = 0; i < image_.size(); ++i) image_[i] = record[1 + i % 3 * kPixels + i / 3];
    return {plugin::tensor(STOKER_UINT8, {32, 32, 3}, image_.data()),
            plugin::tensor(STOKER_INT64, {}, &label_)};
  }

  std::string name(std::uint64_t id) override { return path_ + ", record " + std::to_string(id); }

 private:
  static constexpr std::size_t kPixels = 1024;
  static constexpr std::size_t kRecord = 1 + 3 * kPixels;
  std::string path_;
  std::vector<char> records_;
  std::vector<char> image_ = std::vector<char>(3 * kPixels);
  std::int64_t label_ = 0;
};

/// Sets each channel of an image to zero with the probability `p`.
class DropChannels : public plugin::Op {
 public:
  DropChannels(plugin::Options& options, plugin::Type& type) : chance_(options.number("p", 0.5)) {
    if (type.dtype != STOKER_UINT8 || type.rank != 3) throw std::runtime_error("it takes uint8 images");
  }

  plugin::Tensor apply(const plugin::Tensor& input, std::uint64_t seed) override {
    const auto* pixels = static_cast<const std::uint8_t*>(input.data);
    const auto [height, width, channels] = std::tuple(input.shape[0], input.shape[1], input.shape[2]);
    result_.assign(pixels, pixels + height * width * channels);
    std::mt19937_64 random(seed);
    for (std::int64_t channel = 0; channel < channels; ++channel) {
      if (static_cast<double>(random() >> 11U) >= chance_ * 0x1p53) continue;
      for (std::int64_t pixel = 0; pixel < height * width; ++pixel) result_[pixel * channels + channel] = 0;
    }
    return plugin::tensor(STOKER_UINT8, {height, width, channels}, result_.data());
  }

 private:
  double chance_;
  std::vector<std::uint8_t> result_;
};

STOKER_PLUGIN("cifar", "1.0", Cifar, DropChannels)
