#pragma once

#include <concepts>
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

/// The same for videos. Fields: "video", bytes; and "label", int64.
STOKER_API Source video_folder(const std::filesystem::path& path,
                               const std::optional<std::vector<std::string>>& classes = {});

/// A path, a glob, a brace range such as "train-{000..127}.tar", or a list of those. For shards,
/// Parquet and Arrow, any may be an http(s)://, s3:// or hf:// address.
struct Paths {
  Paths(const char* one) : values{one} {}
  Paths(std::string one) : values{std::move(one)} {}
  Paths(const std::filesystem::path& one) : values{one.string()} {}
  /// This takes anything else that converts to a path, such as a string_view.
  template <std::convertible_to<std::filesystem::path> One>
  Paths(const One& one) : values{std::filesystem::path(one).string()} {}
  Paths(std::initializer_list<std::filesystem::path> many) : values(many.begin(), many.end()) {}
  Paths(const std::vector<std::filesystem::path>& many) : values(many.begin(), many.end()) {}

  std::vector<std::string> values;
};

struct FilesOptions {
  std::vector<std::string> extensions{};  ///< With any, only the files that have one of them count.
  std::string missing = "error";          ///< Or "drop", to leave out a file that has no partner.
};
/// Whole files as the field "data", bytes. A path may also be a folder, which is read with its subfolders.
STOKER_API Source files(const Paths& paths, const FilesOptions& options = {});

/// This wraps a map, so that a list of two paths in braces cannot be taken for one.
struct PathsByField {
  PathsByField(std::map<std::string, Paths> by_field) : values(std::move(by_field)) {}

  std::map<std::string, Paths> values;
};
/// A field for each entry, as in {{"image", "img/*.jpg"}, {"mask", "seg/*.png"}}. The files are paired by
/// their names without the extensions.
STOKER_API Source files(const PathsByField& paths, const FilesOptions& options = {});
inline Source files(std::initializer_list<std::pair<const std::string, Paths>> paths,
                    const FilesOptions& options = {}) {
  return files(PathsByField(std::map<std::string, Paths>(paths)), options);
}

struct CocoOptions {
  bool crowd = true;  ///< Whether to keep the annotations that are marked with "iscrowd".
};
/// Fields: "image", bytes; "boxes", a list of float32 (n, 4) as x0, y0, x1, y1; "labels", a list of int64
/// (n,); "image_id"; and "keypoints", a list of float32 (n, K, 3), if the annotations have them.
STOKER_API Source coco(const std::filesystem::path& images, const std::filesystem::path& annotations,
                       const CocoOptions& options = {});

/// A field's default, or a value to compare a field with.
using Value = std::variant<std::int64_t, double, std::string>;
using Defaults = std::map<std::string, Value>;
/// What becomes of a sample that lacks a field: "error", "drop", or defaults for some fields.
using Missing = std::variant<std::string, Defaults>;

struct ShardOptions {
  std::optional<Missing> missing{};
  /// "int64", "uint64", "float64", "str" or "bool", for some of the fields that are taken from JSON.
  std::map<std::string, std::string> dtypes{};
  /// The path or address of a file that `stoker index` has made for the shards.
  std::optional<std::string> index{};
};

/// Maps each field's name to its name in the files. If it is empty, all the files' fields are taken.
using Fields = std::map<std::string, std::string>;

/// Tar shards. One field for each extension, with "cls" as int64. {{"image", "jpg;png"}} takes the first of
/// those that a sample has.
STOKER_API Source webdataset(const Paths& paths, const Fields& fields = {}, const ShardOptions& options = {});

/// Records of tf.train.Example or SequenceExample. One field for each feature or feature list.
STOKER_API Source tfrecord(const Paths& paths, const Fields& fields = {}, const ShardOptions& options = {});

/// JSON Lines, which may be compressed. One field for each key. {{"url", "meta.url"}} reaches into an object.
STOKER_API Source jsonl(const Paths& paths, const Fields& fields = {}, const ShardOptions& options = {});

struct TableOptions {
  std::optional<Missing> missing{};
  std::string buffer = "1GiB";  ///< The memory for decoded rows, which a shuffle mixes.
};
/// One field for each column. A helper process reads the files, and its Python must have pyarrow.
STOKER_API Source parquet(const Paths& paths, const Fields& fields = {}, const TableOptions& options = {});
/// The same for Arrow's files, and for the folders that Hugging Face's save_to_disk writes.
STOKER_API Source arrow(const Paths& paths, const Fields& fields = {}, const TableOptions& options = {});

/// MXNet's .rec files of images. Fields: "image", bytes; and "label".
STOKER_API Source recordio(const Paths& path, DType label_dtype = DType::int64);
struct RecordioOptions {
  std::optional<std::string> index{};  ///< As in ShardOptions.
};
STOKER_API Source recordio(const Paths& path, DType label_dtype, const RecordioOptions& options);

/// Arrays whose first dimension counts samples: an .npz's, "data" for one .npy, or the mapping's names.
STOKER_API Source npy(const std::filesystem::path& path);
STOKER_API Source npy(const std::map<std::string, std::filesystem::path>& paths);

