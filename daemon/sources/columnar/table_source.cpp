#include "daemon/sources/columnar/table_source.hpp"

#include <algorithm>
#include <deque>
#include <nlohmann/json.hpp>

#include "common/random.hpp"
#include "common/ring/activity.hpp"
#include "daemon/cache/bytes.hpp"
#include "daemon/cache/hash.hpp"
#include "daemon/cache/mapped_file.hpp"
#include "daemon/sources/columnar/table_index.hpp"
#include "daemon/sources/files/file_list.hpp"
#include "daemon/sources/rows.hpp"
#include "proto/address.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::concat;

/// Returns how many blocks a shuffle mixes. The stream for a seed never changes, so neither may this.
std::uint64_t count_mixed_blocks(const std::vector<TableBlock>& blocks, std::uint64_t buffer) {
  // Each block that is held takes a descriptor in the helper, and a mapping in each worker.
  constexpr std::uint64_t kMostHeld = 2048;
  std::uint64_t bytes = 0;
  for (const TableBlock& block : blocks) bytes += block.size;
  if (bytes <= buffer && blocks.size() <= kMostHeld) return blocks.size();
  // The mixed blocks take half of the buffer. The other half is for the blocks that come next.
  const std::uint64_t mean_size = bytes / blocks.size() + 1;
  return std::clamp<std::uint64_t>(buffer / 2 / mean_size, 2, kMostHeld / 2);
}

// The next three limits trade memory for repeated decoding, and have no effect on the order. Each exceeds the
// number of mixed blocks, because a batch may have rows of both a block that ends and the next.

/// Returns how many blocks a worker remembers to have asked for ahead, so that it asks for each only once.
std::uint64_t most_hinted_blocks(std::uint64_t mixed) { return mixed + 2; }

/// Returns how many blocks a worker keeps mapped.
std::uint64_t most_mapped_blocks(std::uint64_t mixed) { return mixed + mixed / 4 + 2; }

/// Returns how many recent blocks the helper keeps. It also has those that are decoded ahead of need, but no
/// more of them than fit the second half of the buffer.
std::uint64_t most_cached_blocks(std::uint64_t mixed) { return mixed + std::min(mixed, mixed / 4 + 8) + 2; }

/// A block as the helper has decoded it, in memory that all the workers share.
struct DecodedBlock {
  /// Returns the piece that has a row of the block, and the row's number there. Throws BadSample.
  [[nodiscard]] std::pair<const TablePiece&, std::uint64_t> locate(std::uint64_t row) const {
    if (!damage.empty()) throw common::BadSample(damage);
    const std::size_t piece = range_holding(first_rows, row);
    return {pieces[piece], row - first_rows[piece]};
  }

  std::size_t number;
  std::vector<bool> fields;  ///< Which of the source's fields were decoded.
  MappedFile mapping{};
  std::vector<TablePiece> pieces{};
  std::vector<std::uint64_t> first_rows{};
  std::string damage{};  ///< Why the block could not be decoded. It is empty if it was.
  std::uint64_t last_use = 0;
};

class TableSource final : public Source {
 public:
  TableSource(std::string_view format, const std::vector<std::string>& paths,
              const proto::Arguments& arguments, Reporter& reporter)
      : access_(format, reporter.timeout()),
        scan_reporter_(&reporter),
        reader_(access_, {.on_bytes = [this] { report(); }, .on_server_wait = [this] { report(); }}) {
    const std::uint64_t buffer = arguments.bytes("buffer");
    info_.origin = origin_of(paths);
    fields_ = std::make_unique<TableFields>(arguments, FirstTable(reader_, paths), reporter);
    index_ = index_tables(paths, access_, *fields_, reporter);
    TableSource::end_scan();
    if (index_.blocks.empty()) throw proto::BadSpec("there is no row group in " + info_.origin);
    for (const TableBlock& block : index_.blocks) {
      first_ids_.push_back(std::exchange(info_.count, info_.count + block.rows));
      info_.blocks.rows.push_back(block.rows);
    }
    info_.blocks.mixed = count_mixed_blocks(index_.blocks, buffer);
    info_.fields = fields_->fields();
    info_.classes = fields_->classes();
    info_.fingerprint = index_.fingerprint;
    if (info_.blocks.limit_shuffle()) {
      info_.fingerprint = common::derive(common::derive(info_.fingerprint, info_.blocks.mixed),
                                         hash(bytes_of_all<std::uint64_t>(info_.blocks.rows)));
    }
    info_.remote = std::ranges::any_of(paths, proto::is_address);
    info_.reads_ahead = info_.remote || info_.blocks.limit_shuffle();
    decoded_.resize(index_.blocks.size());
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }

  std::string_view name(std::uint64_t id) override {
    if (id >= info_.count) return {};
    const std::size_t number = block_of(id);
    const TableBlock& block = index_.blocks[number];
    return name_.format(index_.files[block.file].shown, "row", block.first_row + id - first_ids_[number]);
  }

  void read_ahead(std::uint64_t id) override {
    const std::size_t number = block_of(id);
    if (decoded_[number] || std::ranges::find(hinted_, number) != hinted_.end()) return;
    hinted_.push_front(number);
    if (hinted_.size() > most_hinted_blocks(info_.blocks.mixed)) hinted_.pop_back();
    try {
      reader_.ask(
          file_of_block(number), [&] { return request_for(number, fields_->all(), true); }, nullptr);
    } catch (const proto::BadSpec&) {
      // The fault is met again, and reported, when a row of the block is read.
    }
  }

  void read(std::uint64_t id, std::span<common::TensorView> fields) override {
    read_fields(id, fields_->all(), fields);
  }

