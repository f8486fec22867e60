#include "daemon/worker/python/python_column.hpp"

#include <nanobind/stl/optional.h>

#include <nlohmann/json.hpp>

#include "common/errors.hpp"
#include "common/python/convert.hpp"
#include "daemon/pipeline/columns.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::OpTraits;

/// A field whose values keep changing in shape must not pile up a chain for each.
constexpr std::size_t kMostInputTypes = 64;

/// Returns whether the op can wait until the sample's row is written. It cannot if it adds a field, if the
/// shape of its result depends on the file, or if it reads another field's geometry log.
bool can_be_deferred(const OpTraits& op) {
  return !op.pads_sequences && !op.follows_field && (!op.decodes || op.decodes_images);
}

bool takes_any_length(const OpTraits& op) {
  return op.takes_any_length || op.pads_sequences || op.annotation > proto::Annotation::mask;
}

}  // namespace

NativeSteps::NativeSteps(std::span<const proto::Document> ops, std::span<const OpTraits> traits,
                         const std::string& draws_name, const StepInput& input, ChainContext context)
    : ops_(ops.begin(), ops.end()),
      context_(std::move(context)),
      known_(input),
      key_(field_key(draws_name)),
      decodes_(traits[0].decodes),
      takes_any_length_(std::ranges::any_of(traits, takes_any_length)),
      moves_channels_(input.channels_first && std::ranges::any_of(traits, &OpTraits::depends_on_layout)),
      as_array_(field_helpers().attr("array_converter")(common::to_str(context_.field), moves_channels_)) {
  // A chain takes images as (H, W, C). So the channels are moved last, and the first op moves them back.
  if (moves_channels_) ops_.emplace(ops_.begin(), nlohmann::json{{"op", "layout"}, {"order", "CHW"}});
}

const common::TensorView& NativeSteps::prepare(nb::handle value, std::uint64_t key) {
  const common::Activity::Guard activity_guard;
  proto::FieldType type = proto::FieldType::of_bytes();
  type.path = known_.path;
  input_view_ = hold_input(value, type);
  chain_ = &chain_for(type);
  return chain_->prepare(input_view_, common::Draws(key ^ key_));
}

common::TensorView NativeSteps::hold_input(nb::handle value, proto::FieldType& type) {
  PyObject* object = value.ptr();
  if (PyUnicode_Check(object)) {
    input_.emplace(to_utf8(value));
  } else if (PyBytes_Check(object) || PyByteArray_Check(object) || PyMemoryView_Check(object)) {
    input_.emplace(value);
  } else {
    const nb::object array = as_array_(value);
    common::TensorView view;
    try {
      view = view_of(array);
    } catch (const proto::BadSpec& error) {
      refuse_ops(field(), error.what());
    }
    input_.emplace(array);
    // torchvision.io.read_file gives a file's bytes as a vector.
    if (decodes_ && view.dtype == proto::DType::uint8 && view.shape.rank() == 1) return view;
    type = {proto::FieldKind::tensor, view.dtype, view.shape};
    if (takes_any_length_ && view.shape.rank() > 0) type.shape[0] = proto::kVaries;
    return view;
  }
  return {proto::DType::uint8, {std::ssize(input_->bytes())}, input_->bytes().data()};
}

Chain& NativeSteps::chain_for(const proto::FieldType& type) {
  for (auto& [input, chain] : chains_) {
    if (input == type) return chain;
  }
  if (chains_.size() == kMostInputTypes) chains_.clear();
  context_.frame_axis = known_.may_be_clip && type.shape.rank() == 4;
  return chains_.emplace_back(type, compile_chain(ops_, type, context_)).second;
}

void NativeSteps::write(std::byte* out) {
  const common::Activity::Guard activity_guard;
  chain_->decode();
  chain_->write(out);
  input_.reset();
}

PythonColumn::PythonColumn(const FieldRequest& request, proto::PathOf path, std::string printed_key,
                           std::span<const nb::object> functions, std::optional<bool> ragged, bool may_defer,
                           const std::string& follower, ChainContext context)
    : printed_key_(std::move(printed_key)), ragged_(ragged) {
  context.field = request.name;
  const std::span traits(request.traits);
  std::optional<bool> channels_first;
  std::size_t groups = 0;
  for (std::size_t begin = 0, end = 0; begin < traits.size(); begin = end) {
    if (begin > 0) {
      // Only the first step gets the source's own file.
      context.shared_decode.reset();
      context.annotated_by = nullptr;
      path = proto::PathOf::none;
    }
    if (traits[begin].runs_in_python) {
      const nb::object step =
          field_helpers().attr("python_step")(functions.front(), channels_first, common::to_str(follower));
      steps_.emplace_back(PythonStep{step[0], common::Activity(proto::Stage::ops, to_utf8_string(step[1]))});
      channels_first = nb::cast<std::optional<bool>>(step[2]);
      functions = functions.subspan(1);
      end = begin + 1;
      continue;
    }
    end = std::ranges::find_if(traits.subspan(begin), &OpTraits::runs_in_python) - traits.begin();
    const std::span group = traits.subspan(begin, end - begin);
    // The first group draws as it would in a native queue.
    const std::string draws_name = groups == 0 ? printed_key_ : proto::concat(printed_key_, "/", groups);
    ++groups;
    const std::span earlier = traits.first(begin);
    if (std::ranges::count(earlier, proto::LayoutEffect::cthw, &OpTraits::layout) > 0 &&
        std::ranges::any_of(group, &OpTraits::depends_on_layout))
      refuse_ops(request.name, "put the layout \"CTHW\" after the Python op, or the other ops before that");
    const StepInput input{channels_first.value_or(false),
                          std::ranges::any_of(earlier, &OpTraits::decodes_video), path};
    steps_.emplace_back(std::in_place_type<NativeSteps>, std::span(request.ops).subspan(begin, end - begin),
                        group, draws_name, input, context);
    for (const OpTraits& op : group) channels_first = op.channels_first_after(channels_first);
  }

  const auto padding = std::ranges::find_if(traits, &OpTraits::pads_sequences);
  if (!traits.empty() && std::ranges::any_of(traits.first(traits.size() - 1), &OpTraits::pads_to_longest))
    refuse_ops(request.name, "an op follows a pad_sequence with no length: put that last, or give it one");
  ends_padded_ = padding != traits.end() && ragged != true &&
                 std::ranges::none_of(padding, traits.end(), &OpTraits::runs_in_python);
  defers_ = may_defer && ragged == false && std::ranges::all_of(traits, can_be_deferred);
}

nb::object PythonColumn::apply(nb::object value, std::uint64_t key, std::optional<nb::dict>& extras) {
  for (auto& step : steps_) {
    if (const auto* python = std::get_if<PythonStep>(&step)) {
      python->activity.enter();
      value = python->function(value);
      continue;
    }
    auto& native = std::get<NativeSteps>(step);
    if (defers_ && &step == &steps_.back()) return nb::cast(DeferredValue{&native, std::move(value), key});
    const common::TensorView& result = native.prepare(value, key);
    value = new_array(result.dtype, result.shape);
    native.write(Buffer(value).bytes().data());
    const Chain& chain = native.chain();
    for (std::size_t i = 0; i < chain.extras().size(); ++i) {
      if (!extras) extras.emplace();
      (*extras)[common::to_str(printed_key_ + chain.extra_names().at(i))] = chain.extras()[i];
    }
  }
  return value;
}

const Padder& PythonColumn::padder() const {
  return std::get<NativeSteps>(steps_.back()).chain().padder().value();
}

}  // namespace stoker::daemon
