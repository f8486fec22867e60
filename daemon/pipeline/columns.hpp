#pragma once

#include <span>
#include <vector>

#include "daemon/pipeline/chain.hpp"
#include "daemon/pipeline/wiring.hpp"
#include "daemon/sources/source.hpp"
#include "proto/spec.hpp"

namespace stoker::daemon {

/// The chain that turns one of the source's fields into one field of the batch, and into the chain's extras.
struct Column {
  Chain chain;
  std::size_t input = 0;    ///< The index of the source's field.
  std::uint32_t field = 0;  ///< The index of the batch's field. The extras come right after it.
  std::uint64_t key = 0;    ///< Sets the column's draws apart from those of the other columns.
  const common::TensorView* result = nullptr;  ///< The type of the current sample's result.
};

/// The ops of a native queue, compiled for the types of its source's fields.
class Columns {
 public:
  /// Throws BadSpec.
  Columns(const proto::Spec& spec, const BatchSignature& batch, const Source& source, Reporter& reporter);

  /// Returns the fields as the consumer gets them.
  [[nodiscard]] const std::vector<proto::Field>& fields() const { return fields_; }
  [[nodiscard]] const Wiring& wiring() const { return wiring_; }
  std::span<Column> all() { return columns_; }

  /// Prepares and decodes each column of a sample, whose draws come from `key`. Throws BadSample.
  void prepare(std::span<const common::TensorView> sample, std::uint64_t key) {
    wiring_.begin_sample();
    for (Column& column : columns_) {
      column.result = &column.chain.prepare(sample[column.input], common::Draws(key ^ column.key));
      column.chain.decode();
    }
  }

 private:
  void add_fields(Column& column, const std::string& name, bool time_major);

  Wiring wiring_;
  std::vector<Column> columns_;  ///< They are in the order in which their ops run.
  std::vector<proto::Field> fields_;
};

/// Returns the name of each field.
std::vector<std::string> names_of(std::span<const proto::Field> fields);

/// Compiles the ops of the field `context.field`. Throws BadSpec, with the field's name.
Chain compile_chain(std::span<const proto::Document> ops, const proto::FieldType& input,
                    const ChainContext& context);

}  // namespace stoker::daemon
