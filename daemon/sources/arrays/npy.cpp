#include "daemon/codecs/npy.hpp"

#include <filesystem>
#include <map>
#include <optional>
#include <set>

#include "daemon/cache/bytes.hpp"
#include "daemon/cache/hash.hpp"
#include "daemon/changed_values.hpp"
#include "daemon/sources/arrays/csr_matrix.hpp"
#include "daemon/sources/definition.hpp"
#include "daemon/sources/files/data_file.hpp"
#include "daemon/sources/files/file_list.hpp"
#include "daemon/sources/rows.hpp"
#include "daemon/sources/tables/text.hpp"
#include "proto/encoding.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using common::TensorView;
using proto::BadSpec;
using proto::concat;
using proto::DType;
using proto::FieldKind;

/// The array that one field is read from.
struct Array {
  proto::Field field;
  std::string path;  ///< The array's path, such as "mnist.npz/x_train".
  std::uint64_t rows = 0;
  /// The location of the rows, if the array is dense.
  const char* data = nullptr;
  std::uint64_t stride = 0;
  std::uint64_t row_bytes = 0;
  /// Reads one row, which stays valid until the next call. Throws BadSample.
  std::function<TensorView(std::uint64_t id)> read{};
};

/// Reads one string of an array, without the zeros that NumPy pads it with. Code points are encoded as UTF-8.
class StringReader {
 public:
  std::string_view read(const NpyValues& values, std::uint64_t shift) {
    const auto* characters = reinterpret_cast<const char*>(values.dense(scratch_, shift));
    if (values.dtype == DType::uint8) {
      text_.assign(characters, values.shape.elements());
    } else {
      text_.clear();
      for (const char32_t code :
           std::span(reinterpret_cast<const char32_t*>(characters), values.shape.elements())) {
        if (!proto::append_character(text_, code) && !replaced_.given()) {
          replaced_.give(concat("the code point U+", std::hex, std::uppercase, std::uint32_t{code},
                                " is no character, so it becomes U+FFFD: save such strings as bytes"));
        }
      }
    }
    return std::string_view(text_).substr(0, text_.find_last_not_of('\0') + 1);
  }

 private:
  std::vector<std::byte> scratch_;
  std::string text_;
  SampleWarning replaced_;
};

Array dense_array(const NpyColumn& column, const std::string& name, const std::string& path) {
  const NpyValues& all = column.values;
  if (all.shape.elements() == 0)
    throw BadSpec(concat(path, " has no values: its shape is ", to_string(all.shape)));
  const NpyValues row = all.front();
  const std::uint64_t stride = all.strides[0];
  Array array{{name, {FieldKind::tensor, row.dtype, row.shape}},
              path,
              static_cast<std::uint64_t>(all.shape[0]),
              all.data,
              stride,
              row.contiguous() ? row.shape.bytes(row.dtype) : 0};
  if (!column.strings) {
    array.read = [row, stride, scratch = std::vector<std::byte>()](std::uint64_t id) mutable {
      return TensorView{row.dtype, row.shape, row.dense(scratch, id * stride)};
    };
    return array;
  }
  if (row.shape.rank() > 1)
    throw BadSpec(path + " has several strings for each sample, and only one is supported");
  array.field.type = row.dtype == DType::uint8 ? proto::FieldType::of_bytes() : proto::FieldType::of_text();
  array.read = [row, stride, reader = StringReader()](std::uint64_t id) mutable {
    return view_of_bytes(reader.read(row, id * stride));
  };
  return array;
}

/// Returns the matrix's format, such as "csr", if scipy.sparse.save_npz wrote the archive.
std::optional<std::string> sparse_format(const Npz& npz, const std::string& path) {
  const Npz::Member* format = npz.find("format");
  if (format == nullptr || npz.find("shape") == nullptr) return std::nullopt;
  const NpyColumn column = parse_npy_file(format->bytes, path + "/format")[0];
  if (!column.strings || column.values.shape.rank() != 1) return std::nullopt;
  return std::string(StringReader().read(column.values, 0));
}

