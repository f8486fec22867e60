#include "client/cli/data/spec_for_data.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <stoker/stoker.hpp>

#include "client/cli/display/terminal.hpp"
#include "client/src/api/encoding.hpp"
#include "client/src/queue/session.hpp"
#include "proto/address.hpp"
#include "proto/file_names.hpp"

namespace stoker::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kBatchSize = 64;
constexpr std::int64_t kClipBatchSize = 8;
constexpr std::int64_t kTokenWindow = 1024;
/// This is shorter than a loader's timeout, since a check may have to wait it out for several samples.
constexpr double kCheckTimeout = 60;

bool has_extension(const fs::path& path, std::initializer_list<std::string_view> extensions) {
  return std::ranges::count(extensions, path.extension().string()) > 0;
}

/// Returns a file's first bytes. It returns none for a pipe, which can be read only once.
std::string first_bytes(const fs::path& data) {
  if (std::error_code ignored; !fs::is_regular_file(data, ignored)) return {};
  std::string start(256, '\0');
  start.resize(static_cast<std::size_t>(std::ifstream(data).read(start.data(), std::ssize(start)).gcount()));
  return start;
}

/// Finds the file of labels. In MNIST and datasets like it, its name follows from that of the images.
std::optional<fs::path> labels_beside(const fs::path& images) {
  std::string name = images.filename();
  for (const auto& [from, to] : {std::pair{"images", "labels"}, {"idx3", "idx1"}}) {
    if (const std::size_t at = name.find(from); at != std::string::npos)
      name.replace(at, std::strlen(from), to);
  }
  const fs::path labels = images.parent_path() / name;
  return labels != images && fs::exists(labels) ? std::optional(labels) : std::nullopt;
}

/// Says where a folder has files of one kind. Hidden files do not count.
struct MediaFiles {
  const proto::MediaKind& kind;
  bool samples_at_top = false;
  bool others_at_top = false;  ///< Whether it has files with one of the kind's other extensions.
  bool samples_below = false;  ///< Whether a subfolder has a sample, at any depth.

  [[nodiscard]] bool has_samples() const { return samples_at_top || samples_below; }
  [[nodiscard]] bool is_flat() const { return (samples_at_top || others_at_top) && !samples_below; }
};

/// What one walk of a folder has found. The walk ends at the first image in a subfolder, since the folder is
/// then an image_folder whatever else it has.
struct FolderContents {
  explicit FolderContents(const fs::path& folder) {
    std::error_code error;
    for (fs::directory_iterator each(folder, error), end; !error && each != end && !images.samples_below;
         each.increment(error)) {
      const std::string name = each->path().filename();
      const std::optional<std::string_view> format = proto::source_for_name(name);
      if (!table_format && (format == "arrow" || format == "parquet")) table_format = format;
      if (proto::is_hidden(name)) continue;
      std::error_code ignored;
      each->is_directory(ignored) ? add_subfolder(each->path()) : add_top_file(name);
    }
  }

  void add_top_file(const std::string& name) {
    for (MediaFiles* files : {&images, &videos}) {
      if (files->kind.is_sample(name)) files->samples_at_top = true;
      if (proto::has_extension_among(name, files->kind.other_extensions)) files->others_at_top = true;
    }
  }

  void add_subfolder(const fs::path& folder) {
    std::error_code error;
    for (fs::recursive_directory_iterator each(folder, error), end;
         !error && each != end && !images.samples_below; each.increment(error)) {
      const std::string name = each->path().filename();
      if (proto::is_hidden(name)) {
        each.disable_recursion_pending();
        continue;
      }
      for (MediaFiles* files : {&images, &videos})
        files->samples_below = files->samples_below || files->kind.is_sample(name);
    }
  }

  MediaFiles images{proto::kImages};
  MediaFiles videos{proto::kVideos};
  std::optional<std::string_view> table_format;  ///< It is "arrow" or "parquet" if the folder has such files.
};

