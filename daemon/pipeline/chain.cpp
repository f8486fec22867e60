#include "daemon/pipeline/chain.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "common/ring/activity.hpp"
#include "daemon/pipeline/op.hpp"
#include "daemon/pipeline/sample_builder.hpp"
#include "proto/arguments.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

struct OpKind {
  std::string_view name;
  Op (*make)(const proto::Arguments&, OpSignature&);
};

constexpr std::array kOps{
    OpKind{"cast", make_cast},
    OpKind{"center_crop", make_center_crop},
    OpKind{"decode_audio", make_decode_audio},
    OpKind{"decode_image", make_decode_image},
    OpKind{"decode_npy", make_decode_npy},
    OpKind{"follow", make_follow},
    OpKind{"layout", make_layout},
    OpKind{"normalize", make_normalize},
    OpKind{"pad_sequence", make_pad_sequence},
    OpKind{"quantize", make_quantize},
    OpKind{"random_crop", make_random_crop},
    OpKind{"random_flip", make_random_flip},
    OpKind{"random_resized_crop", make_random_resized_crop},
    OpKind{"reshape", make_reshape},
    OpKind{"resize", make_resize},
};

bool decodes(std::string_view op) { return op.starts_with("decode_"); }

Op make_op(const proto::Document& options, OpSignature& form) {
  if (options["op"].text() == "field") throw proto::BadSpec("field must be the first op of its chain");
  std::array<std::string_view, kOps.size()> names;
  std::ranges::transform(kOps, names.begin(), &OpKind::name);
  const OpKind& kind = kOps.at(proto::Arguments(options, "an entry of ops").choice("op", names));
  form.op = kind.name;
  if (form.type.kind == proto::FieldKind::sparse) form.refuse("dense values");
  if (form.type.kind == proto::FieldKind::bytes_list) {
    throw proto::BadSpec(proto::concat(kind.name,
                                       " takes one value, not a list of bytes: choose one, or decode ",
                                       "them all, in a Python op"));
  }
  if (form.padder) {
    throw proto::BadSpec(
        proto::concat(kind.name, " follows a pad_sequence with no length: put that last, or give it one"));
  }
  return kind.make(proto::Arguments(options, std::string(kind.name), "op"), form);
}

}  // namespace

struct Chain::State {
  State(const ChainContext& context, GeometryLog* trail)
      : trails(context.trails), editor(context.stores, trail) {}

  std::shared_ptr<GeometryLogs> trails;
  std::vector<std::pair<Op, common::Activity>> ops;
  common::Activity writing{proto::Stage::read};
  OpSignature form;
  bool images = false;
  common::TensorView result;
  std::span<const std::byte> unedited;  ///< The input, where there is no op.
  SampleBuilder editor;
};

Chain::Chain(std::span<const proto::Document> ops, const proto::FieldType& input,
             const ChainContext& context) {
  GeometryLogs* trails = context.trails.get();
  GeometryLog* own =
      trails != nullptr && trails->contains(context.field) ? &trails->at(context.field) : nullptr;
  state_ = std::make_unique<State>(context, own);
  OpSignature& form = state_->form;
  form.type = input;
  form.trails = trails;
  std::vector<std::string_view> names;
  std::string fused;
  for (const proto::Document& options : ops) {
    state_->ops.emplace_back(make_op(options, form), common::Activity());
    names.push_back(form.op);
    if (!decodes(form.op)) fused += proto::concat(fused.empty() ? "" : " + ", form.op);
    state_->images = state_->images || form.geometry || form.op == "decode_image" || form.op == "layout";
  }
  // Ops only edit a draft, which one pass computes, so their time cannot be told apart.
  if (!ops.empty()) {
    state_->writing = fused.empty() ? common::Activity(proto::Stage::decode, names.back())
                                    : common::Activity(proto::Stage::ops, fused);
  }
  for (std::size_t i = 0; i < names.size(); ++i)
    state_->ops[i].second =
        decodes(names[i]) ? common::Activity(proto::Stage::decode, names[i]) : state_->writing;
  if (own != nullptr && form.geometry) own->size = form.geometry;
}

Chain::Chain(Chain&& other) noexcept = default;
Chain& Chain::operator=(Chain&& other) noexcept = default;
Chain::~Chain() = default;

const proto::FieldType& Chain::output() const { return state_->form.type; }
const std::vector<std::string>& Chain::extra_names() const { return state_->form.extras; }
const std::optional<Padder>& Chain::padder() const { return state_->form.padder; }
bool Chain::pads() const { return state_->form.op == "pad_sequence"; }
bool Chain::treats_images() const { return state_->images; }
std::span<const std::int64_t> Chain::extras() const { return state_->editor.extras(); }

const common::TensorView& Chain::prepare(const common::TensorView& input, common::Draws draws) {
  State& state = *state_;
  if (state.ops.empty()) {
    state.unedited = input.bytes();
    state.result = {input.dtype, input.shape};
    return state.result;
  }
  state.editor.extras().clear();
  state.editor.start(input);
  for (const auto& [op, activity] : state.ops) {
    activity.enter();
    op(state.editor, draws);
  }
  state.result = {state.editor.dtype(), state.editor.shape()};
  return state.result;
}

void Chain::decode() {
  if (!state_->ops.empty()) state_->editor.decode();
}

void Chain::write(std::byte* out) {
  state_->writing.enter();
  if (!state_->ops.empty()) return state_->editor.write(out);
  if (!state_->unedited.empty()) std::memcpy(out, state_->unedited.data(), state_->unedited.size());
}

}  // namespace stoker::daemon
