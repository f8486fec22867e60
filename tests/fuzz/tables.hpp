#pragma once

// These helpers serve the targets for arrays, tables and tokens.

#include <algorithm>

#include "daemon/sources/source.hpp"
#include "proto/errors.hpp"
#include "tests/fuzz/save.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/support.hpp"

namespace stoker::fuzz {

inline void check_sample(const common::TensorView& value, const proto::FieldType& type) {
  const std::vector<std::byte> bytes(value.bytes().begin(), value.bytes().end());
  STOKER_CHECK(bytes.empty() || reinterpret_cast<std::uintptr_t>(value.data) % size_of(value.dtype) == 0);
  if (type.kind != proto::FieldKind::sparse) {
    STOKER_CHECK(value.dtype == type.dtype && value.shape.rank() == type.shape.rank());
    return STOKER_CHECK(!type.shape.known() || value.shape == type.shape);
  }
  STOKER_CHECK(value.dtype == proto::DType::int32 && value.shape.rank() == 2 && value.shape[0] == 2);
  std::int32_t last = -1;
  for (const std::int32_t column :
       std::span(reinterpret_cast<const std::int32_t*>(value.data), value.shape[1])) {
    STOKER_CHECK(column > last && column < type.shape[0]);
    last = column;
  }
}

/// Returns whether the source opens. If it does, its first samples and its last must each be bad or match
/// their fields' types.
inline bool read_source(const std::string& json) {
  // No directory can be made there, so indexes are built in memory and no input affects the next.
  const test::ScopedVariable cache("STOKER_CACHE_DIR", "/dev/null/cache");
  const proto::Document options = proto::Document::parse(json);
  SilentReporter reporter;
  std::unique_ptr<daemon::Source> source;
  try {
    source = daemon::open_source(options, reporter);
  } catch (const proto::BadSpec&) {
    return false;
  }
  const daemon::SourceInfo& info = source->info();
  STOKER_CHECK(info.count > 0 && !info.fields.empty());
  std::vector<common::TensorView> values(info.fields.size());
  for (std::uint64_t turn = 0; turn < std::min<std::uint64_t>(info.count, 32); ++turn) {
    const std::uint64_t id = turn == 31 ? info.count - 1 : turn;
    source->expect(id);
    STOKER_CHECK(!source->name(id).empty());
    try {
      source->read(id, values);
    } catch (const common::BadSample&) {
      continue;
    }
    for (std::size_t field = 0; field < values.size(); ++field)
      check_sample(values[field], info.fields[field].type);
  }
  return true;
}

/// Returns an .npy file. `entries` is the contents of the dictionary in its header.
inline std::string npy_bytes(const std::string& entries, const std::string& values) {
  return std::string("\x93NUMPY\1\0", 8) + static_cast<char>(entries.size() + 3) + '\0' + '{' + entries +
         "}\n" + values;
}

inline std::string npy_bytes(const std::string& type, const std::string& shape, const std::string& values) {
  return npy_bytes("'descr': '" + type + "', 'fortran_order': False, 'shape': (" + shape + ")", values);
}

}  // namespace stoker::fuzz
