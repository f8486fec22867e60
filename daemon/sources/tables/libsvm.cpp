
#include <deque>

#include "daemon/cache/bytes.hpp"
#include "daemon/sources/definition.hpp"
#include "daemon/sources/files/file_list.hpp"
#include "daemon/sources/files/payload.hpp"
#include "daemon/sources/rows.hpp"
#include "daemon/sources/tables/float32_changes.hpp"
#include "daemon/sources/tables/numbers.hpp"
#include "daemon/sources/tables/text.hpp"
#include "proto/ascii.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;
using proto::DType;
using proto::FieldKind;

/// The start of a row in the payload. Its labels follow as doubles, then its indices as int32 and its values
/// as floats.
struct Row {
  std::uint64_t line = 0;
  std::int64_t qid = 0;
  std::uint32_t labels = 0;
  std::uint32_t values = 0;
};

/// The end of the payload, after the rows, their offsets and the warnings. Each `_line` member is the first
/// line of its kind, or 0 if there is none.
struct Summary {
  std::uint64_t rows = 0;
  std::uint64_t rows_bytes = 0;
  std::uint64_t hash = 0;
  std::int64_t highest_index = 0;
  std::uint64_t highest_index_line = 0;
  std::uint64_t zero_index_line = 0;
  std::uint64_t max_labels = 0;
  std::uint64_t no_label_line = 0;
  std::uint64_t fraction_line = 0;  ///< The first line with a label that is not whole.
  std::uint64_t qid_line = 0;
  std::uint64_t no_qid_line = 0;
};

class LibsvmParser {
 public:
  LibsvmParser(std::string_view text, const std::string& path) : text_(text), rest_(text), path_(path) {}

  void write(PayloadWriter& writer, Reporter& reporter) {
    TextProgress progress(text_, path_, reporter);
    std::deque<std::uint64_t> offsets;
    for (row_.line = 1; !rest_.empty(); ++row_.line) {
      progress.reach(rest_.data());
      if (!read_line()) continue;
      offsets.push_back(writer.size());
      writer.put(row_);
      writer.put_all<double>(labels_);
      writer.put_all<std::int32_t>(indices_);
      writer.put_all<float>(values_);
    }
    check_rows_agree(offsets.size());
    summary_.rows = offsets.size();
    summary_.rows_bytes = writer.size();
    summary_.hash = writer.hash();
    for (const std::uint64_t offset : offsets) writer.put(offset);
    if (!changed_values_.empty()) writer.put_text(changed_values_.warning(kSparseRemedy));
    if (summary_.fraction_line != 0 && !changed_labels_.empty())
      writer.put_text(changed_labels_.warning(kLabelRemedy));
    writer.put(summary_);
  }

 private:
  /// Reads a line, and returns whether it has a sample.
  bool read_line() {
    line_start_ = rest_.data();
    labels_.clear();
    indices_.clear();
    values_.clear();
    std::string_view word = next_word();
    const bool filled = !word.empty();
    if (filled) {
      if (word.find(':') == std::string_view::npos) read_labels(std::exchange(word, next_word()));
      const bool has_qid = word.starts_with("qid:");
      if (has_qid) read_qid(std::exchange(word, next_word()));
      for (; !word.empty(); word = next_word()) read_feature(word);
      note(has_qid ? summary_.qid_line : summary_.no_qid_line);
      if (labels_.empty()) note(summary_.no_label_line);
      summary_.max_labels = std::max(summary_.max_labels, labels_.size());
      row_.labels = static_cast<std::uint32_t>(labels_.size());
      row_.values = static_cast<std::uint32_t>(values_.size());
    }
    proto::take_line(rest_);
    return filled;
  }

  /// Returns an empty word at a comment, or at the end of the line.
  std::string_view next_word() {
    const auto blank = [](char c) { return c == ' ' || c == '\t'; };
    const auto ends_word = [&](char c) {
      return c <= '#' && (blank(c) || c == '\n' || c == '\r' || c == '#');
    };
    const char* start = std::find_if_not(rest_.begin(), rest_.end(), blank);
    const char* end = std::find_if(start, rest_.end(), ends_word);
    rest_ = {end, rest_.end()};
    return {start, end};
  }

  void read_labels(std::string_view word) {
    for (std::size_t start = 0, end = 0; start <= word.size(); start = end + 1) {
      end = std::min(word.find(',', start), word.size());
      const std::string_view text = word.substr(start, end - start);
      const auto label = parse_plain_number(text);
      if (!label || !std::isfinite(static_cast<float>(*label)))
        fail(word, "is not a label, which is a number");
      if (!is_whole(*label)) note(summary_.fraction_line);
      check_change(changed_labels_, *label, text);
      labels_.push_back(*label);
    }
    std::ranges::sort(labels_);
  }