Array sparse_array(CsrMatrix matrix, const std::string& name, const std::string& path) {
  Array array{{name, {FieldKind::sparse, DType::float32, {matrix.width()}}}, path, matrix.rows()};
  array.read = [matrix = std::move(matrix)](std::uint64_t id) mutable { return matrix.read(id); };
  return array;
}

/// Lists the members' names for a message, as in "x, y or z".
std::string names_of(const Npz& npz) {
  std::vector<std::string_view> names;
  names.reserve(npz.members.size());
  for (const Npz::Member& member : npz.members) names.emplace_back(member.name);
  return proto::alternatives(names);
}

/// A path such as "a.npz/x" names a member of a file. Returns that file, or the path itself if it names no
/// member.
std::string outer_file(const std::string& path) {
  std::error_code error;
  for (std::size_t slash = path.rfind('/'); slash != std::string::npos && slash > 0;
       slash = path.rfind('/', slash - 1)) {
    const auto status = std::filesystem::status(path.substr(0, slash), error);
    if (is_regular_file(status)) return path.substr(0, slash);
    if (exists(status)) break;
  }
  return path;
}

class NpySource final : public Source {
 public:
  /// `paths` holds pairs of a field's name and a path, or one path with an empty name.
  NpySource(const std::vector<std::pair<std::string, std::string>>& paths, Reporter& reporter) {
    Cache cache(reporter);
    for (const auto& [name, path] : paths) add_path(name, path, cache, reporter);
    if (arrays_.empty())
      throw BadSpec(paths[0].second + " has no array with a dimension that could count samples");
    std::set<std::string_view> names;
    for (const Array& array : arrays_) {
      if (array.rows != arrays_[0].rows) {
        throw BadSpec(concat(array.path, " has ", array.rows, " rows but ", arrays_[0].path, " has ",
                             arrays_[0].rows, ": name arrays of one length, as in {\"x\": \"",
                             arrays_[0].path, "\"}"));
      }
      if (!names.insert(array.field.name).second) {
        throw BadSpec(concat(array.path, " gives a second field named \"", array.field.name, "\""));
      }
      info_.fields.push_back(array.field);
    }
    std::vector<std::string> files;
    files.reserve(files_.size());
    for (const auto& [path, file] : files_) files.push_back(path);
    shown_path_ = files.size() == 1 ? files[0] : concat(files[0], " and ", files.size() - 1, " more");
    info_.count = arrays_[0].rows;
    info_.fingerprint = hasher_.value();
    info_.origin = origin_of(files);
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }

  std::string_view name(std::uint64_t id) override { return name_.format(shown_path_, "row", id); }

  void expect(std::uint64_t id) override {
    for (const Array& array : arrays_) prefetch(array.data + id * array.stride, array.row_bytes);
  }

  void read(std::uint64_t id, std::span<TensorView> fields) override {
    STOKER_CHECK(id < info_.count && fields.size() == arrays_.size());
    for (std::size_t field = 0; field < fields.size(); ++field) fields[field] = arrays_[field].read(id);
  }

  bool confirm_reads() override {
    bool all = true;
    for (const auto& [path, file] : files_) all = file.contents.confirm() && all;
    return all;
  }

 private:
  struct File {
    Contents contents;
    std::optional<Npz> npz;
  };

  const File& open(const std::string& path, Cache& cache, Reporter& reporter) {
    if (const auto known = files_.find(path); known != files_.end()) return known->second;
    File file{open_contents(path, cache, reporter), {}};
    const std::string_view bytes = file.contents.bytes;
    if (is_zip(bytes)) {
      file.npz = open_npz(file.contents, path, cache, reporter);
    } else if (const auto mistaken = describe_mistaken_file(bytes);
               mistaken && !bytes.starts_with(kNpyMagic)) {
      throw BadSpec(concat(path, " is ", *mistaken));
    }
    return files_.emplace(path, std::move(file)).first->second;
  }

