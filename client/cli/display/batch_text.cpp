#include "client/cli/display/batch_text.hpp"

#include <algorithm>
#include <functional>

#include "client/cli/data/values.hpp"
#include "client/cli/display/terminal.hpp"
#include "proto/bytes_list.hpp"

namespace stoker::cli {
namespace {

using proto::concat;
using proto::FieldKind;

constexpr std::uint64_t kListed = 64;
constexpr std::uint64_t kRowsShown = 3;
constexpr std::uint64_t kValuesShown = 8;

using ItemFormatter = std::function<std::string(std::uint64_t)>;

std::string counted(std::uint64_t count, std::string_view one, std::string_view many) {
  return concat(with_commas(count), " ", count == 1 ? one : many);
}

/// Builds lines of two columns, of which the first is a heading.
class TwoColumnText {
 public:
  TwoColumnText(const std::vector<proto::Field>& fields, int columns) : columns_(columns) {
    for (const proto::Field& field : fields)
      margin_ = std::clamp(display_width(one_line(field.name)) + 4, margin_, 32);
  }

  void line(std::string_view heading, std::string_view rest) {
    std::string start = fit(one_line(heading), margin_ - 2);
    if (!rest.empty()) start.append(static_cast<std::size_t>(margin_ - display_width(start)), ' ');
    text_ += fit(start + one_line(rest), columns_) + "\n";
  }

