#include "daemon/pipeline/length_meter.hpp"

#include <nlohmann/json.hpp>

#include "daemon/pipeline/columns.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// Returns whether a chain may make the field, as its own or as an extra such as NAME_length.
bool may_make(const std::string& chain, const std::string& field) {
  return field == chain || field.starts_with(chain + "_");
}

proto::Spec spec_with_chains_behind(std::span<const proto::FieldOps> chains, const std::string& field) {
  proto::Spec spec;
  for (const std::size_t index : chains_behind(chains, field)) spec.ops.push_back(chains[index]);
  return spec;
}

class NativeMeter final : public LengthMeter {
 public:
  NativeMeter(Source& source, const proto::Document& source_options, std::span<const proto::FieldOps> chains,
              const std::string& field)
      : source_(source),
        spec_(spec_with_chains_behind(chains, field)),
        columns_(spec_, {}, source, reporter_),
        wanted_(source.info().fields.size()),
        sample_(wanted_.size()) {
    find_column(field, chains);
    nlohmann::json recipe{source_options.json(), field, columns_.wiring().fingerprint(0)};
    for (const proto::FieldOps& chain : spec_.ops) {
      for (const proto::Document& op : chain.ops) recipe.push_back({chain.field, op.json()});
    }
    for (Column& column : columns_.all()) {
      const std::string& name = columns_.fields()[column.field].name;
      if (&column != column_ &&
          std::ranges::count(columns_.wiring().requests(), name, &FieldRequest::name) == 0)
        continue;
      needed_.push_back(&column);
      wanted_[column.input] = true;
      recipe.push_back(column.chain.loaded_hash());
    }
    columns_.mark_side_inputs(wanted_);
    recipe_ = proto::Document(std::move(recipe)).pack();
  }

  double measure(std::uint64_t id) override {
    source_.read_fields(id, wanted_, sample_);
    columns_.begin_sample(sample_);
    for (Column* column : needed_) column->prepare(sample_, length_draws_key(id));
    Chain& chain = column_->chain;
    if (extra_) return static_cast<double>(chain.extras()[*extra_]);
    const common::TensorView& result = *column_->result;
    if (result.shape.rank() > 0) {
      const std::optional<Padder>& padder = chain.padder();
      return static_cast<double>(padder ? padder->round_up(result.shape[0]) : result.shape[0]);
    }
    alignas(double) std::array<std::byte, sizeof(double)> bytes{};
    chain.decode();
    chain.write(bytes.data());
    double number = 0;
    convert(bytes.data(), result.dtype, &number, proto::DType::float64, 1);
    return number;
  }

  [[nodiscard]] std::optional<std::string> recipe() const override { return recipe_; }

 private:
  void find_column(const std::string& name, std::span<const proto::FieldOps> chains) {
    const std::vector<proto::Field>& fields = columns_.fields();
    const auto field = std::ranges::find(fields, name, &proto::Field::name);
    if (field == fields.end()) {
      std::vector<std::string> names = names_of(source_.info().fields);
      for (const proto::FieldOps& chain : chains) {
        if (!lists(names, chain.field)) names.push_back(chain.field);
      }
      throw proto::BadSpec(
          proto::concat("batch_by: there is no field \"", name, "\"; name ",
                        proto::alternatives(std::vector<std::string_view>(names.begin(), names.end()))));
    }
    if (field->type.kind == proto::FieldKind::sparse || field->type.kind == proto::FieldKind::bytes_list) {
      throw proto::BadSpec(proto::concat("batch_by: the field \"", name,
                                         "\" must be a number or a sequence, not ", to_string(field->type)));
    }
    const auto index = static_cast<std::size_t>(field - fields.begin());
    for (Column& column : columns_.all()) {
      if (index < column.field || index > column.field + column.chain.extra_names().size()) continue;
      column_ = &column;
      if (index > column.field) extra_ = index - column.field - 1;
    }
  }

  Source& source_;
  SilentReporter reporter_;  ///< The queue has already given the ops' warnings.
  proto::Spec spec_;
  Columns columns_;
  Column* column_ = nullptr;          ///< The column that makes the field.
  std::optional<std::size_t> extra_;  ///< It is set if the field is one of that column's extras.
  std::vector<Column*> needed_;       ///< These are in the order in which they run.
  std::vector<bool> wanted_;          ///< It marks the source's fields that they read.
  std::vector<common::TensorView> sample_;
  std::string recipe_;
};

}  // namespace

std::vector<std::size_t> chains_behind(std::span<const proto::FieldOps> chains, const std::string& field) {
  const std::vector<FieldRequest> requests = read_requests(chains, {});
  const bool has_own = std::ranges::count(chains, field, &proto::FieldOps::field) > 0;
  const auto is_chosen = [&](const std::string& name) {
    return has_own ? name == field : may_make(name, field);
  };
  bool needs_all = false;
  for (const FieldRequest& request : requests) {
    needs_all = needs_all || lists(request.writes, field);
    if (!is_chosen(request.name)) continue;
    const auto writes_input = [&](const FieldRequest& other) {
      return &other != &request && lists(other.writes, request.input);
    };
    needs_all = needs_all || !request.leaders.empty() || !request.reads.empty() ||
                !request.side_inputs.empty() || std::ranges::any_of(requests, writes_input);
  }
  std::vector<std::size_t> indices;
  for (std::size_t index = 0; index < chains.size(); ++index) {
    if (needs_all || is_chosen(chains[index].field)) indices.push_back(index);
  }
  return indices;
}

std::unique_ptr<LengthMeter> make_native_meter(Source& source, const proto::Document& source_options,
                                               std::span<const proto::FieldOps> chains,
                                               const std::string& field) {
  return std::make_unique<NativeMeter>(source, source_options, chains, field);
}

}  // namespace stoker::daemon
