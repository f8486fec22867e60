#include "client/src/order/provenance.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "client/src/order/saved_state.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::client {
namespace {

using proto::concat;
using proto::Document;

std::string ascii_json(const nlohmann::json& value) { return value.dump(-1, ' ', true); }

std::string joined(const std::vector<std::string>& texts, std::string_view separator) {
  std::string result;
  for (const std::string& text : texts) result.append(result.empty() ? "" : separator).append(text);
  return result;
}

std::string json_object(const std::vector<std::string>& members) {
  return concat("{", joined(members, ","), "}");
}

std::string facts_as_json(const std::vector<Fact>& facts) {
  std::vector<std::string> members;
  members.reserve(facts.size());
  for (const Fact& fact : facts)
    members.push_back(concat(ascii_json(fact.path), ":", ascii_json(fact.value)));
  return json_object(members);
}

bool has_distributed_sampler(const LoaderFacts& loader) {
  return std::ranges::any_of(loader.samplers,
                             [](const Fact& fact) { return fact.counts_ranks && fact.value != "1"; });
}

bool is_rank_count(const Fact& fact) { return fact.counts_ranks; }
bool is_setting(const Fact& fact) { return !fact.counts_ranks; }
bool names_kind(const Fact& fact) {
  return fact.path == "dataset.__class__" || fact.path == "dataset.__name__";
}

/// Compares the provenance of one state with a loader.
class Comparison {
 public:
  /// Throws BadSpec if the text is damaged.
  Comparison(const LoaderFacts& loader, std::string_view text) : loader_(loader) {
    const proto::BadSpec damaged(kNotASavedState);
    try {
      saved_ = Document::parse(text.empty() ? "{}" : text);
      for (const Document& object : {saved_, saved_["dataset"], saved_["sampler"]}) {
        if (!object.is_null() && !object.members()) throw proto::BadSpec(damaged);
      }
      if (const nlohmann::json pair = saved_["first_batch"].json(); !pair.is_null())
        verdict_.evidence.first_batch = {pair.at(0).get<std::uint64_t>(), pair.at(1).get<std::string>()};
      if (const nlohmann::json pair = saved_["last_ids"].json(); !pair.is_null())
        verdict_.evidence.last_ids = {pair.at(0).get<std::uint64_t>(), pair.at(1).get<std::uint32_t>()};
    } catch (const nlohmann::json::exception&) {
      throw proto::BadSpec(damaged);
    } catch (const proto::BadSpec&) {
      throw proto::BadSpec(damaged);
    }
  }

  Verdict check(bool begun, const DigestFirstBatch& digest_first_batch) && {
    if (begun && !loader_.resplits) check_ranks();
    // Ranks that take their own shares may have a dataset each, and yet all load the first rank's state.
    if (loader_.own_share && loader_.process.rank != 0 && !has_distributed_sampler(loader_))
      return std::move(verdict_);
    if (begun) refuse("of another sampler", differences(is_setting, {"sampler"}));
    if (!verdict_.problem.empty()) return std::move(verdict_);
    refuse("of another dataset", !loader_.iterable ? differences(is_setting, {"dataset"})
                                 : begun           ? differences_within_epoch(digest_first_batch)
                                                   : differences_between_epochs());
    return std::move(verdict_);
  }

 private:
  /// Keeps the first problem that has any differences.
  void refuse(std::string_view what, const std::string& found, std::string_view rest = "") {
    if (!found.empty() && verdict_.problem.empty())
      verdict_.problem = concat("the saved state is ", what, " (", found, ")", rest);
  }

  [[nodiscard]] bool world_size_differs() const {
    return saved_["ranks"].integer().value_or(loader_.process.world_size) != loader_.process.world_size;
  }

  void check_ranks() {
    std::string found = differences(is_rank_count, {"dataset", "sampler"});
    if (world_size_differs()) {
      found = concat(found, found.empty() ? "" : "; ", "the world size was ", saved_["ranks"].dump(),
                     ", and is ", loader_.process.world_size);
    }
    refuse(
        "from the middle of an epoch on other ranks", found,
        ", so each rank's share has changed and samples would be lost. Resume on as many ranks, or from the "
        "end of an epoch");
  }

