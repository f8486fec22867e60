#include "daemon/sources/columnar/table_stream.hpp"

#include <nlohmann/json.hpp>

#include "common/errors.hpp"
#include "daemon/sources/columnar/table_fields.hpp"
#include "daemon/sources/streams/shard_stream.hpp"
#include "daemon/sources/streams/window_writer.hpp"
#include "proto/address.hpp"

namespace stoker::daemon {
namespace {

/// Receives a row of a piece, with its number in the file. It returns whether to go on.
using VisitRow = std::function<bool(const TablePiece& piece, std::uint64_t row, std::uint64_t number)>;

void scan_table(TableReader& reader, TableFile& file, const TableFields& fields, std::uint64_t number,
                const VisitRow& visit) {
  const auto make_request = [&] {
    return proto::Document(
        nlohmann::json{{"ask", "scan"}, {"columns", fields.columns(fields.all()).json()}, {"row", number}});
  };
  reader.ask(file, make_request, [&](Conversation::Message& reply) {
    if (reply.header["piece"].is_null()) return false;
    const TablePiece piece(reply.header["piece"], reply.payload);
    for (std::uint64_t row = number - reply.header["row"].integer().value(); row < piece.rows(); ++row) {
      if (!visit(piece, row, number++)) return false;
    }
    return true;
  });
}

/// Passes the rows of one file after another to a WindowWriter.
class RowsForWindows {
 public:
  RowsForWindows(TableAccess& access, TableFields fields, WindowWriter& writer)
      : reader_(access, {writer.hooks().on_bytes, writer.hooks().on_server_wait, writer.hooks().on_idle}),
        fields_(std::move(fields)),
        writer_(writer),
        values_(fields_.fields().size()) {}

  std::optional<std::string> read(const std::string& path, const WindowStart& start) try {
    TableFile file = reader_.open(path);
    std::uint64_t offset = start.offset;
    scan_table(reader_, file, fields_, start.row,
               [&](const TablePiece& piece, std::uint64_t row, std::uint64_t number) {
                 if (writer_.begin_sample(offset, number))
                   keep(piece, row, stream_id(writer_.file(), number));
                 // This is about what the row takes in a window. Where windows start depends on it, so it
                 // must not change.
                 constexpr std::uint64_t kOverhead = 24;
                 offset += kOverhead;
                 for (std::size_t field = 0; field < values_.size(); ++field)
                   offset += kOverhead + piece.bytes_in(field, row);
                 return true;
               });
    return std::nullopt;
  } catch (const DamagedTable& damage) {
    return damage.what();
  }

 private:
  void keep(const TablePiece& piece, std::uint64_t row, std::int64_t id) {
    if (fields_.drops_rows() && !fields_.is_complete(piece, row)) return;
    const auto read = [&](const std::vector<bool>& wanted) {
      fields_.read(piece, row, fields_.all(), wanted, values_);
    };
    try {
      read(fields_.all());
      writer_.keep({StreamSample::Kind::good, id, {}, values_});
    } catch (const common::BadSample& error) {
      read_intact_fields(values_, read);
      writer_.keep({StreamSample::Kind::bad, id, {}, values_, error.what()});
    }
  }

  TableReader reader_;
  TableFields fields_;
  WindowWriter& writer_;
  std::vector<common::TensorView> values_;
};

std::vector<StreamSource::Example> read_example_rows(TableReader& reader, FirstTable& first,
                                                     TableFields& fields) {
  constexpr std::uint64_t kMostRows = 1024;
  std::vector<StreamSource::Example> examples;
  std::vector<common::TensorView> values(fields.fields().size());
  const auto visit = [&](const TablePiece& piece, std::uint64_t row, std::uint64_t number) {
    try {
      fields.read(piece, row, fields.all(), fields.all(), values);
      append_record({StreamSample::Kind::good, stream_id(first.number, number), {}, values},
                    examples.emplace_back().record);
    } catch (const common::BadSample&) {
      // The bad row is reported at its own position in the stream.
    }
    return examples.size() < StreamSource::kMostExamples && number < kMostRows;
  };
  try {
    scan_table(reader, first.file, fields, 0, visit);
  } catch (const DamagedTable&) {
    // The damage is reported when the stream reaches it.
  }
  return examples;
}

}  // namespace

std::unique_ptr<StreamSource> open_table_stream(std::string_view format, std::vector<std::string> paths,
                                                const proto::Arguments& arguments,
                                                const StreamSettings& settings, Reporter& reporter) {
  const auto access = std::make_shared<TableAccess>(format, reporter.timeout());
  const auto report = [&] { reporter.progress("reading the start of " + proto::without_secrets(paths[0])); };
  TableReader reader(*access, {.on_bytes = report, .on_server_wait = report});
  FirstTable first(reader, paths);
  TableFields fields(arguments, first, reporter);
  StreamedFormat streamed{.identity = std::string(format) + fields.columns(fields.all()).dump(),
                          .fields = fields.fields(),
                          .classes = fields.classes(),
                          .examples = read_example_rows(reader, first, fields),
                          .offset_label = ", row "};
  streamed.make_reader = [access, fields](WindowWriter& writer) -> ReadShard {
    return std::bind_front(&RowsForWindows::read, std::make_shared<RowsForWindows>(*access, fields, writer));
  };
  return make_shard_stream({std::move(streamed), std::move(paths), settings, reporter.timeout()});
}

}  // namespace stoker::daemon
