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
  SideInput* side_input = nullptr;             ///< It is set if another column's op takes the result.

  /// Prepares the chain for a sample, whose draws come from `sample_key`. Throws BadSample.
  void prepare(std::span<const common::TensorView> sample, std::uint64_t sample_key) {
    result = &chain.prepare(sample[input], common::Draws(sample_key ^ key));
    if (side_input != nullptr) fill_side_input();
  }
  /// Computes the result at once, and gives it to the op that takes it. The batch writer later computes it
  /// again in the slot, which costs little for the few numbers of a side input.
  void fill_side_input();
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

  /// Marks the source's fields that ops take as side inputs, and that have no ops of their own.
  void mark_side_inputs(std::vector<bool>& fields) const;

  /// Must be called before the first column of each sample is prepared.
  void begin_sample(std::span<const common::TensorView> sample) {
    wiring_.begin_sample();
    for (const auto& [field, side_input] : plain_side_inputs_) side_input->assign(sample[field]);
  }

  /// Prepares and decodes each column of a sample, whose draws come from `key`. Throws BadSample.
  void prepare(std::span<const common::TensorView> sample, std::uint64_t key) {
    begin_sample(sample);
    for (Column& column : columns_) {
      column.prepare(sample, key);
      column.chain.decode();
    }
  }

 private:
  void add_fields(Column& column, const std::string& name, bool time_major);
  void connect_side_inputs(const SourceInfo& info);

  Wiring wiring_;
  std::vector<Column> columns_;  ///< They are in the order in which their ops run.
  std::vector<proto::Field> fields_;
  /// The side inputs that come straight from the source, each after the index of its field there.
  std::vector<std::pair<std::size_t, SideInput*>> plain_side_inputs_;
};

/// Returns the name of each field.
std::vector<std::string> names_of(std::span<const proto::Field> fields);

/// Compiles the ops of the field `context.field`. Throws BadSpec, with the field's name.
Chain compile_chain(std::span<const proto::Document> ops, const proto::FieldType& input,
                    const ChainContext& context);

}  // namespace stoker::daemon
