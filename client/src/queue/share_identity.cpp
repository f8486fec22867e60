#include "client/src/queue/share_identity.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "client/src/order/ranks.hpp"
#include "proto/address.hpp"
#include "proto/arguments.hpp"

namespace stoker::client {
namespace {

constexpr std::array<std::string_view, 7> kPathOptions{"path",        "paths",   "images", "labels",
                                                       "annotations", "library", "index"};
/// The keys of these options are the names of fields, which may be those of options too.
constexpr std::array<std::string_view, 3> kOptionsByField{"fields", "dtypes", "missing"};

/// Leaves out what is null, and makes the paths of a source absolute.
nlohmann::json normalised(const nlohmann::json& value, bool is_path) {
  if (is_path && value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    if (text.empty() || proto::is_address(text)) return value;
    std::filesystem::path path;
    for (const auto& step : std::filesystem::absolute(proto::expand_home(text))) {
      if (!step.empty() && step != ".") path /= step;
    }
    return path.string();
  }
  if (!value.is_structured()) return value;
  nlohmann::json result(value.type());
  for (const auto& [key, member] : value.items()) {
    if (value.is_array()) {
      result.push_back(normalised(member, is_path));
    } else if (!member.is_null()) {
      const bool has_no_path = !is_path && std::ranges::count(kOptionsByField, key) > 0;
      result[key] =
          has_no_path ? member : normalised(member, is_path || std::ranges::count(kPathOptions, key) > 0);
    }
  }
  return result;
}

/// An op's `labels` are fields, and its only paths are a `root`, a `tokenizer` and a `library`.
nlohmann::json normalised_op(const proto::Document& op) {
  nlohmann::json result;
  for (const auto& [key, value] : op.json().items()) {
    if (!value.is_null())
      result[key] =
          normalised(value, key == "root" || (key == "tokenizer" && value.is_string()) || key == "library");
  }
  return result;
}

}  // namespace

proto::Share share_for(const proto::Spec& spec, const proto::Document& job) {
  const proto::Shard shard =
      spec.shard_by_launcher ? resolve_shard(spec) : spec.shard.value_or(proto::Shard());
  nlohmann::json identity{{"source", normalised(spec.source.json(), false)},
                          {"batch_size", spec.batch_size},
                          {"shuffle", spec.shuffle},
                          {"seed", spec.seed},
                          {"shuffle_block", spec.shuffle_block},
                          {"last_batch", spec.last_batch},
                          {"world size", shard.world_size},
                          {"on_error", spec.on_error},
                          {"time_major", spec.time_major}};
  if (const auto& by = spec.batch_by)
    identity["batch_by"] = {{"length", by->field}, {"max_total", by->max_total}, {"max_rows", by->max_rows}};
  for (const proto::FieldOps& chain : spec.ops) {
    for (const proto::Document& op : chain.ops) identity["ops"][chain.field].push_back(normalised_op(op));
  }
  for (const proto::Document& op : spec.batch_ops) identity["batch_ops"].push_back(normalised_op(op));
  if (!job.is_null()) identity.update(job.json());
  return {spec.share.value(), shard.rank, proto::Document(std::move(identity))};
}

}  // namespace stoker::client
