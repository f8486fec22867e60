#include "daemon/sources/tables/csv_parser.hpp"

#include <limits>
#include <map>
#include <unordered_map>

#include "daemon/sources/rows.hpp"
#include "daemon/sources/tables/cell_tally.hpp"
#include "daemon/sources/tables/csv_head.hpp"
#include "daemon/sources/tables/csv_records.hpp"
#include "daemon/sources/tables/float32_changes.hpp"
#include "daemon/sources/tables/numbers.hpp"
#include "daemon/sources/tables/text.hpp"
#include "proto/ascii.hpp"
#include "proto/encoding.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;

constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();
/// The class names must fit in one message to the client.
constexpr std::size_t kMaxClasses = 1'000'000;
constexpr std::size_t kMaxClassBytes = std::size_t{8} << 20U;
constexpr std::size_t kMaxCellBytes = std::size_t{1} << 30U;

/// What the text of a label's cell stands for.
struct LabelCell {
  double label;  ///< This has the same meaning as CsvRow::label.
  bool is_number;
};

/// Returns whether the name is UTF-8 with no C1 control character. Those are what the quotes and dashes of
/// Windows-1252 become if the file is declared to be Latin-1.
bool is_valid_class_name(std::string_view name) {
  while (!name.empty()) {
    const std::optional<char32_t> code = proto::take_character(name).code;
    if (!code || (*code >= 0x80 && *code < 0xa0)) return false;
  }
  return true;
}

class Parser {
 public:
  Parser(std::string_view text, const CsvOptions& options, const LabelsAreText* text_labels,
         Reporter& reporter)
      : options_(options),
        layout_(find_layout(text, options)),
        records_(layout_.rows, layout_.delimiter, layout_.first_line),
        progress_(text, options.path, reporter),
        text_labels_(text_labels),
        decimal_(options.decimal),
        features_(layout_.features.size()),
        sums_(features_.size()),
        tallies_(layout_.fields.size()) {}

  void write(PayloadWriter& writer) {
    while (records_.next()) {
      progress_.reach(records_.start());
      if (!is_row()) continue;
      read_features();
      if (!tallies_.empty()) row_offsets_.push_back(writer.size());
      writer.put(CsvRow{records_.line(), layout_.label ? read_label(*layout_.label) : 0});
      writer.put_all<float>(features_);
      if (!tallies_.empty()) write_cells(writer);
      ++summary_.rows;
      gaps_ = blank_lines_;
    }
    if (!records_.error().empty()) refuse(" ", records_.error());
    if (summary_.rows == 0) throw BadSpec(options_.path + " has a header, but no rows");
    summary_.rows_bytes = writer.size();
    if (text_labels_) write_classes(writer);
    summary_.features = features_.size();
    summary_.hash = writer.hash();
    write_column_notes(writer);
    warn(layout_.empty_rows, "rows of nothing but delimiters are left out",
         "To keep such a row, write NA in it");
    warn(gaps_, "empty lines in a table of one column are left out", "To keep such a row, write NA in it");
    warn(layout_.comments, "lines that start with # are left out as comments, but some resemble rows",
         "To keep such a row, give it all its cells and put the first in quotes");
    warn_of_changes();
    for (const std::string& warning : layout_.warnings) writer.put_text(warning);
    writer.put(summary_);
  }