  /// Puts the first few differences among the chosen facts into words. It ignores a fact that only the state
  /// or only the loader has.
  [[nodiscard]] std::string differences(bool (*chosen)(const Fact&),
                                        std::initializer_list<std::string_view> subjects) const {
    constexpr std::size_t kMostShown = 3;
    std::vector<std::string> texts;
    for (const std::string_view subject : subjects) {
      for (const Fact& fact : subject == "dataset" ? loader_.dataset : loader_.samplers) {
        const std::string then = saved_[subject][fact.path].text().value_or(fact.value);
        if (!chosen(fact) || then == fact.value || texts.size() == kMostShown) continue;
        texts.push_back(fact.value.starts_with('#')
                            ? concat(fact.path, " has other contents")
                            : concat(fact.path, " was ", then, ", and is ", fact.value));
      }
    }
    return joined(texts, "; ");
  }

  /// An iterable's next pass starts afresh, so a changed setting loses no samples, and gets only a
  /// warning. Only another class or function is refused.
  std::string differences_between_epochs() {
    std::string kinds = differences(names_kind, {"dataset"});
    const std::string changes = differences(is_setting, {"dataset"});
    if (kinds.empty() && !changes.empty() && !world_size_differs())
      verdict_.warnings.push_back(
          concat("the dataset has changed since the state was saved (", changes, ")"));
    return kinds;
  }

  /// An iterable may have settings that do not matter, such as the name of its log. So where it has changed,
  /// its first batch decides, if the state has that and it can be read again.
  std::string differences_within_epoch(const DigestFirstBatch& digest_first_batch) {
    std::string changes = differences(is_setting, {"dataset"});
    if (changes.empty() && saved_["hints"].integer().value_or(loader_.hints) == loader_.hints) return "";
    const std::optional<Evidence::FirstBatch>& first = verdict_.evidence.first_batch;
    if (const auto digest = first && digest_first_batch ? digest_first_batch(first->epoch) : std::nullopt) {
      if (*digest != first.value().digest)
        return concat(changes, changes.empty() ? "" : "; ", "it begins with another batch");
      if (changes.empty()) return "";
      verdict_.warnings.push_back(concat("the dataset has changed since the state was saved (", changes,
                                         "). It begins with the same batch, so the loader resumes, but later "
                                         "batches may be others"));
      return "";
    }
    if (changes.empty()) {
      verdict_.warnings.emplace_back(
          "the dataset holds other paths, settings or code than when the state was saved. The loader "
          "resumes, which is exact only if the dataset gives the same samples as before");
    }
    return changes;
  }

  const LoaderFacts& loader_;
  Document saved_;
  Verdict verdict_;
};

}  // namespace

std::string write_provenance(const LoaderFacts& loader, const Evidence& evidence) {
  std::vector<std::string> members;
  const auto add = [&](const char* name, const auto& json) {
    members.push_back(concat("\"", name, "\":", json));
  };
  if (!loader.dataset.empty()) add("dataset", facts_as_json(loader.dataset));
  if (!loader.samplers.empty()) add("sampler", facts_as_json(loader.samplers));
  if (!loader.resplits) add("ranks", loader.process.world_size);
  if (loader.hints != 0) add("hints", loader.hints);
  if (loader.process.world_size == 1 && !has_distributed_sampler(loader)) {
    if (const auto& first = evidence.first_batch)
      add("first_batch", ascii_json({first->epoch, first->digest}));
    if (const auto& ids = evidence.last_ids) add("last_ids", ascii_json({ids->batches, ids->crc}));
  }
  return json_object(members);
}

Verdict check_provenance(const LoaderFacts& loader, std::string_view text, bool begun,
                         const DigestFirstBatch& digest_first_batch) {
  return Comparison(loader, text).check(begun, digest_first_batch);
}

}  // namespace stoker::client
