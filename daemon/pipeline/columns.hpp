#pragma once

#include <memory>
#include <span>
#include <vector>

#include "daemon/pipeline/chain.hpp"
#include "daemon/sources/source.hpp"
#include "proto/spec.hpp"

namespace stoker::daemon {

/// One of the source's fields on its way through a chain, to one field of the batch and the chain's extras.
struct Column {
  Chain chain;
  std::size_t input = 0;                       ///< Among the source's fields.
  std::uint32_t field = 0;                     ///< Among the batch's. Its extras follow it.
  std::uint64_t key = 0;                       ///< Sets its draws apart from the other fields'.
  const common::TensorView* result = nullptr;  ///< Of the sample in hand.
};

/// A spec's ops, compiled for its source.
class Columns {
 public:
  /// Throws BadSpec.
  Columns(const proto::Spec& spec, const SourceInfo& source, Reporter& reporter);

  /// As the consumer gets them.
  [[nodiscard]] const std::vector<proto::Field>& fields() const { return fields_; }
  std::span<Column> all() { return columns_; }

  /// Prepares and decodes each column of a sample, whose draws come from `key`. Throws BadSample.
  void prepare(std::span<const common::TensorView> sample, std::uint64_t key) {
    for (auto& [name, trail] : *trails_) trail.steps.clear();
    for (Column& column : columns_) {
      column.result = &column.chain.prepare(sample[column.input], common::Draws(key ^ column.key));
      column.chain.decode();
    }
  }

 private:
  void add_fields(Column& column, const std::string& name, bool time_major);

  std::shared_ptr<GeometryLogs> trails_ = std::make_shared<GeometryLogs>();
  std::vector<Column> columns_;  ///< One that follows another comes after it.
  std::vector<proto::Field> fields_;
};

}  // namespace stoker::daemon