  void read_qid(std::string_view word) {
    const auto qid = proto::whole_number<std::int64_t>(word.substr(4));
    if (!qid) fail(word, "is not qid: and a whole number");
    row_.qid = *qid;
  }

  static std::optional<std::int32_t> read_index(std::string_view text) {
    const std::int64_t digits = !text.empty() && text.size() <= 8 ? digits_in(text) : -1;
    return digits >= 0 ? static_cast<std::int32_t>(digits) : proto::whole_number<std::int32_t>(text);
  }

  void read_feature(std::string_view word) {
    // The colon is near the start, so a plain loop finds it sooner than a call of memchr.
    const auto colon = static_cast<std::size_t>(std::ranges::find(word, ':') - word.begin());
    const auto index = read_index({word.data(), colon});
    if (colon == word.size() || !index || *index < 0 || *index == INT32_MAX) {
      fail(word, concat("is not INDEX:VALUE, with an index from 0 to ", INT32_MAX - 1));
    }
    const std::string_view text = {word.begin() + colon + 1, word.end()};
    double value = 0;
    if (!read_short_float32(text, '.', value)) value = read_unusual_value(word, text);
    if (!indices_.empty() && *index <= indices_.back()) {
      fail(word, concat("follows index ", indices_.back(), ", but a line's indices must rise"));
    }
    if (*index == 0) note(summary_.zero_index_line);
    if (*index > summary_.highest_index) {
      summary_.highest_index = *index;
      summary_.highest_index_line = row_.line;
    }
    indices_.push_back(*index);
    values_.push_back(static_cast<float>(value));
  }

  /// Reads a value that is long or large. Inlining this would slow the reading of the others.
  [[gnu::noinline]] double read_unusual_value(std::string_view word, std::string_view text) {
    const auto value = parse_plain_number(text);
    if (!value) fail(word, "has a value that is not a number");
    if (!fits_float(*value)) fail(word, "has a value that is too large for float32");
    check_change(changed_values_, *value, text);
    return *value;
  }

  void check_rows_agree(std::size_t rows) const {
    if (rows == 0) throw BadSpec(path_ + " has no samples, only comments and empty lines");
    if (summary_.max_labels == 1 && summary_.no_label_line != 0) {
      throw BadSpec(
          concat(path_, ", line ", summary_.no_label_line, " has no label, but other lines have one"));
    }
    if (summary_.qid_line != 0 && summary_.no_qid_line != 0) {
      throw BadSpec(concat(path_, ", line ", summary_.no_qid_line, " has no qid, but line ",
                           summary_.qid_line, " has one"));
    }
  }

  void note(std::uint64_t& first_line) const {
    if (first_line == 0) first_line = row_.line;
  }

  void check_change(Float32Changes& changes, double value, std::string_view text) const {
    if (float32_changes(value, text)) changes.add(value, text, [&] { return location_of(text); });
  }

  [[nodiscard]] std::string location_of(std::string_view word) const {
    return concat(", line ", row_.line, ", column ", word.data() - line_start_ + 1);
  }

  [[noreturn]] void fail(std::string_view word, std::string_view problem) const {
    throw BadSpec(concat(path_, location_of(word), ": ", excerpt(word), " ", problem));
  }

  std::string_view text_;
  std::string_view rest_;
  const std::string& path_;
  const char* line_start_ = nullptr;
  Summary summary_;
  Row row_;
  std::vector<double> labels_;
  std::vector<std::int32_t> indices_;
  std::vector<float> values_;
  Float32Changes changed_values_;
  Float32Changes changed_labels_;  ///< Labels become float32 only if some label is not whole.
};