  void read_fields(std::uint64_t id, const std::vector<bool>& wanted,
                   std::span<common::TensorView> fields) override {
    const std::size_t number = block_of(id);
    const DecodedBlock& block =
        scan_reporter_ != nullptr ? scanned_block(number, wanted) : held_block(number);
    const auto [piece, row] = block.locate(id - first_ids_[number]);
    fields_->read(piece, row, block.fields, wanted, fields);
  }

  void begin_scan(Reporter& reporter) override { scan_reporter_ = &reporter; }

  void end_scan() override {
    scan_reporter_ = nullptr;
    scanned_.reset();
    reader_.disconnect();
  }

  [[nodiscard]] bool drops_rows() const { return fields_->drops_rows(); }

  /// It may be called only during a scan.
  bool is_complete(std::uint64_t id) {
    const std::size_t number = block_of(id);
    if (!index_.blocks[number].may_have_nulls) return true;
    const DecodedBlock& block = scanned_block(number, fields_->all());
    if (!block.damage.empty()) return true;
    const auto [piece, row] = block.locate(id - first_ids_[number]);
    return fields_->is_complete(piece, row);
  }

 private:
  void report() const {
    scan_reporter_ != nullptr ? scan_reporter_->progress("reading " + info_.origin)
                              : common::Activity::heartbeat();
  }

  [[nodiscard]] std::size_t block_of(std::uint64_t id) const { return range_holding(first_ids_, id); }
  TableFile& file_of_block(std::size_t number) { return index_.files[index_.blocks[number].file]; }

  /// A scan reads each block once, and only the columns that it needs.
  const DecodedBlock& scanned_block(std::size_t number, const std::vector<bool>& wanted) {
    const auto lacks_some = [&] {
      return !std::ranges::equal(wanted, scanned_->fields,
                                 [](bool needed, bool there) { return there || !needed; });
    };
    if (!scanned_ || scanned_->number != number || lacks_some()) scanned_ = decode(number, wanted);
    return *scanned_;
  }

  const DecodedBlock& held_block(std::size_t number) {
    if (!decoded_[number]) {
      if (held_.size() >= most_mapped_blocks(info_.blocks.mixed)) {
        const auto oldest = std::ranges::min_element(
            held_, {}, [this](std::size_t each) { return decoded_[each]->last_use; });
        decoded_[*oldest].reset();
        held_.erase(oldest);
      }
      decoded_[number] = decode(number, fields_->all());
      held_.push_back(number);
    }
    decoded_[number]->last_use = ++uses_;
    return *decoded_[number];
  }

  /// The member "block" is a Block of stoker_helpers/table_files.py. Reading ignores its may_have_nulls.
  [[nodiscard]] proto::Document request_for(std::size_t number, const std::vector<bool>& wanted,
                                            bool ahead) const {
    const TableBlock& block = index_.blocks[number];
    return proto::Document(
        nlohmann::json{{"ask", "read"},
                       {"columns", fields_->columns(wanted).json()},
                       {"block", {block.rows, block.size, block.first, block.groups, true}},
                       {"keep", scan_reporter_ != nullptr ? 0 : most_cached_blocks(info_.blocks.mixed)},

                       {"ahead", ahead}});
  }

  std::unique_ptr<DecodedBlock> decode(std::size_t number, const std::vector<bool>& wanted) {
    auto block = std::make_unique<DecodedBlock>(DecodedBlock{number, wanted});
    const auto map = [&](Conversation::Message& reply) {
      std::optional<MappedFile> mapping = MappedFile::of(reply.descriptor.get());
      if (!mapping) common::throw_errno("cannot map the rows of " + file_of_block(number).shown);
      block->mapping = *std::move(mapping);
      const std::vector<proto::Document> layouts = reply.header["pieces"].list().value();
      for (std::uint64_t rows = 0; const proto::Document& layout : layouts) {
        block->first_rows.push_back(rows);
        rows += block->pieces.emplace_back(layout, block->mapping.bytes()).rows();
      }
      return false;
    };
    try {
      reader_.ask(
          file_of_block(number), [&] { return request_for(number, wanted, false); }, map);
    } catch (const DamagedTable& error) {
      const TableBlock& lost = index_.blocks[number];
      block->damage = concat("it is among the rows ", lost.first_row, " to ", lost.first_row + lost.rows - 1,
                             ", where ", error.what());
    }
    return block;
  }

  TableAccess access_;
  Reporter* scan_reporter_;  ///< It is set while the template opens or scans the source.
  SourceInfo info_;
  TableReader reader_;
  std::unique_ptr<TableFields> fields_;
  TableIndex index_;
  std::vector<std::uint64_t> first_ids_;
  RowName name_;

  std::vector<std::unique_ptr<DecodedBlock>> decoded_;  ///< It has an entry for each block.
  std::vector<std::size_t> held_;                       ///< The blocks whose entries are set.
  std::uint64_t uses_ = 0;
  std::deque<std::size_t> hinted_;  ///< The blocks that were last asked for ahead, the latest first.
  std::unique_ptr<DecodedBlock> scanned_;
};

}  // namespace

std::unique_ptr<Source> open_indexed_tables(std::string_view format, const std::vector<std::string>& paths,
                                            const proto::Arguments& arguments, Reporter& reporter) {
  auto source = std::make_unique<TableSource>(format, paths, arguments, reporter);
  if (!source->drops_rows()) return source;
  const auto is_complete = std::bind_front(&TableSource::is_complete, source.get());
  return drop_incomplete(std::move(source), is_complete, reporter);
}

}  // namespace stoker::daemon
