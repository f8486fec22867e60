#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <map>
#include <optional>
#include <stoker/export.hpp>
#include <stoker/spec.hpp>
#include <stoker/tensor.hpp>
#include <string>
#include <variant>
#include <vector>

namespace stoker::sources {

/// MNIST's format, raw or gzipped. Fields: "image", uint8 (H, W, 1); and "label", int64.
STOKER_API Source idx(const std::filesystem::path& images,
                      const std::optional<std::filesystem::path>& labels = {});

/// A folder for each class, in torchvision's order. Fields: "image", bytes; and "label", int64.
/// With `classes`, a label is the position of the folder's name in that list.
STOKER_API Source image_folder(const std::filesystem::path& path,
                               const std::optional<std::vector<std::string>>& classes = {});

/// A path, a glob, a brace range such as "train-{000..127}.tar", or a list of those. For webdataset,
/// tfrecord and recordio, any may be an http(s):// or s3:// address.
struct Paths {
  Paths(const char* one) : values{one} {}
  Paths(std::string one) : values{std::move(one)} {}
  Paths(const std::filesystem::path& one) : values{one.string()} {}
  Paths(std::initializer_list<std::filesystem::path> many) : values(many.begin(), many.end()) {}
  Paths(const std::vector<std::filesystem::path>& many) : values(many.begin(), many.end()) {}

  std::vector<std::string> values;
};

/// From each field's name to what the files call it. With none, the files' own are all taken.
using Fields = std::map<std::string, std::string>;

/// Tar shards. One field for each extension, with "cls" as int64. {{"image", "jpg;png"}} takes the first of
/// those that a sample has.
STOKER_API Source webdataset(const Paths& paths, const Fields& fields = {});

/// Records of tf.train.Example or SequenceExample. One field for each feature or feature list.
STOKER_API Source tfrecord(const Paths& paths, const Fields& fields = {});

/// MXNet's .rec files of images. Fields: "image", bytes; and "label".
STOKER_API Source recordio(const Paths& path, DType label_dtype = DType::int64);

/// Arrays whose first dimension counts samples: an .npz's, "data" for one .npy, or the mapping's names.
STOKER_API Source npy(const std::filesystem::path& path);
STOKER_API Source npy(const std::map<std::string, std::filesystem::path>& paths);

/// A name, or a position from 0.
using Column = std::variant<std::string, std::int64_t>;
struct CsvOptions {
  std::optional<Column> label{};
  std::vector<Column> columns{};       ///< The features. With none, all but the label.
  std::vector<std::string> classes{};  ///< Another split's, for labels of text.
  /// The rest are found from the file, and an error asks for one that it leaves open.
  std::optional<std::string> delimiter{};
  std::optional<std::string> decimal{};
  std::optional<std::string> encoding{};
  std::optional<std::int64_t> header_line{};  ///< From 1, or 0 for no header.
};
/// Fields: "features", float32 with NaN where a cell is missing; and "label", if one is named.
STOKER_API Source csv(const std::filesystem::path& path, const CsvOptions& options = {});

struct LibsvmOptions {
  std::optional<std::int64_t> width{};  ///< By default, the highest index is the last column.
  std::optional<bool> zero_based{};     ///< By default, only if a 0 occurs.
};
/// The text format of LIBSVM and SVMlight. Fields: "features", sparse; and "label".
STOKER_API Source libsvm(const std::filesystem::path& path, const LibsvmOptions& options = {});

struct TokensOptions {
  std::optional<std::int64_t> stride{};
  std::optional<DType> file_dtype{};  ///< Of flat files, which have no .idx.
};
/// Windows of Megatron's or llm.c's files, or of flat ones. Field: "tokens", int64 (length,).
STOKER_API Source tokens(const Paths& paths, std::int64_t length, const TokensOptions& options = {});

/// `samples` samples, from each source in proportion to its weight. It has the fields that all have.
STOKER_API Source mix(const std::vector<Source>& sources, const std::vector<double>& weights,
                      std::int64_t samples);

}  // namespace stoker::sources