/// The source for a folder.
struct FolderSource {
  Source source;
  /// Its field of images or videos, which is known without opening it. It is absent for tables.
  std::optional<proto::Field> media{};
};

/// Images come first, since a folder of them may have a table of metadata or some videos too.
FolderSource source_for_folder(const fs::path& folder) {
  // Hugging Face's save_to_disk writes this file.
  if (std::error_code ignored; fs::exists(folder / "dataset_dict.json", ignored))
    return {sources::arrow(folder)};
  const FolderContents contents(folder);
  if (contents.table_format && !contents.images.has_samples())
    return {contents.table_format == "arrow" ? sources::arrow(folder) : sources::parquet(folder)};
  const bool of_videos = !contents.images.has_samples() && contents.videos.has_samples();
  const MediaFiles& files = of_videos ? contents.videos : contents.images;
  const proto::Field field{std::string(files.kind.noun), proto::FieldType::of_bytes()};
  if (!files.is_flat())
    return {of_videos ? sources::video_folder(folder) : sources::image_folder(folder), field};
  std::vector<std::string> extensions(files.kind.extensions.begin(), files.kind.extensions.end());
  extensions.insert(extensions.end(), files.kind.other_extensions.begin(), files.kind.other_extensions.end());
  return {sources::files({{field.name, folder}}, {.extensions = extensions}), field};
}

bool is_folder(const fs::path& data) {
  std::error_code ignored;
  return fs::is_directory(data, ignored);
}

/// Recognises a dataset that is no folder by its name. IDX is recognised by its content.
std::optional<Source> source_for_file(const fs::path& data) {
  const fs::path name = proto::without_secrets(data.string());
  const std::optional<std::string_view> kind = proto::source_for_name(name);
  if (kind == "webdataset") return sources::webdataset(data);
  if (kind == "tfrecord") return sources::tfrecord(data);
  if (kind == "recordio") return sources::recordio(data);
  if (kind == "jsonl") return sources::jsonl(data);
  if (kind == "parquet") return sources::parquet(data);
  if (kind == "arrow") return sources::arrow(data);
  if (proto::is_address(data.string())) {
    throw SpecError(one_line(name.string()) +
                    " is an address, but not of a .tar, .tfrecord, .rec, .jsonl, .parquet or .arrow: " +
                    "download it, or give a spec file that names the source");
  }
  if (proto::kVideos.is_sample(data.string())) return sources::files({{"video", data}});
  if (kind == "npy") return sources::npy(data);
  if (kind == "csv") return sources::csv(data);
  if (kind == "libsvm") return sources::libsvm(data);
  if (kind == "tokens") return sources::tokens(data, kTokenWindow);
  const std::string magic = first_bytes(data).substr(0, 2);
  if (magic == "\x1f\x8b" || magic == std::string(2, '\0')) return sources::idx(data, labels_beside(data));
  return std::nullopt;
}

Spec read_spec_file(const fs::path& data) {
  // What a JSON parser says of a file that was never meant as a spec would mislead.
  const std::string start = first_bytes(data);
  const std::size_t first = start.find_first_not_of(std::string_view(" \t\r\n\0\xef\xbb\xbf\xfe\xff", 10));
  if (first != std::string::npos && start[first] != '{' && start[first] != '/' &&
      !has_extension(data, {".json"})) {
    throw SpecError(
        one_line(data.string()) +
        " is neither a spec file nor a dataset whose format is recognised: give a folder of images "
        "or of class folders, a video, an IDX file, a .tar, .tfrecord, .rec, .jsonl, .parquet, .arrow, .npy, "
        ".npz, .csv, .libsvm or .bin, or a spec file that names the source");
  }
  return Spec::from_file(data);
}

std::vector<proto::Field> fields_of(const Source& source) {
  // Warnings are dropped here, because the command opens the source again and shows them then.
  const client::Session session(client::make_request(client::to_document(
                                    {.source = source, .batch_size = 1, .workers = 1, .capacity = 1})),
                                {.warn = [](const std::string&) {}});
  return session.opened().fields;
}

