#include "daemon/pipeline/image_options.hpp"

#include "common/errors.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// Returns why colour ops cannot take an image, or nothing if they can as far as is known.
std::optional<std::string> colour_problem(std::string_view op, std::optional<proto::DType> dtype,
                                          std::int64_t channels) {
  if (dtype && dtype != proto::DType::uint8)
    return proto::concat(op, " takes uint8 images, not ", name(*dtype),
                         " ones: put it before normalize and cast");
  if (channels == 1 || channels == 3 || channels == proto::kVaries) return std::nullopt;
  return proto::concat(op, " takes images of 1 or 3 channels, not of ", channels,
                       ": decode them with the mode \"RGB\" or \"L\"");
}

}  // namespace

Range read_range(const proto::Arguments& arguments, std::string_view name) {
  const std::vector<double> ends = arguments.numbers(name);
  if (ends.size() != 2 || ends[0] < 0 || ends[1] <= 0 || ends[0] > ends[1])
    arguments.refuse(name, "two positive numbers, the lower one first");
  return {ends[0], ends[1]};
}

Range read_positive_range(const proto::Arguments& arguments, std::string_view name) {
  const Range range = read_range(arguments, name);
  if (range.low == 0) arguments.refuse(name, "above zero");
  return range;
}

std::vector<double> read_fill(const proto::Arguments& arguments, const OpSignature& signature,
                              std::string_view name) {
  std::vector<double> fill = arguments.numbers(name);
  const std::int64_t channels = signature.channels();
  if (fill.empty() || (fill.size() > 1 && channels != proto::kVaries && std::ssize(fill) != channels))
    arguments.refuse(name,
                     proto::concat("one number, or one for each channel of ", to_string(signature.type)));
  return fill;
}

ColourImage::ColourImage(const OpSignature& signature) : op_(signature.op) {
  if (const auto problem = colour_problem(op_, signature.type.dtype, signature.channels()))
    throw proto::BadSpec(*problem);
}

PendingImage& ColourImage::operator()(SampleBuilder& sample) const {
  PendingImage& image = sample.image();
  if (const auto problem = colour_problem(op_, image.dtype(), image.channels()))
    throw common::BadSample(*problem);
  if (image.has_palette())
    throw common::BadSample(
        proto::concat(op_, " takes colours, not a palette's indices: decode with the mode \"RGB\""));
  return image;
}

}  // namespace stoker::daemon
