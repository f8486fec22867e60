#pragma once

#include <string_view>
#include <vector>

#include "daemon/pipeline/slot_writer.hpp"
#include "daemon/pipeline/stacked_field.hpp"
#include "daemon/worker/python/arrays.hpp"

namespace stoker::daemon {

/// Writes a Python queue's batch into its slot. Each array is one part of plain bytes, and the last part is a
/// pickle that gives the arrays' types and how they nest.
///
/// Several workers can fill a batch whose arrays are all stacked. The worker that lays it out makes room for
/// all rows, and adds a part with a fingerprint of each array's field, dtype and shape. The others write
/// their rows only into arrays whose fingerprints they match.
class PythonBatchWriter {
 public:
  struct Stacked {
    std::uint32_t part = 0;
    StackedField field;
  };

  void begin(const common::Claim& claim, common::Extents& extents);
  /// Returns the index and the bytes of a new part. The claim must be the one that lays the batch out.
  nb::tuple add(std::int64_t bytes);
  /// Returns the bytes of a part, which are valid until the next one is added.
  [[nodiscard]] nb::object part(std::size_t index) const;
  /// Returns room for a stacked array, of which the caller has `count` rows. `label` tells it from any array
  /// of another field, dtype or shape. Throws BadSample if the batch's layout has another array next.
  Stacked add_stacked(std::string_view label, std::size_t count, std::uint64_t row_bytes,
                      std::uint64_t steps);
  /// Has `produce` write one row, which is counted from the claim's first.
  template <class Produce>
  void write_row(const Stacked& stacked, std::uint32_t row, const Produce& produce) {
    stacked.field.write(slot_.at(0), claim_.begin + row, scratch_, produce);
  }
  /// Stacks NumPy arrays of one shape, as _worker.pyi describes.
  nb::tuple stack(nb::handle arrays, nb::handle dtype, const nb::tuple& shape, bool time_major,
                  const std::string& label);
  /// Ends the arrays of a partial claim. Returns whether they were all that the batch's layout has.
  bool end_arrays();
  void finish();

 private:
  common::Claim claim_;
  SlotWriter slot_;
  std::vector<std::uint64_t> fingerprints_;  ///< Those of the arrays that this claim has stacked so far.
  std::span<const std::uint64_t> expected_;  ///< Those of the layout, if another worker made it.
  Scratch scratch_;
};

}  // namespace stoker::daemon