/// Returns whether the field holds files, and its name ends in one of these, as "seg.png" does in "png".
bool holds_files(const proto::Field& field, std::initializer_list<std::string_view> endings) {
  return field.type.kind == proto::FieldKind::bytes && has_extension("field." + field.name, endings);
}

bool holds_images(const proto::Field& field) {
  return holds_files(field, {".image", ".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff",
                             ".ppm", ".pgm", ".pbm"}) ||
         (field.type.kind == proto::FieldKind::bytes && field.name == "image/encoded");
}

bool holds_videos(const proto::Field& field) {
  return holds_files(field, {".video"}) ||
         (field.type.kind == proto::FieldKind::bytes && proto::kVideos.is_sample("." + field.name));
}

/// Returns the decoder, followed by the ops of a typical training run.
std::vector<Op> training_ops(const Op& decoder) {
  return {decoder, ops::random_resized_crop(224), ops::random_flip(),
          ops::normalize({0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}), ops::layout("CHW")};
}

std::vector<Op> image_ops(Purpose purpose, bool several) {
  // A resize needs every pixel, and gives images of any size one shape.
  if (purpose == Purpose::check) return {ops::decode_image(), ops::resize({8, 8})};
  // Fields draw independently, so random crops of an image and its mask would not line up.
  if (purpose == Purpose::peek && several)
    return {ops::decode_image(), ops::resize(224), ops::center_crop(224)};
  return training_ops(ops::decode_image());
}

std::vector<Op> video_ops(Purpose purpose) {
  if (purpose == Purpose::check) return {ops::decode_video(1, {.start = "first"}), ops::resize({8, 8})};
  if (purpose == Purpose::peek)
    return {ops::decode_video(8, {.start = "uniform"}), ops::resize(128), ops::center_crop(128)};
  return training_ops(ops::decode_video(16, {.stride = 4}));
}

/// Returns a large batch size for the rows of a table, and a small one where a sample may be large.
std::int64_t check_batch_size(const std::vector<proto::Field>& fields) {
  if (!proto::all_fixed(fields)) return 16;
  std::uint64_t bytes = 1;
  for (const proto::Field& field : fields) bytes += field.type.shape.bytes(field.type.dtype.value());
  return static_cast<std::int64_t>(std::clamp<std::uint64_t>((1U << 20U) / bytes, 1, 1024));
}

Spec default_spec(const Source& source, const std::vector<proto::Field>& fields, Purpose purpose) {
  Spec spec{.source = source, .batch_size = kBatchSize, .shuffle = true};
  const bool several = std::ranges::count_if(fields, holds_images) > 1;
  for (const proto::Field& field : fields) {
    if (holds_images(field)) spec.ops[field.name] = image_ops(purpose, several);
    if (holds_videos(field)) {
      spec.ops[field.name] = video_ops(purpose);
      spec.batch_size = kClipBatchSize;
    }
    if (purpose == Purpose::bench) continue;
    if (holds_files(field, {".audio", ".wav", ".flac", ".ogg", ".opus", ".mp3", ".aiff", ".m4a", ".aac"}))
      spec.ops[field.name] = {ops::decode_audio()};
    if (holds_files(field, {".npy"})) spec.ops[field.name] = {ops::decode_npy()};
  }
  if (purpose == Purpose::check) {
    spec.batch_size = check_batch_size(fields);
    spec.timeout = kCheckTimeout;
  }
  return spec;
}

}  // namespace

bool is_spec_file(const fs::path& data) { return !is_folder(data) && !source_for_file(data); }

Spec spec_for(const fs::path& data, Purpose purpose) {
  if (data.empty()) throw SpecError("DATA is empty: give the path of a spec file or a dataset");
  if (is_folder(data)) {
    const auto [source, media] = source_for_folder(data);
    return default_spec(source, media ? std::vector{*media} : fields_of(source), purpose);
  }
  const std::optional<Source> source = source_for_file(data);
  return source ? default_spec(*source, fields_of(*source), purpose) : read_spec_file(data);
}

}  // namespace stoker::cli