/// A name, or a position from 0.
using Column = std::variant<std::string, std::int64_t>;
/// Columns that each become a field of int64, float64 or text: their names, or a mapping from new names.
struct CsvFields {
  CsvFields() = default;
  /// This is a template so that {{"new", "old"}} cannot be taken for one string that lies between two
  /// pointers.
  template <std::convertible_to<std::string> Name>
  CsvFields(std::initializer_list<Name> columns) : names(columns.begin(), columns.end()) {}
  CsvFields(std::initializer_list<std::pair<const std::string, Column>> columns) : renamed(columns) {}
  CsvFields(std::vector<std::string> columns) : names(std::move(columns)) {}
  CsvFields(std::map<std::string, Column> columns) : renamed(std::move(columns)) {}

  std::vector<std::string> names;
  std::map<std::string, Column> renamed;
};
struct CsvOptions {
  std::optional<Column> label{};
  std::vector<Column> columns{};       ///< The features. With none, all but the label.
  std::vector<std::string> classes{};  ///< The classes of another split, if the labels are text.
  /// These four are detected from the file. If it is ambiguous, an error names the one to set.
  std::optional<std::string> delimiter{};
  std::optional<std::string> decimal{};
  std::optional<std::string> encoding{};
  std::optional<std::int64_t> header_line{};  ///< From 1, or 0 for no header.
  CsvFields fields{};
  std::map<std::string, std::string> dtypes{};  ///< "int64", "float64" or "str", for some of those fields.
  std::optional<Missing> missing{};
};
/// Fields: "features", float32 with NaN where a cell is missing; and "label", if one is named. With
/// `fields`, it has those, and has features only if `columns` is given.
STOKER_API Source csv(const Paths& paths, const CsvOptions& options = {});

struct LibsvmOptions {
  std::optional<std::int64_t> width{};  ///< By default, the highest index is the last column.
  std::optional<bool> zero_based{};     ///< By default, the indices start at 0 only if a 0 occurs.
};
/// The text format of LIBSVM and SVMlight. Fields: "features", sparse; and "label".
STOKER_API Source libsvm(const std::filesystem::path& path, const LibsvmOptions& options = {});

struct TokensOptions {
  std::optional<std::int64_t> stride{};
  std::optional<DType> file_dtype{};  ///< The dtype of flat files, which have no .idx.
  bool documents = false;
};
/// Windows of Megatron's or llm.c's files, or of flat ones. Field: "tokens", int64 (length,).
STOKER_API Source tokens(const Paths& paths, std::int64_t length, const TokensOptions& options = {});
/// With `documents`, a sample for each document of Megatron's files. Field: "tokens", a list of int64 (n,).
STOKER_API Source tokens(const Paths& paths, const TokensOptions& options);

/// Takes `samples` samples from the sources, in proportion to their weights. It has the fields that all have.
STOKER_API Source mix(const std::vector<Source>& sources, const std::vector<double>& weights,
                      std::int64_t samples);

/// Its sample i is the sample ids[i] of `source`.
STOKER_API Source subset(const Source& source, const std::vector<std::int64_t>& ids);

/// For example {"label", "==", {"cat"}}, or {"label", "in", {3, 5}}.
struct Condition {
  std::string field;
  std::string op;             ///< One of "==", "!=", "<", "<=", ">", ">=", "in" and "not in".
  std::vector<Value> values;  ///< Only "in" and "not in" take more or fewer than one.
};
/// The samples of `source` for which all the conditions hold. A class's name stands for its label.
STOKER_API Source filter(const Source& source, const std::vector<Condition>& where);

struct StreamOptions {
  /// The number of parts that the data is dealt into. Every world size must divide it.
  std::int64_t lanes = 64;
  std::string buffer = "1GiB";  ///< The memory for shuffling, over the lanes of all ranks together.
  bool repeat = true;           ///< Whether it is endless. Otherwise an epoch has each sample once.
};
/// Reads shards in sequence, with no index. Any other source is read through its index.
STOKER_API Source stream(const Source& source, const StreamOptions& options = {});

/// A stream of rows from each source by its weight. It has the fields that all have, and "source", which is
/// text.
STOKER_API Source blend(const std::map<std::string, Source>& sources,
                        const std::map<std::string, double>& weights);

struct PackOptions {
  std::vector<std::string> field{"text"};  ///< The field that has the documents, or several that are joined.
  std::optional<std::filesystem::path> tokenizer{};  ///< A tokenizer.json, if the documents are text.
  std::optional<std::int64_t> eos{};                 ///< The token that is added to each document.
  std::string overflow = "split";                    ///< Or "best_fit", which splits no document.
};
/// A stream of rows that are filled with documents. Fields: "tokens", "position_ids" and "segment_ids", each
/// int64 (length,).
STOKER_API Source pack(const Source& source, std::int64_t length, const PackOptions& options = {});

/// Reads a dataset with the source of a shared library, which only the workers load.
STOKER_API Source plugin(const std::filesystem::path& library, const PluginOptions& options = {});

}  // namespace stoker::sources