class LibsvmSource final : public Source {
 public:
  LibsvmSource(std::string path, CachedFile cached, std::optional<bool> zero_based, std::int64_t width,
               Reporter& reporter)
      : path_(std::move(path)), mapping_(std::move(cached.mapping)) {
    PayloadReader payload(cached.payload);
    summary_ = payload.get_last<Summary>();
    rows_ = payload.take(summary_.rows_bytes);
    offsets_ = payload.take(summary_.rows * sizeof(std::uint64_t));
    while (!payload.done()) reporter.warn(concat(path_, payload.get_text()));
    first_index_ = zero_based.value_or(summary_.zero_index_line != 0) ? 0 : 1;
    if (first_index_ == 1 && summary_.zero_index_line != 0) {
      throw BadSpec(
          concat(path_, ", line ", summary_.zero_index_line, " has the index 0, but zero_based is false"));
    }
    const std::int64_t needed = std::max<std::int64_t>(summary_.highest_index + 1 - first_index_, 1);
    if (width != 0 && width < needed) {
      throw BadSpec(concat(path_, ", line ", summary_.highest_index_line, " has the index ",
                           summary_.highest_index, ", so width must be at least ", needed, ", not ", width));
    }
    width = std::max(width, needed);
    info_.count = summary_.rows;
    info_.fields.push_back({"features", {FieldKind::sparse, DType::float32, {width}}});
    const DType dtype = summary_.fraction_line == 0 ? DType::int64 : DType::float32;
    if (summary_.max_labels == 1) info_.fields.push_back({"label", {FieldKind::tensor, dtype, {}}});
    if (summary_.max_labels > 1)
      info_.fields.push_back({"label", {FieldKind::ragged, dtype, {proto::kVaries}}});
    if (summary_.qid_line != 0) info_.fields.push_back({"qid", {FieldKind::tensor, DType::int64, {}}});
    info_.fingerprint = summary_.hash ^ hash(bytes_of(std::array<std::int64_t, 2>{first_index_, width}));
    info_.origin = origin_of({path_});
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }

  std::string_view name(std::uint64_t id) override {
    return id < info_.count ? name_.format(path_, "line", value_at<Row>(stored_row(id)).line) : "";
  }

  void expect(std::uint64_t id) override { prefetch(stored_row(id).data(), 256); }

  void read(std::uint64_t id, std::span<common::TensorView> fields) override {
    STOKER_CHECK(id < info_.count && fields.size() == info_.fields.size());
    PayloadReader stored(stored_row(id));
    row_ = stored.get<Row>();
    const char* labels = stored.take(row_.labels * sizeof(double)).data();
    features_.resize(std::size_t{2} * row_.values);
    convert_from<std::int32_t>(stored.take(features_.size() * 4).data(), std::span(features_));
    for (std::int32_t& index : std::span(features_).first(row_.values)) index -= first_index_;
    fields[0] = {DType::int32, {2, row_.values}, data_of(features_.data())};
    const proto::Shape shape = summary_.max_labels > 1 ? proto::Shape{row_.labels} : proto::Shape();
    if (summary_.fraction_line != 0) {
      fields[1] = {DType::float32, shape, read_labels(labels, fractions_)};
    } else if (summary_.max_labels > 0) {
      fields[1] = {DType::int64, shape, read_labels(labels, wholes_)};
    }
    if (summary_.qid_line != 0) fields.back() = {DType::int64, {}, data_of(&row_.qid)};
  }

 private:
  /// Returns the payload from the start of a row on.
  [[nodiscard]] std::string_view stored_row(std::uint64_t id) const {
    return rows_.substr(value_at<std::uint64_t>(offsets_, id * sizeof(std::uint64_t)));
  }

  template <class Label>
  const std::byte* read_labels(const char* stored, std::vector<Label>& labels) const {
    labels.resize(row_.labels);
    convert_from<double>(stored, std::span(labels));
    return data_of(labels.data());
  }

  std::string path_;
  MappedFile mapping_;
  Summary summary_;
  std::string_view rows_;
  std::string_view offsets_;
  std::int32_t first_index_ = 0;
  SourceInfo info_;
  RowName name_;
  Row row_;
  std::vector<std::int32_t> features_;
  std::vector<std::int64_t> wholes_;
  std::vector<float> fractions_;
};

std::unique_ptr<Source> open_libsvm(const proto::Arguments& arguments, Reporter& reporter) {
  const std::string path = arguments.path("path");
  const std::int64_t width = arguments.has("width") ? arguments.integer("width") : 0;
  std::optional<bool> zero_based;
  if (arguments.has("zero_based")) zero_based = arguments.flag("zero_based");
  Cache cache(reporter);
  const Contents file = open_contents(path, cache, reporter);
  const auto write = [&](PayloadWriter& writer) {
    const DecodedText text = open_text(file, path, "", cache, reporter);
    LibsvmParser(text.bytes, path).write(writer, reporter);
  };
  return std::make_unique<LibsvmSource>(path, open_parsed(path, file, {"libsvm", 2, "", write}, cache),
                                        zero_based, width, reporter);
}

}  // namespace

SourceDefinition define_libsvm() {
  return {.schema = {"libsvm",
                     "Reads sparse rows in the text format of LIBSVM and SVMlight.",
                     {Parameter::path("path"), Parameter::integer("width", 1, INT32_MAX).optional(),
                      Parameter::flag("zero_based").optional()}},
          .open = open_libsvm};
}

}  // namespace stoker::daemon
