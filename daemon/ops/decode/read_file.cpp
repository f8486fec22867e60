#include <filesystem>
#include <memory>

#include "common/errors.hpp"
#include "daemon/pipeline/op.hpp"
#include "daemon/sources/files/file_names.hpp"
#include "daemon/sources/files/file_reader.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

std::string read_root(const proto::Arguments& arguments) {
  if (!arguments.has("root")) return {};
  std::error_code error;
  if (!std::filesystem::is_directory(arguments.path("root"), error))
    arguments.refuse("root", "a folder that exists");
  return arguments.path("root");
}

/// Returns the text of a name, or the digits of a number.
std::string name_in(SampleBuilder& sample) {
  const common::TensorView value = sample.value();
  if (value.shape.rank() == 1) return {reinterpret_cast<const char*>(value.data), value.bytes().size()};
  std::int64_t number = 0;
  convert(value.data, value.dtype, &number, proto::DType::int64, 1);
  return std::to_string(number);
}

Op compile_read_file(const proto::Arguments& arguments, OpSignature& signature) {
  const proto::FieldType& type = signature.type;
  const bool is_number = type.shape.rank() == 0 && type.dtype && !is_float(*type.dtype);
  if (!is_number && type.kind != proto::FieldKind::text && type.kind != proto::FieldKind::bytes)
    signature.refuse("a path, as text or as a whole number");
  signature.type = proto::FieldType::of_bytes();
  const bool gives_path = signature.next_opens_files;
  if (gives_path) signature.type.path = proto::PathOf::other_file;
  const std::string root = read_root(arguments);
  const std::string suffix = arguments.has("suffix") ? arguments.text("suffix") : "";

  return [=, reader = std::make_shared<FileReader>(), path = std::string()](SampleBuilder& sample,
                                                                            common::Draws&) mutable {
    const std::string name = name_in(sample);
    if (name.empty() || name.find('\0') != std::string::npos)
      throw common::BadSample(name.empty() ? "read_file: the path is empty"
                                           : "read_file takes a path, but the field holds binary data");
    path = join_path(name.starts_with('/') ? "" : root, name) + suffix;
    try {
      const std::span<const std::byte> bytes =
          gives_path ? std::as_bytes(std::span(path)) : reader->read(path.c_str());
      sample.start({proto::DType::uint8, {std::ssize(bytes)}, bytes.data()});
    } catch (const common::BadSample& error) {
      throw common::BadSample(proto::concat("read_file: ", path, ": ", error.what()));
    }
  };
}

}  // namespace

OpDefinition define_read_file() {
  return {.schema = {"read_file",
                     "Turns a path into the file's bytes.",
                     {Parameter::path("root").optional(), Parameter::text("suffix").optional()}},
          .traits = {.reads_files = true, .shape = ShapeEffect::unknown},
          .compile = compile_read_file};
}

}  // namespace stoker::daemon