  /// Adds the first `limit` of `count` items, with commas between, on as many lines as they take.
  void list(std::string_view heading, std::uint64_t count, std::uint64_t limit, const ItemFormatter& item) {
    std::string filled;
    for (std::uint64_t index = 0; index < std::min(count, limit + 1); ++index) {
      const std::string next = index == limit ? "…" : one_line(item(index)) + (index + 1 < count ? "," : "");
      if (!filled.empty() && margin_ + display_width(filled) + 1 + display_width(next) > columns_)
        line(std::exchange(heading, ""), std::exchange(filled, ""));
      filled += (filled.empty() ? "" : " ") + next;
    }
    line(heading, filled);
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  int columns_;
  int margin_ = 13;
  std::string text_;
};

std::string bracketed(std::uint64_t count, const ItemFormatter& item) {
  std::string text;
  for (std::uint64_t index = 0; index < std::min(count, kValuesShown); ++index)
    text += (index > 0 ? ", " : "") + item(index);
  return concat("[", text, count > kValuesShown ? ", …]" : "]");
}

std::string in_quotes(std::string_view bytes) {
  // No terminal shows more than this on a line.
  constexpr std::size_t kLongest = 4096;
  return concat('"', bytes.substr(0, kLongest), '"');
}

std::string range_text(std::span<const TensorValues> tensors) {
  Statistics all;
  for (const TensorValues& values : tensors) {
    for (std::uint64_t index = 0, size = values.size(); index < size; ++index) all.add(values[index]);
  }
  std::string text = all.finite == 0
                         ? "no finite value"
                         : concat(number_text(all.low), " to ", number_text(all.high), ", mean ",
                                  number_text(all.mean()), ", std ", number_text(all.deviation()));
  if (all.low == all.high) text = "all " + number_text(all.low);
  if (all.nans > 0) text += ", " + counted(all.nans, "NaN", "NaNs");
  if (all.infinities > 0) text += ", " + counted(all.infinities, "infinity", "infinities");
  return text;
}

void add_stacked(TwoColumnText& out, const proto::Field& field, const TensorValues& values, bool is_image,
                 std::span<const std::string> classes) {
  out.line("  " + field.name, concat(name(values.dtype), " ", to_string(values.shape),
                                     field.type.sequence ? ", time first" : ""));
  out.line("", range_text({&values, 1}));
  if (values.shape.rank() == 1) {
    return out.list("", values.size(), kListed, [&](std::uint64_t row) {
      const bool named =
          values.integers() && values[row] >= 0 && values[row] < static_cast<double>(classes.size());
      return values.text(row) + (named ? " (" + classes[static_cast<std::size_t>(values[row])] + ")" : "");
    });
  }
  const auto rows = static_cast<std::uint64_t>(values.shape[field.type.sequence ? 1 : 0]);
  const std::uint64_t size = values.size() / rows;
  const std::uint64_t step = field.type.sequence && size > 0 ? size / values.shape[0] : size;
  for (std::uint64_t row = 0; row < std::min(rows, kRowsShown) && !is_image; ++row) {
    out.line("", bracketed(size, [&](std::uint64_t index) {
               return values.text((index / step * rows + row) * step + index % step);
             }));
  }
}

void add_listed(TwoColumnText& out, const proto::Field& field, std::span<const TensorValues> rows,
                bool is_image) {
  const auto [least, most] = std::ranges::minmax(rows, {}, &TensorValues::size);
  const bool ragged = field.type.kind == FieldKind::ragged;
  const auto extent = [&](const TensorValues& row) {
    return ragged ? concat(name(row.dtype), " ", to_string(row.shape)) : proto::format_bytes(row.size());
  };
  out.line("  " + field.name, concat(name(field.type.kind), ", ", extent(least),
                                     extent(least) == extent(most) ? " each" : " to " + extent(most)));
  if (ragged) out.line("", range_text(rows));
  if (is_image) return;
  for (const TensorValues& row : rows.first(std::min<std::size_t>(rows.size(), kRowsShown))) {
    if (ragged) {
      out.line("", bracketed(row.size(), [&](std::uint64_t index) { return row.text(index); }));
    } else {
      out.line("", in_quotes({reinterpret_cast<const char*>(row.data), row.size()}));
    }
  }
}

void add_bytes_lists(TwoColumnText& out, const proto::Field& field, std::span<const TensorValues> parts) {
  using Strings = std::vector<std::string_view>;
  std::vector<Strings> rows;
  for (const TensorValues& part : parts) rows.push_back(proto::split_bytes_list({part.data, part.size()}));
  const auto [least, most] = std::ranges::minmax(rows, {}, [](const Strings& row) { return row.size(); });
  out.line("  " + field.name,
           concat("lists of ", least.size() == most.size() ? "" : concat(least.size(), " to "),
                  counted(most.size(), "string", "strings")));
  for (const Strings& row : std::span(rows).first(std::min<std::size_t>(rows.size(), kRowsShown)))
    out.line("", bracketed(row.size(), [&](std::uint64_t index) { return in_quotes(row[index]); }));
}

void add_sparse(TwoColumnText& out, const proto::Field& field, std::span<const TensorValues> parts) {
  const TensorValues& starts = parts[0];
  const TensorValues& columns = parts[1];
  const TensorValues& data = parts[2];
  const std::uint64_t rows = std::max<std::uint64_t>(starts.size(), 1) - 1;
  const std::uint64_t stored = std::min(columns.size(), data.size());
  out.line("  " + field.name, concat("sparse float32 (", rows, ", ", field.type.shape[0], "), with ",
                                     counted(stored, "value", "values")));
  out.line("", range_text({&data, 1}));
  const auto start_of = [&](std::uint64_t row) {
    return static_cast<std::uint64_t>(std::clamp(starts[row], 0.0, static_cast<double>(stored)));
  };
  for (std::uint64_t row = 0; row < std::min(rows, kRowsShown); ++row) {
    const std::uint64_t start = start_of(row);
    out.line("", bracketed(std::max(start, start_of(row + 1)) - start, [&](std::uint64_t index) {
               return columns.text(start + index) + ": " + data.text(start + index);
             }));
  }
}

}  // namespace

std::string dataset_text(const proto::Spec& spec, const proto::Opened& queue, std::uint64_t steps,
                         int columns) {
  TwoColumnText out(queue.fields, columns);
  out.line("source", spec.source["kind"].text().value_or(""));
  const std::uint32_t ranks = spec.shard.value_or(proto::Shard()).world_size;
  const std::string samples = queue.stream ? concat(queue.stream->endless ? "an endless stream" : "a stream",
                                                    " on ", counted(queue.stream->lanes, "lane", "lanes"))
                                           : with_commas(queue.count);
  const std::string size =
      spec.batch_by ? concat("like \"", spec.batch_by->field, "\"") : concat(spec.batch_size);
  out.line("samples", concat(samples, ", in ",
                             queue.stream && steps == 0 ? "batches" : counted(steps, "batch", "batches"),
                             " of ", size, ranks > 1 ? concat(" on each of ", ranks, " ranks") : ""));
  if (!queue.classes.empty()) {
    // The ids that a COCO file leaves unused have no name.
    std::vector<std::string> classes = queue.classes;
    std::erase(classes, "");
    out.list("classes", classes.size(), 20, [&](std::uint64_t index) {
      return (index == 0 ? with_commas(classes.size()) + ": " : "") + classes[index];
    });
  }
  out.line("fields", "");
  for (const proto::Field& field : queue.fields) {
    out.line("  " + field.name, to_string(field.type));
    const auto chain = std::ranges::find(spec.ops, field.name, &proto::FieldOps::field);
    if (chain == spec.ops.end() || chain->ops.empty()) continue;
    out.list("", chain->ops.size(), kListed, [&](std::uint64_t index) {
      return (index == 0 ? "by " : "") + chain->ops[index]["op"].text().value_or("");
    });
  }
  return out.text();
}

std::string batch_text(const client::BatchData& batch, const std::vector<bool>& is_image, int columns) {
  const std::vector<proto::Field>& fields = batch.queue->fields;
  const std::vector<std::int64_t>& ids = batch.request.ids;
  TwoColumnText out(fields, columns);
  const auto invalid = static_cast<std::uint64_t>(std::ranges::count(batch.valid, 0));
  out.line("first batch", counted(ids.size(), "row", "rows") +
                              (invalid > 0 ? concat(", ", invalid, " of them padding or replacements") : ""));
  out.list("  ids", ids.size(), kListed, [&](std::uint64_t row) { return std::to_string(ids[row]); });
  for (std::size_t index = 0; index < fields.size(); ++index) {
    const proto::Field& field = fields[index];
    const std::vector<TensorValues> parts = parts_of(batch, index);
    if (field.type.kind == FieldKind::sparse) {
      add_sparse(out, field, parts);
    } else if (field.type.kind == FieldKind::bytes_list) {
      add_bytes_lists(out, field, parts);
    } else if (is_list(field.type.kind)) {
      add_listed(out, field, parts, is_image[index]);
    } else {
      add_stacked(out, field, parts.at(0), is_image[index],
                  field.name == "label" ? std::span(batch.queue->classes) : std::span<const std::string>());
    }
  }
  return out.text();
}

}  // namespace stoker::cli
