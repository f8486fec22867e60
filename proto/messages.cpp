#include "proto/messages.hpp"

#include <nlohmann/json.hpp>
#include <utility>

#include "proto/errors.hpp"

namespace stoker::proto {

using Json = nlohmann::json;

/// Throws BadMessage unless the value fits the integer type. The JSON library would cast any number to it,
/// which wraps a large one and is undefined for a float.
template <class T>
void check_integers(const Json& json, const T& /*type*/) {
  if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    const bool fits = json.is_number_unsigned()
                          ? std::in_range<T>(json.get<std::uint64_t>())
                          : json.is_number_integer() && std::in_range<T>(json.get<std::int64_t>());
    if (!fits) throw BadMessage("a message has a value that its integer cannot hold");
  }
}
template <class T>
void check_integers(const Json& json, const std::optional<T>& /*type*/) {
  if (!json.is_null()) check_integers(json, T());
}
template <class T>
void check_integers(const Json& json, const std::vector<T>& /*type*/) {
  for (const Json& item : json) check_integers(item, T());
}

template <class T>
T read_checked(const Json& json) {
  check_integers(json, T());
  return json.get<T>();
}

// The library's macros below use this one to read each member.
#undef NLOHMANN_JSON_FROM
#define NLOHMANN_JSON_FROM(member) \
  nlohmann_json_t.member = read_checked<decltype(nlohmann_json_t.member)>(nlohmann_json_j.at(#member));

/// Reads an enumerator and checks its range. The overloads below replace the library's conversion, which
/// accepts any number.
template <class Enum>
void read_enum(const Json& json, Enum& value, std::size_t count) {
  const auto number = read_checked<std::uint64_t>(json);
  if (number >= count) throw BadMessage("a message has a value that its enumeration lacks");
  value = static_cast<Enum>(number);
}
void from_json(const Json& json, DType& value) { read_enum(json, value, kDTypeNames.size()); }
void from_json(const Json& json, Reason& value) { read_enum(json, value, kReasonNames.size()); }
void from_json(const Json& json, FieldKind& value) { read_enum(json, value, kFieldKindNames.size()); }

void to_json(Json& json, const Document& value) { json = value.json(); }
void from_json(const Json& json, Document& value) { value = Document(json); }
void to_json(Json& json, const Shape& value) { json = std::vector(value.dims().begin(), value.dims().end()); }
void from_json(const Json& json, Shape& value) {
  value = Shape(read_checked<std::vector<std::int64_t>>(json));
}

}  // namespace stoker::proto

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<T>());
  }
};

namespace stoker::proto {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FieldType, kind, dtype, shape, sequence)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Field, name, type)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RingShape, capacity, workers, runs, message_bytes, readers)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StreamShape, lanes, cursor_words, endless)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RowBlocks, rows, mixed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Cause, reason, message, detail, pid, signal, sample, sample_name,
                                   traceback, reopening_helps, needs_fresh_workers)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Restarts, total, epoch, in_epoch)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Healed, text, restarts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WorkerStatus, id, pid, sample, sample_name, sample_seconds, activity,
                                   memory_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ConsumerStatus, pid, samples, samples_per_second, waiting)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Stages, storage, read, decode, ops, idle)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OpStatus, name, fraction)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(QueueStatus, id, state, source, share, progress, capacity, ready,
                                   ring_bytes, samples, samples_loaded, samples_per_second, seconds,
                                   fractions, ops, functions, bottleneck, diagnosis, restarts, error,
                                   consumers, workers, readers)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PastError, queue, source, time, error)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Status, pid, version, socket, max_ring_bytes, queues, errors)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Share, name, rank, identity)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Limits, soft, hard, nice, scheduling_policy, scheduling_priority,
                                   io_priority, oom_score_adj, umask, memory_policy, memory_nodes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SnapshotIds, trainer, pid)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Open, spec, workers, environment, cpus, command, snapshot,
                                   closes_gracefully, restarts, share, capacity, allowance, limits,
                                   can_replace_daemon)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WorkerSetup, spec, ring, worker, files, cpus)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Opened, ring, count, fingerprint, fields, classes, consumer, timeout,
                                   files, stream, blocks)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Progress, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Warning, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Refused, text, by_daemon)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Killed, cause)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StartWorker, worker)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WorkerStarted, worker, pid)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(AskStatus, own)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Stop, force)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KillQueue, queue)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Ticket, epoch, step, position, rows, real_rows, key, lane, payload_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BatchRequest, ticket, ids, payload)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Join, consumer, share_timeout)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ScheduleBatch, handle, request, fetch)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BatchScheduled, handle, slot, number)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Release, handle)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MemberDropped, why)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StartTemplate, keep_snapshot)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TemplateStarted, pid)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Exit, pid, signal, code, out_of_memory, peak_memory)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(AskNames, number, ids, consumer)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Names, number, names, consumer)

namespace {

template <std::size_t Index = 0>
Message read_alternative(std::size_t index, const Json& body) {
  if constexpr (Index == std::variant_size_v<Message>) {
    throw BadMessage("a message is of no known type");
  } else {
    if (index == Index) return body.get<std::variant_alternative_t<Index, Message>>();
    return read_alternative<Index + 1>(index, body);
  }
}

}  // namespace

std::optional<std::string> find_changed_file(const FileVersions& before, const FileVersions& now) {
  for (const auto& [path, version] : now) {
    const auto known = before.find(path);
    if (known != before.end() && known->second != version) return path;
  }
  return std::nullopt;
}

std::string encode(const Message& message) {
  const Json body = std::visit([](const auto& alternative) { return Json(alternative); }, message);
  return Document(Json::array({message.index(), body})).pack();
}

Message decode(std::string_view bytes) {
  const Document document = Document::unpack(bytes);
  try {
    return read_alternative(read_checked<std::size_t>(document.json().at(0)), document.json().at(1));
  } catch (const Json::exception& error) {
    throw BadMessage(concat("a message is malformed: ", error.what()));
  } catch (const BadSpec& error) {
    throw BadMessage(concat("a message is malformed: ", error.what()));
  }
}

Document to_document(const Status& status) { return Document(Json(status)); }
Document to_document(const std::vector<Status>& statuses) { return Document(Json(statuses)); }
Document to_document(const QueueStatus& status) { return Document(Json(status)); }

}  // namespace stoker::proto
