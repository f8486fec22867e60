#include "daemon/pipeline/chain.hpp"

#include <cstring>
#include <vector>

#include "common/ring/activity.hpp"
#include "daemon/changed_values.hpp"
#include "daemon/pipeline/registry.hpp"
#include "daemon/pipeline/sample_builder.hpp"
#include "proto/arguments.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

bool looks_channels_first(const proto::Shape& shape) {
  constexpr std::int64_t kMostChannels = 4;
  const std::size_t rank = shape.rank();
  return rank >= 3 && shape[rank - 3] <= kMostChannels && shape[rank - 1] > kMostChannels;
}

/// Returns an op that does the same as `op`, but first warns if its input looks like a (C, H, W) image.
Op with_channels_first_warning(Op op, std::string_view name, const std::string& field) {
  std::string text = proto::concat(name, " takes the field \"", field,
                                   "\" for (height, width, channels), but its shape looks like (channels, "
                                   "height, width), so the op may work on the wrong axes. Move the channels "
                                   "last before it, and do not use ToTensor");
  return [op = std::move(op), text = std::move(text), warning = std::make_shared<SampleWarning>()](
             SampleBuilder& sample, common::Draws& draws) {
    if (looks_channels_first(sample.shape())) warning->give(text);
    op(sample, draws);
  };
}

}  // namespace

struct Chain::State {
  State(const ChainContext& context, GeometryLog* log)
      : geometry_logs(context.geometry_logs),
        side_inputs(context.side_inputs),
        frame_axis(context.frame_axis),
        own_log(log),
        sample(log) {}

  std::shared_ptr<GeometryLogs> geometry_logs;
  std::shared_ptr<SideInputs> side_inputs;
  bool frame_axis;  ///< Whether the input's first axis counts frames.
  GeometryLog* own_log;
  std::vector<std::pair<Op, common::Activity>> ops;
  common::Activity writing{proto::Stage::read};
  OpSignature signature;
  /// Whether any op takes the sample for an image, even one that also suits a sequence of vectors.
  bool may_be_image = false;
  bool is_image = false;  ///< Whether an op takes the sample for an image, and suits nothing else.
  bool pads = false;
  common::TensorView result;
  std::span<const std::byte> input;  ///< A chain with no ops copies these bytes.
  SampleBuilder sample;
};

Chain::Chain(std::span<const proto::Document> ops, const proto::FieldType& input,
             const ChainContext& context) {
  GeometryLogs* geometry_logs = context.geometry_logs.get();
  GeometryLog* own = geometry_logs != nullptr && geometry_logs->contains(context.field)
                         ? &geometry_logs->at(context.field)
                         : nullptr;
  state_ = std::make_unique<State>(context, own);
  OpSignature& signature = state_->signature;
  signature.type = input;
  signature.frame_axis = context.frame_axis;
  signature.geometry_logs = geometry_logs;
  signature.side_inputs = context.side_inputs.get();
  signature.own_log = own;
  signature.stores = context.stores;
  signature.shared_decode = context.shared_decode;
  signature.annotated_by = context.annotated_by;
  std::vector<const OpDefinition*> definitions;
  std::string fused;
  for (const proto::Document& options : ops) {
    const OpTraits traits = traits_of(options);
    // The first op that treats an array as an image must assume that it is (H, W, C).
    const bool layout_is_assumed = !state_->may_be_image && traits.treats_as_image && !traits.decodes;
    signature.next_opens_files = &options != &ops.back() && traits_of(*std::next(&options)).opens_files;
    Op op = compile_op(options, signature);
    if (layout_is_assumed) op = with_channels_first_warning(std::move(op), signature.op, context.field);
    state_->may_be_image = state_->may_be_image || traits.treats_as_image;
    state_->ops.emplace_back(std::move(op), common::Activity());
    definitions.push_back(find_op(options));
    if (!traits.decodes && !traits.reads_files)
      fused += proto::concat(fused.empty() ? "" : " + ", signature.op);
    // A geometry op that keeps the size, such as a flip, also suits a sequence of vectors.
    state_->is_image = state_->is_image || signature.geometry || (traits.treats_as_image && !traits.geometry);
    state_->pads = traits.pads_sequences;
  }
  state_->may_be_image = state_->may_be_image || context.frame_axis;
  // Most ops only edit a pending image, which one pass computes, so their times cannot be told apart.
  if (!ops.empty()) {
    state_->writing = fused.empty() ? common::Activity(proto::Stage::decode, signature.op)
                                    : common::Activity(proto::Stage::ops, fused);
  }
  for (std::size_t i = 0; i < definitions.size(); ++i) {
    const OpDefinition& op = *definitions[i];
    state_->ops[i].second = op.traits.decodes       ? common::Activity(proto::Stage::decode, op.schema.name)
                            : op.traits.reads_files ? common::Activity(proto::Stage::read)
                                                    : state_->writing;
  }
  if (own != nullptr && signature.geometry) {
    own->size = signature.geometry;
    own->ragged = signature.type.kind == proto::FieldKind::ragged;
  }
}

Chain::Chain(Chain&& other) noexcept = default;
Chain& Chain::operator=(Chain&& other) noexcept = default;
Chain::~Chain() = default;

const proto::FieldType& Chain::output() const { return state_->signature.type; }
const std::vector<std::string>& Chain::extra_names() const { return state_->signature.extras; }
const std::optional<Padder>& Chain::padder() const { return state_->signature.padder; }
std::uint64_t Chain::loaded_hash() const { return state_->signature.loaded_hash; }
bool Chain::pads() const { return state_->pads; }
std::optional<bool> Chain::channels_first() const {
  return state_->is_image ? std::optional(state_->signature.layout != ImageLayout::hwc) : std::nullopt;
}
bool Chain::treats_images() const { return state_->is_image; }
std::span<const std::int64_t> Chain::extras() const { return state_->sample.extras(); }

const common::TensorView& Chain::prepare(const common::TensorView& input, common::Draws draws) {
  State& state = *state_;
  if (state.ops.empty()) {
    state.input = input.bytes();
    state.result = {input.dtype, input.shape};
    return state.result;
  }
  state.sample.extras().clear();
  state.sample.start(input, state.frame_axis);
  for (const auto& [op, activity] : state.ops) {
    activity.enter();
    op(state.sample, draws);
  }
  state.result = {state.sample.dtype(), state.sample.shape()};
  if (state.own_log != nullptr && state.may_be_image) state.own_log->result = state.sample.image_size();
  return state.result;
}

void Chain::decode() {
  if (!state_->ops.empty()) state_->sample.decode();
}

void Chain::write(std::byte* out) {
  state_->writing.enter();
  if (!state_->ops.empty()) return state_->sample.write(out);
  if (!state_->input.empty()) std::memcpy(out, state_->input.data(), state_->input.size());
}

}  // namespace stoker::daemon
