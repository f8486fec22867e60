#pragma once

#include <string>
#include <string_view>

#include "common/tensor.hpp"
#include "daemon/sources/files/file_reader.hpp"
#include "proto/arguments.hpp"

namespace stoker::daemon {

/// The option that lists the fields for which a source gives paths. Only the pipeline sets it.
inline constexpr std::string_view kPathFieldsOption = "path_fields";

inline proto::Parameter path_fields_parameter() {
  return proto::Parameter::structure(kPathFieldsOption).optional().internal();
}

/// A source's field whose samples are whole files. It gives each one's bytes, or only its path if the field's
/// ops open the file themselves.
class FileField {
 public:
  /// `arguments` are the source's. `names_sample` says whether messages call a sample by this file's name.
  FileField(const std::string& name, const proto::Arguments& arguments, bool names_sample)
      : field_{name, proto::FieldType::of_bytes()} {
    for (const proto::Document& each :
         arguments[kPathFieldsOption].list().value_or(std::vector<proto::Document>())) {
      if (each.text() == name)
        field_.type.path = names_sample ? proto::PathOf::sample : proto::PathOf::other_file;
    }
  }

  [[nodiscard]] const proto::Field& field() const { return field_; }

  void read_ahead(const char* path) const {
    if (field_.type.path == proto::PathOf::none) FileReader::start_reading(path);
  }

  /// Returns a value that lasts until the next call. Throws BadSample.
  common::TensorView read(const char* path) {
    const std::span<const std::byte> bytes = field_.type.path == proto::PathOf::none
                                                 ? reader_.read(path)
                                                 : std::as_bytes(std::span(path_.assign(path)));
    return {proto::DType::uint8, {std::ssize(bytes)}, bytes.data()};
  }

 private:
  proto::Field field_;
  FileReader reader_;
  std::string path_;
};

}  // namespace stoker::daemon
