#include <algorithm>
#include <future>

#include "daemon/sources/definition.hpp"
#include "daemon/sources/packing/best_fit.hpp"
#include "daemon/sources/packing/document_pool.hpp"
#include "daemon/sources/packing/packed_row.hpp"
#include "daemon/sources/rows.hpp"
#include "daemon/sources/subsets/subset.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

// The stream for a seed never changes, so neither may the way in which this file fills rows.

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;

enum class Overflow : std::uint8_t { split, best_fit };

/// Each row starts with the oldest document that is not used up, and depends only on the pool. So a lane's
/// cursor is the pool's, and then the number of rows that its rank has made.
///
/// A bad document keeps the id that it has in the inner stream. A row's id has the row's number as its
/// offset. Its file number is that of the rank's first lane, counted on from the inner stream's files.
class PackedStream final : public StreamSource {
 public:
  PackedStream(std::unique_ptr<StreamSource> documents, DocumentReader reader, PackedRow row,
               Overflow overflow, std::uint64_t fingerprint)
      : documents_(std::move(documents)),
        pool_(*documents_, std::move(reader)),
        row_(std::move(row)),
        overflow_(overflow) {
    proto::StreamShape shape = documents_->info().stream.value();
    shape.cursor_words = pool_.cursor_words() + 1;
    info_ = {.fields = row_.fields(),
             .classes = {},
             .fingerprint = fingerprint,
             .origin = documents_->info().origin,
             .stream = shape};
    if (PackedStream::files() > kMostStreamFiles)
      throw BadSpec(concat("pack: ", info_.origin, " has too many files"));
    // A row of padding shows the fields' forms, and does no harm if it replaces another.
    append_record({StreamSample::Kind::good, stream_id(documents_->files(), 0), {}, row_.finish()},
                  examples_.emplace_back().record);
  }

  void start(const LaneOrdering& ordering, const std::vector<LaneCursor>& cursors) override {
    first_lane_ = ordering.first_lane;
    rows_ = largest_row_count(cursors, pool_.cursor_words(), pool_.cursor_words());
    row_.clear();
    round_ = 0;
    last_round_with_tokens_.reset();
    pool_.start(ordering, cursors);
  }

  /// It may return a bad document while a row is half filled. The next call goes on with that row.
  StreamSample next(const IsInBatch& /*is_in_batch*/) override {
    while (row_.room() > 0) {
      DocumentPool::Entry* oldest = pool_.oldest();
      if (oldest == nullptr && row_.empty()) return {StreamSample::Kind::end};
      if (oldest == nullptr) break;
      if (!is_usable(*oldest)) return skip(*oldest);
      if (overflow_ == Overflow::split || row_.empty()) {
        use(*oldest);
      } else if (fill_by_best_fit()) {
        break;
      }
    }
    round_ = std::max(round_, last_round_with_tokens_.value());
    return {StreamSample::Kind::good,
            stream_id(documents_->files() + first_lane_, rows_++ & kLargestOffset),
            {},
            row_.finish()};
  }

  [[nodiscard]] std::vector<LaneCursor> cursors() const override {
    std::vector<LaneCursor> all = pool_.cursors();
    for (LaneCursor& words : all) words.push_back(rows_);
    return all;
  }

  /// It is the round of the last row, since one row may take many rounds of a small dataset.
  [[nodiscard]] std::uint64_t round() const override { return round_; }
  [[nodiscard]] std::uint32_t sources() const override { return 0; }
  [[nodiscard]] std::uint64_t files() const override {
    return documents_->files() + info_.stream.value().lanes;
  }

  [[nodiscard]] bool knows(std::int64_t id) const override {
    return file_of(id) < documents_->files() ? documents_->knows(id) : file_of(id) < files();
  }

  [[nodiscard]] std::string locate(std::int64_t id) const override {
    return file_of(id) < documents_->files() ? documents_->locate(id)
                                             : concat("packed row ", offset_of(id), " of ", info_.origin);
  }

 private:
  [[nodiscard]] bool is_usable(const DocumentPool::Entry& entry) const {
    if (!entry.document.fault.empty()) return false;
    const std::uint64_t size = row_.size_of(entry.document);
    return size > 0 && (overflow_ == Overflow::split || size <= row_.length());
  }

  void use(DocumentPool::Entry& entry) {
    entry.used_tokens += row_.add(entry.document, entry.used_tokens);
    entry.is_used = entry.used_tokens == row_.size_of(entry.document);
    last_round_with_tokens_ = std::max(last_round_with_tokens_.value_or(0), entry.document.round);
  }

  /// Uses up a document that is bad, too long or empty, and returns what next() gives for it.
  StreamSample skip(DocumentPool::Entry& entry) {
    entry.is_used = true;
    TokenDocument& document = entry.document;
    if (document.fault.empty() && row_.size_of(document) > 0) {
      document.fault =
          concat("it has ", row_.size_of(document),
                 " tokens, and overflow=\"best_fit\" cannot fit that into a row of ", row_.length(),
                 ": raise length, split it with overflow=\"split\", or leave it out with on_error=\"skip\"");
    }
    // An endless stream whose documents give no tokens would otherwise be searched for ever.
    constexpr std::uint64_t kMostEmptyRounds = 128;
    if (!last_round_with_tokens_) last_round_with_tokens_ = document.round;
    if (document.round > *last_round_with_tokens_ + kMostEmptyRounds) {
      throw BadSpec(concat("pack has found no token in many rounds of ", info_.origin,
                           ". The last document is ", documents_->describe(document.id, document.key), ": ",
                           document.fault.empty() ? "it is empty" : document.fault));
    }
    if (document.fault.empty()) return {};
    return {StreamSample::Kind::bad, document.id, document.key, {}, document.fault};
  }