 private:
  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    throw BadSpec(concat(options_.path, ", line ", records_.line(), parts...));
  }

  [[noreturn]] void refuse_encoding(std::size_t column) const {
    refuse(", ", layout_.describe(column), ": ", excerpt(records_.cells()[column]),
           " is not UTF-8: set encoding, as \"cp1252\" for Windows in the West");
  }

  /// Writes the cells of the fields as text, since their types depend on all the rows of all the files.
  void write_cells(PayloadWriter& writer) {
    // Only the locales that write a decimal comma use semicolons between cells.
    const std::optional<char> decimal =
        layout_.delimiter == ';' ? options_.decimal : options_.decimal.value_or('.');
    for (std::size_t field = 0; field < tallies_.size(); ++field) {
      const std::size_t column = layout_.fields[field];
      records_.copy_exact_text(column, cell_);
      if (!proto::is_utf8(cell_)) refuse_encoding(column);
      if (cell_.size() > kMaxCellBytes) refuse(" has a cell of over ", proto::format_bytes(kMaxCellBytes));
      tallies_[field].add(proto::trimmed(cell_), records_.line(), decimal);
      writer.put(static_cast<std::uint32_t>(cell_.size()));
      writer.add(cell_);
    }
    writer.align();
  }

  /// Writes what a source needs to join this file with others.
  void write_column_notes(PayloadWriter& writer) const {
    writer.put_all<std::uint64_t>(row_offsets_);
    for (std::size_t field = 0; field < tallies_.size(); ++field) {
      writer.put(tallies_[field]);
      writer.put_text(layout_.describe(layout_.fields[field]));
    }
    std::string names;
    for (const std::size_t column : layout_.features) {
      if (!layout_.names.empty()) names += fold_name(layout_.names[column]) + '\n';
    }
    writer.put_text(names);
    writer.put_text(changed_labels_.empty() ? "" : changed_labels_.warning(kLabelRemedy));
  }

  void warn(const LineTally& tally, std::string_view what, std::string_view remedy = {}) {
    if (tally.count == 0) return;
    layout_.warnings.push_back(concat(": ", what, ": ", tally.text(), remedy.empty() ? "" : ". ", remedy));
  }

  void warn_of_changes() {
    constexpr std::size_t kMaxWarnedColumns = 5;
    for (std::size_t shown = 0; const auto& [column, changes] : changed_features_) {
      if (shown++ == kMaxWarnedColumns) {
        layout_.warnings.push_back(concat(": float32 changes numbers in ",
                                          changed_features_.size() - kMaxWarnedColumns,
                                          " more columns, from ", layout_.describe(column), " on"));
        break;
      }
      layout_.warnings.push_back(changes.warning(kFeatureRemedy));
    }
  }

  void note_change(Float32Changes& changes, std::size_t column, double value) {
    changes.add(value, records_.cells()[column],
                [&] { return concat(", line ", records_.line(), ", ", layout_.describe(column)); });
  }

  /// Returns whether the record is a row, and not an empty line, a comment or the totals. Throws BadSpec if
  /// it has too many or too few cells.
  bool is_row() {
    const std::vector<std::string_view>& cells = records_.cells();
    const std::size_t filled = filled_width(cells);
    if (filled == 0) {
      // pandas writes "" for a missing value that is alone in its row.
      if (layout_.width == 1 && *records_.start() == '"') return true;
      if (cells.size() > 1) layout_.empty_rows.add(records_.line());
      if (cells.size() == 1 && layout_.width == 1) blank_lines_.add(records_.line());
      return false;
    }
    if (cells.size() < layout_.width && *records_.start() == '#') {
      if (comment_resembles_row(records_.start(), cells, layout_.width))
        layout_.comments.add(records_.line());
      return false;
    }
    if (cells.size() < layout_.width || filled > layout_.width) {
      refuse(" has ", filled > layout_.width ? filled : cells.size(), " cells, but the table has ",
             layout_.width, " columns: ",
             filled > layout_.width
                 ? "does a cell with " + excerpt({&layout_.delimiter, 1}) + " in it lack quotes?"
                 : "is it cut short, or a note that needs a # before it?");
    }
    if (!is_totals()) return true;
    layout_.warnings.push_back(concat(
        ": line ", records_.line(), " has the totals, so it is left out. To keep it, change its first cell"));
    return false;
  }

  /// Returns whether the record is the last one, starts with a word such as "Total", and has the sum of a
  /// column.
  bool is_totals() {
    if (records_.rest().substr(0, 4096).find_first_not_of(" \t\r\n,;|\"") != std::string_view::npos)
      return false;
    constexpr std::array<std::string_view, 7> kWords{"total", "total:", "totals", "grandtotal",
                                                     "sum",   "summe",  "gesamt"};
    if (summary_.rows < 2 || std::ranges::find(kWords, fold_name(records_.cells()[0])) == kWords.end())
      return false;
    const auto is_sum = [](std::optional<double> value, double sum) {
      return value && *value != 0 && std::abs(*value - sum) <= 1e-4 * std::abs(*value);
    };
    const std::vector<std::string_view>& cells = records_.cells();
    for (std::size_t i = 0; i < sums_.size(); ++i) {
      if (is_sum(parse_written_number(cells[layout_.features[i]], decimal_.value_or('.')), sums_[i]))
        return true;
    }
    for (std::size_t i = 0; i < tallies_.size(); ++i) {
      if (is_sum(parse_number_cell(cells[layout_.fields[i]]), tallies_[i].sum)) return true;
    }
    return false;
  }

  /// Returns the cell's number, NaN if it is missing, or nothing if it is text.
  std::optional<double> number_in(std::size_t column) {
    const std::string_view cell = records_.cells()[column];
    if (!decimal_ && std::ranges::any_of(cell, [](char c) { return c == '.' || c == ','; }) &&
        parse_any_number(cell)) {
      decimal_ = find_decimal_mark(column);
    }
    if (const auto value = parse_written_number(cell, decimal_.value_or('.'))) return value;
    return is_missing(cell) ? std::optional(kMissing) : std::nullopt;
  }

  /// Finds the decimal mark from the next wanted cell that is a number with only one of the two marks. A cell
  /// such as 1,234 is a number with either.
  char find_decimal_mark(std::size_t column) {
    std::vector<std::size_t> wanted = layout_.features;
    if (layout_.label && !text_labels_) wanted.push_back(*layout_.label);
    CsvRecords ahead = records_;
    do {
      progress_.reach(ahead.start());
      for (const std::size_t each : wanted) {
        if (each >= ahead.cells().size()) continue;
        const bool point = parse_written_number(ahead.cells()[each], '.').has_value();
        if (point == parse_written_number(ahead.cells()[each], ',').has_value()) continue;
        decimal_line_ = ahead.line();
        return point ? '.' : ',';
      }
    } while (ahead.next());
    const std::string_view cell = records_.cells()[column];
    if (layout_.delimiter != ';' && cell.find(',') == std::string_view::npos) return '.';
    refuse(", ", layout_.describe(column), ": ", excerpt(cell),
           " may have decimals or thousands, and no other cell says which: set decimal to \".\" or \",\"");
  }

  [[gnu::noinline]] void read_features() {
    const std::span<const std::string_view> cells = records_.cells();
    // No cell has a zero byte, so until the mark is known, only integers take the fast path.
    const char mark = decimal_.value_or('\0');
    const std::span<const std::size_t> columns = layout_.features;
    float* const features = features_.data();
    double* const sums = sums_.data();
    for (std::size_t i = 0; i < columns.size(); ++i) {
      double value = 0;
      if (read_short_float32(cells[columns[i]], mark, value)) [[likely]] {
        features[i] = static_cast<float>(value);
        sums[i] += value;
      } else {
        read_unusual_feature(i);
      }
    }
  }

  /// Reads a feature that is missing, long or large. Inlining this would slow the loop over the others.
  [[gnu::noinline]] void read_unusual_feature(std::size_t index) {
    const std::size_t column = layout_.features[index];
    const std::string_view cell = records_.cells()[column];
    double value = 0;
    if (!read_short_number(cell, decimal_.value_or('\0'), value)) value = read_feature(column);
    if (float32_changes(value, cell)) note_change(changed_features_[column], column, value);
    features_[index] = static_cast<float>(value);
    sums_[index] += std::isnan(value) ? 0 : value;
  }

  double read_feature(std::size_t column) {
    const std::optional<double> value = number_in(column);
    if (value && fits_float(*value)) return *value;
    const std::string_view cell = records_.cells()[column];
    if (const std::optional<bool> truth = parse_bool(cell)) return *truth ? 1 : 0;
    const bool first = summary_.rows == 0;
    throw BadSpec(concat(not_a_number(column),
                         !first || value ? ""
                                         : ". If the column is text, make it the label or choose others with "
                                           "columns; if the line is no row, remove it or set header_line"));
  }

  [[nodiscard]] std::string not_a_number(std::size_t column) const {
    const std::string_view cell = records_.cells()[column];
    const char mark = decimal_.value_or('.');
    std::string problem = " is not a number";
    if (parse_written_number(cell, mark)) {
      problem = " is too large for float32";
    } else if (parse_written_number(cell, mark == '.' ? ',' : '.')) {
      problem += concat(" with the decimal mark \"", mark, "\"",
                        decimal_line_ == 0 ? "" : concat(", which line ", decimal_line_, " has"));
    }
    return concat(options_.path, ", line ", records_.line(), ", ", layout_.describe(column), ": ",
                  excerpt(cell), problem);
  }

  double read_label(std::size_t column) {
    const std::optional<double> label = text_labels_ ? read_class(column) : number_in(column);
    if (!label) throw LabelsAreText(not_a_number(column));
    if (!fits_float(*label)) throw BadSpec(not_a_number(column));
    if (std::isnan(*label)) summary_.unlabelled.add(records_.line());
    if (!std::isnan(*label) && !is_whole(*label)) ++summary_.fractions;
    if (!text_labels_ && float32_changes(*label, records_.cells()[column]))
      note_change(changed_labels_, column, *label);
    return *label;
  }

  double read_class(std::size_t column) {
    const std::string_view cell = records_.cells()[column];
    auto known = label_cells_.find(cell);
    if (known == label_cells_.end()) known = label_cells_.emplace(cell, add_label_cell(column)).first;
    const auto [label, is_number] = known->second;
    if (is_number) number_labels_.add(records_.line());
    if (!is_number && !std::isnan(label)) ++word_labels_;
    return label;
  }

  LabelCell add_label_cell(std::size_t column) {
    const std::string_view cell = records_.cells()[column];
    std::string name;
    unescape(cell, name);
    if (is_missing(name) && name != "None") return {kMissing, false};
    if (!is_valid_class_name(name)) refuse_encoding(column);
    class_bytes_ += name.size();
    if (label_cells_.size() >= kMaxClasses || class_bytes_ > kMaxClassBytes) {
      check_labels_are_classes();
      refuse(" passes the limit of ", kMaxClasses, " classes, or ", proto::format_bytes(kMaxClassBytes),
             " of their names: is ", layout_.describe(column), " the label?");
    }
    const std::optional<double> number = parse_any_number(cell);
    if (number && !is_whole(*number)) has_fractions_ = true;
    return {static_cast<double>(classes_.try_emplace(name, classes_.size()).first->second),
            number.has_value()};
  }

  /// A stray word must not turn a column of numbers into classes.
  void check_labels_are_classes() const {
    if (number_labels_.count == 0) return;
    const bool stray = word_labels_ <= 1 || word_labels_ * 10 < number_labels_.count;
    if (stray || (has_fractions_ && word_labels_ < number_labels_.count))
      throw BadSpec(concat(text_labels_->what(), ", as other labels are"));
  }

  void write_classes(PayloadWriter& writer) {
    check_labels_are_classes();
    warn(number_labels_, "numbers among labels of text are names of classes");
    if (const std::size_t column = layout_.label.value_or(0);
        column < layout_.names.size() && classes_.contains(layout_.names[column])) {
      layout_.warn_header_may_be_row(excerpt(layout_.names[column]) + " is also in a row");
    }
    std::map<std::string, std::string_view> alike;
    bool warned = false;
    for (const auto& [name, label] : classes_) {
      writer.put_text(name);
      writer.put(label);
      const auto [other, is_new] = alike.try_emplace(fold_name(name), name);
      if (!is_new && !std::exchange(warned, true)) {
        layout_.warnings.push_back(
            concat(": ", excerpt(other->second), " and ", excerpt(name), " are different classes"));
      }
    }
    summary_.classes = classes_.size();
    // In UTF-8, 0xcc starts the usual combining accents, and 0xc3 the precomposed Latin letters.
    const auto some_class_has = [&](char lead) {
      return std::ranges::any_of(
          classes_, [&](const auto& each) { return each.first.find(lead) != std::string::npos; });
    };
    if (some_class_has('\xcc') && some_class_has('\xc3')) {
      layout_.warnings.emplace_back(
          ": some labels have their accents as separate characters, so classes that look alike may differ: "
          "normalise them to NFC");
    }
  }

  const CsvOptions& options_;
  CsvLayout layout_;
  CsvRecords records_;
  TextProgress progress_;
  const LabelsAreText* text_labels_;
  std::optional<char> decimal_;
  std::uint64_t decimal_line_ = 0;
  std::vector<float> features_;
  std::vector<double> sums_;
  std::vector<CellTally> tallies_;  ///< Each field has one.
  std::vector<std::uint64_t> row_offsets_;
  std::string cell_;
  CsvSummary summary_;
  /// The blank lines in a table of one column, where each may stand for a missing value.
  LineTally blank_lines_;
  LineTally gaps_;                                          ///< The blank lines that have a row below them.
  std::map<std::size_t, Float32Changes> changed_features_;  ///< The key is the column.
  Float32Changes changed_labels_;  ///< Labels become float32 only if some label is not whole.

  std::map<std::string, std::uint64_t> classes_;
  std::size_t class_bytes_ = 0;
  std::unordered_map<std::string_view, LabelCell> label_cells_;
  LineTally number_labels_;
  bool has_fractions_ = false;
  std::uint64_t word_labels_ = 0;
};

}  // namespace

void parse_csv(std::string_view text, const CsvOptions& options, const LabelsAreText* text_labels,
               PayloadWriter& writer, Reporter& reporter) {
  Parser(text, options, text_labels, reporter).write(writer);
}

}  // namespace stoker::daemon
