#include "daemon/plugins/plugin_library.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "common/errors.hpp"
#include "common/random.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;
using proto::DType;
using proto::FieldKind;

static_assert(STOKER_BOOL == static_cast<int>(DType::boolean) && STOKER_MAX_RANK == proto::Shape::kMaxRank &&
              STOKER_VARIES == proto::kVaries);

/// In the order of StokerKind.
constexpr std::array kPluginKinds{FieldKind::tensor, FieldKind::ragged, FieldKind::bytes, FieldKind::text};

const StokerPlugin* load_plugin(const std::string& path) {
  void* library = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw BadSpec(concat("plugin: the library cannot be loaded: ", ::dlerror()));
  const auto entry = reinterpret_cast<decltype(&stoker_plugin)>(::dlsym(library, "stoker_plugin"));
  const StokerPlugin* plugin = entry == nullptr ? nullptr : entry();
  if (plugin == nullptr)
    throw BadSpec(concat("plugin: ", path,
                         " is not a plug-in, since it has no function stoker_plugin that describes one"));
  if (plugin->interface_version != STOKER_PLUGIN_INTERFACE) {
    throw BadSpec(concat("plugin: ", path, " was built for version ", plugin->interface_version,
                         " of the plug-in interface, but this Stoker has version ", STOKER_PLUGIN_INTERFACE,
                         ": build it again with this Stoker's headers"));
  }
  if (plugin->name == nullptr || plugin->version == nullptr)
    throw BadSpec(concat("plugin: ", path, " must give its name and its version"));
  return plugin;
}

/// Returns whether a type or a tensor has a dtype and a shape, none of them below `lowest`. A row must leave
/// an axis for the batch.
template <class Described>
bool is_well_formed(const Described& described, std::int64_t lowest) {
  return described.dtype >= lowest && described.dtype <= STOKER_BOOL && described.rank >= 0 &&
         described.rank < STOKER_MAX_RANK &&
         std::all_of(described.shape, described.shape + described.rank,
                     [&](std::int64_t size) { return size >= lowest; });
}

template <class Described>
proto::Shape shape_of(const Described& described) {
  return proto::Shape(std::span(described.shape, described.rank));
}

}  // namespace

PluginLibrary::PluginLibrary(const proto::Arguments& arguments) {
  // dlopen would search the system's folders for a name that has no slash.
  const std::string path = std::filesystem::absolute(arguments.path("library"));
  if (arguments.has("options") && !arguments["options"].members())
    arguments.refuse("options", "a mapping from names to values");
  plugin_ = load_plugin(path);
  origin_ = path;
  for (const auto& [name, value] :
       arguments["options"].members().value_or(std::vector<std::pair<std::string, proto::Document>>())) {
    if (!value.is_null()) options_.emplace_back(name, value.text().value_or(value.dump()));
  }
  // The options tell datasets apart, but may hold a password.
  std::uint64_t digest = 0;
  for (const auto& [name, value] : options_) digest = common::derive(common::derive(digest, name), value);
  if (!options_.empty()) origin_ += concat(" with the options ", std::hex, digest);
}

std::string PluginLibrary::title() const {
  return concat("the plug-in \"", plugin_->name, "\" ", plugin_->version);
}

std::uint64_t PluginLibrary::fingerprint() const {
  return common::derive(common::derive(0, plugin_->name), common::derive(0, plugin_->version));
}

void PluginLibrary::refuse(std::string_view why) const { throw BadSpec(concat(title(), ": ", why)); }

const StokerSource& PluginLibrary::source() const {
  if (plugin_->source == nullptr || plugin_->source->open == nullptr || plugin_->source->read == nullptr)
    refuse("it has no source");
  return *plugin_->source;
}

const StokerOp& PluginLibrary::op() const {
  if (plugin_->op == nullptr || plugin_->op->open == nullptr || plugin_->op->apply == nullptr)
    refuse("it has no op");
  return *plugin_->op;
}

template <class Part, class Result>
PluginState PluginLibrary::open(const Part& part, Result& result) const {
  std::vector<StokerOption> options;
  options.reserve(options_.size());
  for (const auto& [name, value] : options_) options.push_back({name.c_str(), value.c_str()});
  void* state = nullptr;
  if (const char* message = part.open(options.data(), options.size(), &state, &result)) refuse(message);
  return {state, part.close != nullptr ? part.close : [](void*) {}};
}

PluginState PluginLibrary::open_source(StokerDataset& dataset) const {
  PluginState state = open(source(), dataset);
  if (dataset.count == 0 || dataset.count > INT64_MAX) refuse("its source has no samples");
  if (dataset.field_count == 0 || dataset.fields == nullptr) refuse("its source has no fields");
  return state;
}

PluginState PluginLibrary::open_op(proto::FieldType& type) const {
  StokerType described{
      static_cast<std::int32_t>(std::find(kPluginKinds.begin(), kPluginKinds.end(), type.kind) -
                                kPluginKinds.begin()),
      type.dtype ? static_cast<std::int32_t>(*type.dtype) : STOKER_ANY_DTYPE,
      static_cast<std::int32_t>(type.shape.rank()),
      {}};
  std::ranges::copy(type.shape.dims(), described.shape);
  PluginState state = open(op(), described);
  type = read_type(described, "its result");
  return state;
}

proto::FieldType PluginLibrary::read_type(const StokerType& type, std::string_view what) const {
  if (type.kind == STOKER_BYTES) return proto::FieldType::of_bytes();
  if (type.kind == STOKER_TEXT) return proto::FieldType::of_text();
  if ((type.kind != STOKER_TENSOR && type.kind != STOKER_RAGGED) || !is_well_formed(type, -1))
    refuse(concat("the type of ", what, " has an invalid kind, dtype or shape"));
  const std::optional<DType> dtype =
      type.dtype == STOKER_ANY_DTYPE ? std::nullopt : std::optional(static_cast<DType>(type.dtype));
  return {kPluginKinds.at(type.kind), dtype, shape_of(type)};
}

common::TensorView PluginLibrary::read_tensor(const StokerTensor& tensor, const proto::FieldType& type,
                                              std::string_view what) const {
  if (!is_well_formed(tensor, 0) || (tensor.data == nullptr && shape_of(tensor).elements() > 0))
    throw common::BadSample(concat(title(), " gave no valid tensor for ", what));
  const common::TensorView view{static_cast<DType>(tensor.dtype), shape_of(tensor),
                                static_cast<const std::byte*>(tensor.data)};
  const auto agrees = [](std::int64_t size, std::int64_t declared) {
    return declared == proto::kVaries || size == declared;
  };
  if (view.dtype == type.dtype.value_or(view.dtype) &&
      std::ranges::equal(view.shape.dims(), type.shape.dims(), agrees))
    return view;
  throw common::BadSample(concat(title(), " gave ", name(view.dtype), " ", to_string(view.shape), " for ",
                                 what, ", which it declared as ", to_string(type)));
}

void PluginLibrary::check_sample(const char* message) const {
  if (message != nullptr) throw common::BadSample(concat(title(), ": ", message));
}

StokerTensor to_plugin_tensor(const common::TensorView& value) {
  StokerTensor tensor{
      static_cast<std::int32_t>(value.dtype), static_cast<std::int32_t>(value.shape.rank()), {}, value.data};
  std::ranges::copy(value.shape.dims(), tensor.shape);
  return tensor;
}

}  // namespace stoker::daemon
