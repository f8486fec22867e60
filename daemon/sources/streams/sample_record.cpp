#include "daemon/sources/streams/sample_record.hpp"

#include <algorithm>

#include "common/errors.hpp"
#include "daemon/cache/bytes.hpp"
#include "daemon/sources/files/payload.hpp"

namespace stoker::daemon {
namespace {

/// The key, the fault and the annotated shape follow this, and then each field's FieldHeader, dimensions and
/// values. Each of those is padded to 8 bytes.
struct RecordHeader {
  std::int64_t id;
  std::uint32_t key_size;
  std::uint32_t fault_size;
  std::uint32_t fields;
  std::uint16_t annotated_rank;
  std::uint16_t is_bad;
};

struct FieldHeader {
  std::uint32_t dtype;
  std::uint32_t rank;
};

/// Marks a field that could not be read. No number and no text has this shape.
proto::Shape unreadable_shape() { return {0, 0}; }

constexpr std::size_t padded_to_word(std::size_t size) { return (size + 7) / 8 * 8; }

template <class Visit>
void for_each_piece(const StreamSample& sample, const Visit& visit) {
  const proto::Shape annotated = sample.annotated_shape.value_or(proto::Shape());
  visit(bytes_of(RecordHeader{sample.id, static_cast<std::uint32_t>(sample.key.size()),
                              static_cast<std::uint32_t>(sample.fault.size()),
                              static_cast<std::uint32_t>(sample.fields.size()),
                              static_cast<std::uint16_t>(annotated.rank()),
                              static_cast<std::uint16_t>(sample.kind == StreamSample::Kind::bad)}));
  visit(sample.key);
  visit(sample.fault);
  visit(bytes_of_all(annotated.dims()));
  for (const common::TensorView& field : sample.fields) {
    visit(bytes_of(FieldHeader{static_cast<std::uint32_t>(field.dtype),
                               static_cast<std::uint32_t>(field.shape.rank())}));
    visit(bytes_of_all(field.shape.dims()));
    visit({reinterpret_cast<const char*>(field.data), field.bytes().size()});
  }
}

}  // namespace

void read_intact_fields(std::span<common::TensorView> fields,
                        const std::function<void(const std::vector<bool>& wanted)>& read) {
  const auto can_read = [&](const std::vector<bool>& wanted) {
    try {
      read(wanted);
      return true;
    } catch (const common::BadSample&) {
      return false;
    }
  };
  std::vector<bool> intact(fields.size());
  for (std::size_t field = 0; field < fields.size(); ++field) {
    intact[field] = true;
    intact[field] = can_read(intact);
  }
  const bool has_values = can_read(intact);
  for (std::size_t field = 0; field < fields.size(); ++field) {
    if (!has_values || !intact[field]) fields[field] = {proto::DType::uint8, unreadable_shape(), nullptr};
  }
}

bool has_intact_field(const StreamSample& sample, std::size_t field) {
  return field < sample.fields.size() && sample.fields[field].shape != unreadable_shape();
}

std::size_t record_size(const StreamSample& sample) {
  std::size_t size = 0;
  for_each_piece(sample, [&](std::string_view piece) { size += padded_to_word(piece.size()); });
  return size;
}

void write_record(const StreamSample& sample, char* out) {
  for_each_piece(sample, [&](std::string_view piece) {
    std::ranges::copy(piece, out);
    out += padded_to_word(piece.size());
  });
}

void append_record(const StreamSample& sample, std::vector<char>& out) {
  for_each_piece(sample, [&](std::string_view piece) {
    out.insert(out.end(), piece.begin(), piece.end());
    out.resize(padded_to_word(out.size()));
  });
}

StreamSample take_record(std::string_view& records, std::vector<common::TensorView>& fields) {
  PayloadReader reader(records);
  const auto take = [&](std::size_t size) { return reader.take(padded_to_word(size)).substr(0, size); };
  const auto header = reader.get<RecordHeader>();
  const std::string_view key = take(header.key_size);
  const std::string_view fault = take(header.fault_size);
  std::optional<proto::Shape> annotated;
  if (header.annotated_rank > 0) annotated.emplace(reader.get_all<std::int64_t>(header.annotated_rank));
  fields.resize(header.fields);
  for (common::TensorView& field : fields) {
    const auto [dtype, rank] = reader.get<FieldHeader>();
    field.dtype = static_cast<proto::DType>(dtype);
    field.shape = proto::Shape(reader.get_all<std::int64_t>(rank));
    field.data = reinterpret_cast<const std::byte*>(take(field.shape.bytes(field.dtype)).data());
  }
  records.remove_prefix(reader.take(0).data() - records.data());
  return {header.is_bad != 0 ? StreamSample::Kind::bad : StreamSample::Kind::good,
          header.id,
          key,
          fields,
          fault,
          annotated};
}

}  // namespace stoker::daemon
