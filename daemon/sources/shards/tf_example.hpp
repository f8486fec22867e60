#pragma once

// Parsing of tf.train.Example and tf.train.SequenceExample. The context of the latter has the same layout as
// an Example's features.

#include <cstdint>
#include <string_view>
#include <vector>

namespace stoker::daemon {

/// The values match the field numbers of tf.train.Feature.
enum class FeatureKind : std::uint8_t { none, bytes, floats, integers };

/// A feature or a feature list of one record, whose values have yet to be decoded.
struct EncodedFeature {
  std::string_view name;
  std::string_view encoded;
  bool is_list = false;  ///< Whether it is a feature list, which has a feature for each step of a sequence.
};

/// Replaces `features` with those of the record, in the record's order. If two have the same name, the caller
/// should use the last. Throws BadSample.
void list_features(std::string_view record, std::vector<EncodedFeature>& features);

/// The values of a feature, or of all the steps of a feature list. Its memory is reused from one decode() to
/// the next.
class FeatureValues {
 public:
  struct Step {
    FeatureKind kind;
    std::size_t count;
  };

  /// A plain feature gives one step. Throws BadSample.
  void decode(const EncodedFeature& feature);
  [[nodiscard]] std::size_t count() const { return strings.size() + floats.size() + integers.size(); }

  std::vector<Step> steps;
  std::vector<std::string_view> strings;  ///< The strings point into the record.
  std::vector<float> floats;
  std::vector<std::int64_t> integers;

 private:
  void add_step(std::string_view feature);
  void add_values(FeatureKind kind, std::string_view list);
};

}  // namespace stoker::daemon
