#include <algorithm>
#include <stoker/errors.hpp>
#include <stoker/loader.hpp>

#include "client/src/api/encoding.hpp"
#include "client/src/order/stream.hpp"
#include "proto/bytes_list.hpp"

namespace stoker {

using proto::concat;

namespace {

std::string_view accessor_for(proto::FieldKind kind) {
  if (kind == proto::FieldKind::bytes_list) return "strings()";
  return is_list(kind) ? "list()" : kind == proto::FieldKind::sparse ? "sparse()" : "[]";
}

}  // namespace

struct Batch::Contents {
  /// Returns the field's index. Throws Error if there is none, or if it needs another accessor than `kind`
  /// does.
  [[nodiscard]] std::size_t find(std::string_view wanted, proto::FieldKind kind) const {
    const std::vector<proto::Field>& fields = data->queue->fields;
    for (std::size_t index = 0; index < fields.size(); ++index) {
      if (fields[index].name != wanted) continue;
      const proto::FieldKind own = fields[index].type.kind;
      if (accessor_for(own) == accessor_for(kind)) return index;
      throw Error(concat("the field \"", wanted, "\" is ",
                         is_list(own)                      ? "a list"
                         : own == proto::FieldKind::sparse ? "sparse"
                                                           : "one tensor",
                         ": read it with ", accessor_for(own),
                         own == proto::FieldKind::bytes ? ", or decode it" : ""));
    }
    std::vector<std::string_view> names(fields.size());
    std::transform(fields.begin(), fields.end(), names.begin(),
                   [](const proto::Field& each) -> std::string_view { return each.name; });
    throw Error(concat("the batch has no field \"", wanted, "\"; name ", proto::alternatives(names)));
  }

  std::shared_ptr<client::BatchData> data;
  std::vector<std::vector<Tensor>> tensors;
};

const Tensor& Batch::operator[](std::string_view field) const {
  return contents_->tensors[contents_->find(field, proto::FieldKind::tensor)].front();
}

const std::vector<Tensor>& Batch::list(std::string_view field) const {
  return contents_->tensors[contents_->find(field, proto::FieldKind::ragged)];
}

Sparse Batch::sparse(std::string_view field) const {
  const std::size_t index = contents_->find(field, proto::FieldKind::sparse);
  const std::vector<Tensor>& parts = contents_->tensors[index];
  return {
      parts[0], parts[1], parts[2], {std::ssize(ids()), contents_->data->queue->fields[index].type.shape[0]}};
}

std::vector<std::vector<std::string_view>> Batch::strings(std::string_view field) const {
  const std::size_t index = contents_->find(field, proto::FieldKind::bytes_list);
  const client::BatchData& data = *contents_->data;
  std::vector<std::vector<std::string_view>> rows;
  for (const proto::Part& part : data.parts) {
    if (part.field == index)
      rows.push_back(proto::split_bytes_list({data.data(part), part.shape.bytes(part.dtype)}));
  }
  return rows;
}

bool Batch::contains(std::string_view field) const {
  const std::vector<proto::Field>& fields = contents_->data->queue->fields;
  return std::any_of(fields.begin(), fields.end(),
                     [&](const proto::Field& each) { return each.name == field; });
}

std::uint64_t Batch::epoch() const { return contents_->data->request.ticket.epoch; }

std::uint64_t Batch::step() const { return contents_->data->request.ticket.step; }

std::span<const std::int64_t> Batch::ids() const { return contents_->data->request.ids; }

std::span<const std::uint8_t> Batch::valid() const { return contents_->data->valid; }

Loader::Iterator::Iterator(client::Stream& stream)
    : stream_(&stream), pass_(std::make_shared<client::Pass>()) {}

const std::optional<Batch>& Loader::Iterator::current() const {
  while (!batch_ && !pass_->ended) {
    if (auto data = stream_->poll(pass_)) batch_ = wrap(std::move(data));
  }
  return batch_;
}

Loader::Iterator& Loader::Iterator::operator++() {
  current();
  batch_.reset();
  return *this;
}

Loader::Loader(const Spec& spec)
    : stream_(std::make_unique<client::Stream>(client::make_request(client::to_document(spec)),
                                               client::Hooks(), client::SpecSampler(spec))) {}

Loader::Loader(Loader&& other) noexcept = default;
Loader& Loader::operator=(Loader&& other) noexcept = default;

Loader::~Loader() {
  try {
    close();
  } catch (const std::exception&) {
    // The connection ends all the same, and the queue with it.
  }
}

Loader::Iterator Loader::begin() { return Iterator(stream()); }

std::size_t Loader::size() const {
  const auto locked = stream().lock();
  return stream().steps();
}

std::uint64_t Loader::epoch() const {
  const auto locked = stream().lock();
  return stream().cursor().epoch;
}

void Loader::set_epoch(std::uint64_t epoch) {
  const auto locked = stream().lock();
  stream().set_epoch(epoch);
}

std::string Loader::state_dict() const {
  const auto locked = stream().lock();
  return stream().state();
}

void Loader::load_state_dict(std::string_view state) {
  const auto locked = stream().lock();
  try {
    const proto::Document parsed = proto::Document::parse(state);
    stream().restore(client::with_public_errors([&] { return stream().order().load(parsed); }));
  } catch (const proto::BadSpec& error) {
    throw SpecError(concat("the saved state cannot be read: ", proto::printable(error.what())));
  }
}

Batch Loader::fetch(std::span<const std::int64_t> ids) {
  if (stream().opened().stream) throw SpecError("fetch needs random access, which a stream lacks");
  return wrap(stream().fetch(ids, epoch()));
}

std::vector<std::string> Loader::names(std::span<const std::int64_t> ids) const {
  return stream().names(ids);
}

std::vector<Field> Loader::fields() const {
  std::vector<Field> fields;
  for (const auto& [field, type] : stream().opened().fields) {
    const bool strings = type.kind == proto::FieldKind::bytes_list;
    fields.push_back({field,
                      type.dtype ? std::optional(static_cast<DType>(*type.dtype)) : std::nullopt,
                      {type.shape.dims().begin(), type.shape.dims().end()},
                      is_list(type.kind) && !strings,
                      type.kind == proto::FieldKind::text,
                      type.kind == proto::FieldKind::sparse,
                      strings});
  }
  return fields;
}

const std::vector<std::string>& Loader::classes() const { return stream().opened().classes; }

std::string Loader::stats() const { return to_document(stream().status()).dump(); }

void Loader::close() {
  if (!stream_) return;
  stream_->close();
  for (const std::string& text : stream_->take_last_messages().warnings) client::print_warning(text);
}

Batch Loader::wrap(std::shared_ptr<client::BatchData> data) {
  auto contents = std::make_shared<Batch::Contents>();
  contents->tensors.resize(data->queue->fields.size());
  for (const proto::Part& part : data->parts) {
    contents->tensors[part.field].emplace_back(
        std::shared_ptr<std::byte>(data, data->data(part)), static_cast<DType>(part.dtype),
        std::vector(part.shape.dims().begin(), part.shape.dims().end()));
  }
  contents->data = std::move(data);
  return Batch(std::move(contents));
}

client::Stream& Loader::stream() const {
  if (!stream_) throw Error("the loader has been moved from");
  return *stream_;
}

}  // namespace stoker