  void add_path(const std::string& name, const std::string& path, Cache& cache, Reporter& reporter) {
    const std::string outer = outer_file(path);
    const bool inside = outer != path;
    const File& file = open(outer, cache, reporter);
    const std::string lone_name = name.empty() ? "data" : name;
    if (!file.npz) {
      if (inside) throw BadSpec(concat("cannot open ", path, ": ", outer, " is not an .npz"));
      return add_array(name, path, file.contents.bytes, nullptr);
    }
    const Npz& npz = *file.npz;
    if (npz.members.empty()) throw BadSpec(outer + " is a zip archive with no .npy file in it");
    if (inside) {
      const std::string wanted = path.substr(outer.size() + 1);
      const Npz::Member* member = npz.find(wanted);
      if (member == nullptr)
        throw BadSpec(concat(outer, " has no array \"", wanted, "\": name ", names_of(npz)));
      add_array(name.empty() ? member->name : name, path, member->bytes, nullptr);
    } else if (const auto format = sparse_format(npz, path)) {
      if (*format != "csr")
        throw BadSpec(
            concat(path, " is a sparse matrix in ", excerpt(*format), " format: save matrix.tocsr()"));
      CsrMatrix matrix(npz, path);
      matrix.warn_of_changes(file.contents, cache, reporter);
      arrays_.push_back(sparse_array(std::move(matrix), lone_name, path));
      for (const Npz::Member& member : npz.members) add_to_fingerprint(lone_name, member.bytes);
    } else if (name.empty() || npz.members.size() == 1) {
      if (name.empty() && !npz.others.empty()) {
        reporter.warn(concat(path, "/", npz.others[0], " is not a NumPy array, so it is left out",
                             npz.others.size() > 1 ? concat(", with ", npz.others.size() - 1, " more") : ""));
      }
      for (const auto& [inner, bytes] : npz.members) {
        add_array(name.empty() ? inner : name, concat(path, "/", inner), bytes,
                  name.empty() ? &reporter : nullptr);
      }
    } else {
      throw BadSpec(concat(path, " has several arrays: name ", names_of(npz), ", as in \"", path, "/",
                           npz.members[0].name, "\""));
    }
  }

  /// An array with no dimensions is left out with a warning if `to_warn` is given, and is refused otherwise.
  void add_array(const std::string& name, const std::string& path, std::string_view bytes,
                 Reporter* to_warn) {
    for (const NpyColumn& column : parse_npy_file(bytes, path)) {
      const std::string part =
          name.empty() || column.name.empty() ? name + column.name : name + '.' + column.name;
      if (column.scalar) {
        const std::string problem = path + " is a single value, with no dimension that could count samples";
        if (to_warn == nullptr) throw BadSpec(problem);
        return to_warn->warn(problem + ", so it is left out");
      }
      arrays_.push_back(dense_array(column, part.empty() ? "data" : proto::decode_name(part), path));
    }
    add_to_fingerprint(name, bytes);
  }

  void add_to_fingerprint(std::string_view name, std::string_view bytes) {
    hasher_.add(bytes_of(std::array{hash(name), sampled_hash(bytes)}));
  }

  std::map<std::string, File> files_;
  std::vector<Array> arrays_;
  Hasher hasher_;
  SourceInfo info_;
  std::string shown_path_;
  RowName name_;
};

std::unique_ptr<Source> open_npy(const proto::Arguments& arguments, Reporter& reporter) {
  std::vector<std::pair<std::string, std::string>> paths;
  if (const auto members = arguments["path"].members()) {
    const proto::Arguments mapping(arguments["path"], "npy");
    for (const auto& [name, value] : *members) paths.emplace_back(name, mapping.path(name));
    if (paths.empty() || paths[0].first.empty())
      arguments.refuse("path", "a path, or a mapping from names to paths");
  } else {
    paths.emplace_back("", arguments.path("path"));
  }
  return std::make_unique<NpySource>(paths, reporter);
}

}  // namespace

SourceDefinition define_npy() {
  return {
      .schema = {"npy", "Reads the rows of arrays in .npy or .npz files.", {Parameter::structure("path")}},
      .open = open_npy};
}

}  // namespace stoker::daemon
