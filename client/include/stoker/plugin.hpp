#pragma once

// Makes a plug-in of C++ classes. Derive from Source or Op, and name the classes in STOKER_PLUGIN. An
// exception from a constructor refuses the loader, and one from read or apply makes the sample a bad one.
// <stoker/plugin.h> has the rules that a plug-in must keep.

#include <stoker/plugin.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace stoker::plugin {

using Field = StokerField;
using Tensor = StokerTensor;
using Type = StokerType;

/// Nothing in this namespace is part of the interface.
namespace detail {
template <class Class, class... More>
Class* construct(std::span<const StokerOption> given, More&... more);
}  // namespace detail

/// The options that the user gave. One that the constructor does not ask for is refused as unknown.
class Options {
 public:
  explicit Options(std::span<const StokerOption> given) {
    for (const StokerOption& option : given) values_[option.name] = option.value;
  }

  /// Returns nothing if the option was left out. A value that is not text comes as JSON.
  std::optional<std::string> find(const std::string& name) {
    asked_.insert(name);
    return values_.contains(name) ? std::optional(values_[name]) : std::nullopt;
  }
  std::string text(const std::string& name) {
    if (auto value = find(name)) return *value;
    throw std::invalid_argument("the option " + name + " is missing");
  }
  double number(const std::string& name, std::optional<double> fallback = {}) {
    if (fallback && !find(name)) return *fallback;
    const std::string digits = text(name);
    double value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error == std::errc() && end == digits.data() + digits.size()) return value;
    throw std::invalid_argument("the option " + name + " must be a number, not " + digits);
  }

 private:
  template <class Class, class... More>
  friend Class* detail::construct(std::span<const StokerOption> given, More&... more);

  void refuse_unknown() const {
    for (const auto& [name, value] : values_) {
      if (!asked_.contains(name)) throw std::invalid_argument("unknown option " + name);
    }
  }

  std::map<std::string, std::string> values_;
  std::set<std::string> asked_;
};

/// A source has a constructor that takes `Options&`, and sets the members.
struct Source {
  virtual ~Source() = default;
  /// Returns a tensor for each field. Their data must last until the next call.
  virtual std::vector<Tensor> read(std::uint64_t id) = 0;
  virtual std::string name(std::uint64_t /*id*/) { return {}; }

  std::uint64_t count = 0;
  std::vector<Field> fields;
  std::vector<const char*> classes;
  std::uint64_t fingerprint = 0;
};

/// An op has a constructor that takes `Options&` and `Type&`, and changes the type to describe its result.
struct Op {
  virtual ~Op() = default;
  /// The result's data must last until the next call.
  virtual Tensor apply(const Tensor& input, std::uint64_t seed) = 0;
};

inline Tensor tensor(StokerDType dtype, std::initializer_list<std::int64_t> shape, const void* data) {
  if (shape.size() > STOKER_MAX_RANK) throw std::length_error("a tensor has too many dimensions");
  Tensor made{dtype, static_cast<std::int32_t>(shape.size()), {}, data};
  std::ranges::copy(shape, made.shape);
  return made;
}

/// Returns the value of a field of bytes or text.
inline Tensor bytes(std::string_view data) { return tensor(STOKER_UINT8, {std::ssize(data)}, data.data()); }

/// Returns the type of a field of tensors. It is ragged if a dimension is STOKER_VARIES.
inline Type type(StokerDType dtype, std::initializer_list<std::int64_t> shape) {
  Type made{std::ranges::count(shape, STOKER_VARIES) > 0 ? STOKER_RAGGED : STOKER_TENSOR,
            dtype,
            tensor(dtype, shape, nullptr).rank,
            {}};
  std::ranges::copy(shape, made.shape);
  return made;
}

inline constexpr Type kBytes{STOKER_BYTES, STOKER_UINT8, 1, {STOKER_VARIES}};
inline constexpr Type kText{STOKER_TEXT, STOKER_UINT8, 1, {STOKER_VARIES}};

namespace detail {

/// Returns a copy of the text, which lasts until the next call.
inline const char* kept(std::string text) {
  static std::string last;
  return (last = std::move(text)).c_str();
}

/// Runs the call, and returns the message of what it throws, since no exception may cross the C interface.
template <class Call>
const char* message_of(const Call& call) {
  try {
    call();
    return nullptr;
  } catch (const std::exception& error) {
    return kept(error.what());
  } catch (...) {
    return "it threw an exception that is not a std::exception";
  }
}

template <class Class, class... More>
Class* construct(std::span<const StokerOption> given, More&... more) {
  Options options(given);
  auto made = std::make_unique<Class>(options, more...);
  options.refuse_unknown();
  return made.release();
}

template <class Class>
const StokerSource* source_table() {
  static const StokerSource table{
      [](const StokerOption* options, std::size_t count, void** state, StokerDataset* dataset) {
        return message_of([&] {
          Source* made = construct<Class>({options, count});
          *state = made;
          *dataset = {made->count,          made->fields.data(),  made->fields.size(),
                      made->classes.data(), made->classes.size(), made->fingerprint};
        });
      },
      [](void* state, std::uint64_t id, Tensor* fields) {
        return message_of([&] {
          auto& source = *static_cast<Source*>(state);
          const std::vector<Tensor> values = source.read(id);
          if (values.size() != source.fields.size())
            throw std::length_error("read must return a tensor for each field");
          std::ranges::copy(values, fields);
        });
      },
      [](void* state, std::uint64_t id) {
        const char* name = nullptr;
        message_of([&] { name = kept(static_cast<Source*>(state)->name(id)); });
        return name;
      },
      [](void* state) { delete static_cast<Source*>(state); }};
  return &table;
}

template <class Class>
const StokerOp* op_table() {
  static const StokerOp table{
      [](const StokerOption* options, std::size_t count, void** state, Type* input) {
        return message_of([&] { *state = static_cast<Op*>(construct<Class>({options, count}, *input)); });
      },
      [](void* state, Tensor* value, std::uint64_t seed) {
        return message_of([&] { *value = static_cast<Op*>(state)->apply(*value, seed); });
      },
      [](void* state) { delete static_cast<Op*>(state); }};
  return &table;
}

template <>
inline const StokerSource* source_table<void>() {
  return nullptr;
}
template <>
inline const StokerOp* op_table<void>() {
  return nullptr;
}

}  // namespace detail
}  // namespace stoker::plugin

/// Defines the library's entry point. Either class may be `void`.
#define STOKER_PLUGIN(name, version, SourceClass, OpClass)                                     \
  extern "C" const StokerPlugin* stoker_plugin() {                                             \
    static const StokerPlugin description{STOKER_PLUGIN_INTERFACE, name, version,              \
                                          stoker::plugin::detail::source_table<SourceClass>(), \
                                          stoker::plugin::detail::op_table<OpClass>()};        \
    return &description;                                                                       \
  }