  /// Adds those documents of the lookahead that fill the row best. Returns false if all of them fit, so that
  /// there may be room for later ones too.
  bool fill_by_best_fit() {
    candidates_.clear();
    sizes_.clear();
    std::uint64_t total = 0;
    for (std::size_t position = 0; position < DocumentPool::kLookahead; ++position) {
      DocumentPool::Entry* entry = pool_.at(position);
      if (entry == nullptr) break;
      if (entry->is_used || !is_usable(*entry)) continue;
      candidates_.push_back(entry);
      total += sizes_.emplace_back(row_.size_of(entry->document));
    }
    const std::uint64_t room = row_.room();
    for (const std::size_t chosen : choose_best_fit(sizes_, std::min(room, total))) use(*candidates_[chosen]);
    return total > room;
  }

  std::unique_ptr<StreamSource> documents_;
  DocumentPool pool_;
  PackedRow row_;
  Overflow overflow_;

  std::uint64_t first_lane_ = 0;
  std::uint64_t rows_ = 0;
  std::uint64_t round_ = 0;
  /// The latest round that has given a token. Until one has, it is the round of the first document.
  std::optional<std::uint64_t> last_round_with_tokens_;
  std::vector<DocumentPool::Entry*> candidates_;
  std::vector<std::uint64_t> sizes_;
};

/// Returns the positions of the fields that make a document. Throws BadSpec unless they suit the tokenizer.
std::vector<std::size_t> find_document_fields(const proto::Arguments& arguments, const SourceInfo& info) {
  const bool tokenizes = arguments.has("tokenizer");
  const auto has = [&](std::string_view name) {
    return std::ranges::count(info.fields, name, &proto::Field::name) > 0;
  };
  const std::vector<proto::Document> names =
      arguments["field"].list().value_or(std::vector{arguments["field"]});
  if (names.empty() ||
      !std::ranges::all_of(names, [](const proto::Document& name) { return name.text().has_value(); }))
    arguments.refuse("field", "a field's name, or a list of names");
  std::vector<std::size_t> positions;
  for (const proto::Document& given : names) {
    std::string name = given.text().value();
    if (name == "text" && !tokenizes && !has(name) && has("tokens")) name = "tokens";
    const proto::FieldType& type = info.fields[positions.emplace_back(find_field(info, name, "pack"))].type;
    const bool is_text = type.kind == proto::FieldKind::text || type.kind == proto::FieldKind::bytes;
    const bool is_ids = (type.kind == proto::FieldKind::tensor || type.kind == proto::FieldKind::ragged) &&
                        type.shape.rank() == 1 && type.dtype && is_integer(*type.dtype);
    if (tokenizes ? is_text : is_ids) continue;
    throw BadSpec(concat("pack: \"", name, "\" is ", to_string(type), ", so ",
                         is_text  ? "it needs a tokenizer"
                         : is_ids ? "it takes no tokenizer"
                                  : "it is neither text nor a sequence of token ids"));
  }
  return positions;
}

std::unique_ptr<StreamSource> open_pack(const proto::Arguments& arguments, const StreamSettings& settings,
                                        Reporter& reporter) {
  // Loading the tokenizer starts a Python process, and so may opening the source. So the two overlap.
  std::future<std::shared_ptr<Tokenizer>> loading = std::async(
      std::launch::async, [&] { return arguments.has("tokenizer") ? Tokenizer::of(arguments) : nullptr; });
  std::unique_ptr<StreamSource> documents =
      open_as_stream(inner_source_options(arguments), settings, reporter);
  if (documents->sources() == 0) throw BadSpec("pack: its source is packed already");
  const std::vector<std::size_t> fields = find_document_fields(arguments, documents->info());
  reporter.progress("loading the tokenizer");
  const std::shared_ptr<Tokenizer> tokenizer = loading.get();
  std::optional<std::uint32_t> eos;
  if (arguments.has("eos")) eos = static_cast<std::uint32_t>(arguments.integer("eos"));
  const std::size_t overflow = arguments.choice("overflow");

  // The fingerprint leaves the length out, so that a resumed run may change it.
  std::uint64_t fingerprint = common::derive(documents->info().fingerprint, "pack");
  for (const std::uint64_t value :
       {tokenizer ? tokenizer->fingerprint() : 0, eos ? *eos + std::uint64_t{1} : 0, overflow})
    fingerprint = common::derive(fingerprint, value);
  for (const std::size_t field : fields)
    fingerprint = common::derive(fingerprint, documents->info().fields[field].name + '\0');

  DocumentReader reader(*documents, fields, tokenizer, reporter.timeout());
  return std::make_unique<PackedStream>(std::move(documents), std::move(reader),
                                        PackedRow(arguments.integer("length"), eos, fields.size()),
                                        static_cast<Overflow>(overflow), fingerprint);
}

}  // namespace

SourceDefinition define_pack() {
  return {.schema = {"pack",
                     "Streams rows of one length, which are filled with the tokens of a source's documents.",
                     {Parameter::structure("source"), Parameter::integer("length", 1, std::int64_t{1} << 24U),
                      Parameter::structure("field").by_default("text"),
                      Parameter::structure("tokenizer").optional(),
                      Parameter::integer("eos", 0, UINT32_MAX).optional(),
                      Parameter::choice("overflow", {"split", "best_fit"}).by_default("split")}},
          .open = [](const proto::Arguments& arguments, Reporter& reporter) -> std::unique_ptr<Source> {
            return open_pack(arguments, {}, reporter);
          },
          .open_stream = open_pack};
}

}  // namespace stoker::daemon
