#include "client/src/queue/batch_data.hpp"

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "proto/errors.hpp"

namespace stoker::client {
namespace {

using proto::Part;

void require(bool condition) {
  if (!condition) throw proto::BadMessage("a batch's description does not fit its slot");
}

std::vector<Part> fixed_parts(const std::vector<proto::Field>& fields, const proto::Ticket& ticket) {
  std::vector<Part> parts(fields.size());
  for (std::uint32_t field = 0; field < fields.size(); ++field) {
    const proto::FieldType& type = fields[field].type;
    parts[field] = {proto::field_offset(fields, field, ticket), field, type.dtype.value(),
                    type.batched(type.shape, ticket.rows)};
  }
  return parts;
}

std::vector<Part> listed_parts(const std::vector<proto::Field>& fields, const proto::Ticket& ticket,
                               std::span<const std::byte> slot, proto::Manifest manifest) {
  require(manifest.count > 0 && manifest.offset <= slot.size() &&
          manifest.count <= (slot.size() - manifest.offset) / sizeof(Part));
  std::vector<Part> parts(manifest.count);
  std::memcpy(static_cast<void*>(parts.data()), slot.data() + manifest.offset, parts.size() * sizeof(Part));
  std::vector<std::uint32_t> counts(fields.size());
  for (const Part& part : parts) {
    require(part.field < fields.size() && static_cast<std::size_t>(part.dtype) < proto::kDTypeNames.size() &&
            part.shape.rank() <= proto::Shape::kMaxRank && part.shape.known());
    ++counts[part.field];
  }
  for (std::size_t field = 0; field < fields.size(); ++field) {
    const proto::FieldKind kind = fields[field].type.kind;
    const std::uint32_t expected = is_list(kind) ? ticket.rows : kind == proto::FieldKind::sparse ? 3 : 1;
    require(kind == proto::FieldKind::object || counts[field] == expected);
  }
  return parts;
}

/// Puts the replacements that the workers chose in place of the bad samples' ids.
void read_replacements(BatchData& batch, const common::Mapping& extent) {
  const proto::Ticket& ticket = batch.request.ticket;
  require(proto::data_offset(ticket) <= extent.extent.bytes);
  const auto* replacements =
      reinterpret_cast<const std::int64_t*>(extent.data.get() + proto::replacements_offset(ticket));
  for (std::uint32_t row = 0; row < ticket.rows; ++row) {
    const std::int64_t replacement = replacements[row];
    if (replacement == proto::kNoReplacement) continue;
    require(replacement >= 0);
    if (std::exchange(batch.valid[row], 0) != 0) batch.skipped.push_back(batch.request.ids[row]);
    batch.request.ids[row] = replacement;
  }
}

}  // namespace

std::shared_ptr<BatchData> read_slot(std::shared_ptr<const proto::Opened> queue, BatchRequest request,
                                     const common::Mapping& extent, proto::Manifest manifest,
                                     bool replacements) {
  auto batch = std::make_shared<BatchData>();
  const proto::Ticket& ticket = request.ticket;
  if (ticket.rows > 0) {
    batch->parts = proto::all_fixed(queue->fields)
                       ? fixed_parts(queue->fields, ticket)
                       : listed_parts(queue->fields, ticket, extent.bytes(), manifest);
  }
  for (const Part& part : batch->parts) {
    require(part.offset % proto::kAlignment == 0 && part.offset <= extent.extent.bytes &&
            part.shape.bytes(part.dtype) <= extent.extent.bytes - part.offset);
    batch->bytes = std::max(batch->bytes, part.offset + part.shape.bytes(part.dtype));
  }
  batch->valid.resize(ticket.rows);
  std::fill_n(batch->valid.begin(), ticket.real_rows, 1);
  batch->memory = extent.data;
  batch->extent_bytes = extent.extent.bytes;
  batch->request = std::move(request);
  batch->queue = std::move(queue);
  if (replacements) read_replacements(*batch, extent);
  return batch;
}

std::shared_ptr<BatchData> read_streamed_slot(std::shared_ptr<const proto::Opened> queue,
                                              BatchRequest request, const common::Mapping& extent,
                                              const common::Mapping& staging, const proto::Slot& slot,
                                              bool replacements) {
  const proto::Staged staged = slot.staged;
  const std::uint64_t words = std::uint64_t{staged.cursor_words} + staged.dropped;
  require(staged.real_rows <= staged.rows && staged.rows <= request.ticket.rows &&
          proto::data_offset(request.ticket) <= extent.extent.bytes &&
          staged.sample_bytes % sizeof(words) == 0 && staged.sample_bytes <= staging.extent.bytes &&
          words * sizeof(words) <= staging.extent.bytes - staged.sample_bytes);
  request.ticket = staged.applied_to(request.ticket);
  const auto* ids = reinterpret_cast<const std::int64_t*>(extent.data.get());
  request.ids.assign(ids, ids + staged.rows);
  std::shared_ptr<BatchData> batch =
      read_slot(std::move(queue), std::move(request), extent, slot.manifest, replacements);
  const auto* first = reinterpret_cast<const std::uint64_t*>(staging.data.get() + staged.sample_bytes);
  batch->lane_cursors.assign(first, first + staged.cursor_words);
  batch->skipped.insert(batch->skipped.end(), first + staged.cursor_words, first + words);
  return batch;
}

void copy_out(BatchData& batch) {
  constexpr std::align_val_t kAligned{proto::kAlignment};
  const std::uint64_t bytes = batch.bytes;
  std::shared_ptr<std::byte> copy(static_cast<std::byte*>(::operator new(bytes, kAligned)),
                                  [](std::byte* memory) { ::operator delete(memory, kAligned); });
  std::copy_n(batch.memory.get(), bytes, copy.get());
  batch.memory = std::move(copy);
}

}  // namespace stoker::client
