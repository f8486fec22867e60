#include "daemon/sources/columnar/table_reader.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "common/errors.hpp"
#include "common/random.hpp"
#include "daemon/cache/hash.hpp"
#include "daemon/sources/files/data_file.hpp"
#include "proto/address.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;

constexpr std::uint64_t kTableStartBytes = 512;

/// Returns no descriptor for a file on a server.
common::Fd open_table(const TableFile& file) {
  if (file.target) return {};
  common::Fd descriptor = common::open_file(file.real_path.c_str(), O_RDONLY | O_NONBLOCK);
  if (!descriptor) throw FileChanged::gone(file.shown);
  return descriptor;
}

/// Throws FileChanged unless the file has the bytes that it had when it was opened.
void confirm_table(TableFile& file, int descriptor) {
  if (descriptor >= 0) static_cast<void>(file.watch.confirm(descriptor, file.shown));
}

void check_table_start(std::string_view start, std::string_view format, const std::string& shown) {
  using namespace std::string_view_literals;
  const bool is_parquet = start.starts_with("PAR1") || start.starts_with("PARE");
  const bool is_arrow = start.starts_with("ARROW1") || start.starts_with("\xff\xff\xff\xff"sv);
  if (format == "parquet" ? is_parquet : is_arrow) return;
  if (start.empty()) throw DamagedTable(shown + " is empty, as a failed download leaves a file");
  if (is_parquet || is_arrow)
    throw DamagedTable(shown +
                       (is_parquet ? " is Parquet: read it with parquet" : " is Arrow: read it with arrow"));
  if (const auto found = describe_mistaken_file(start))
    throw DamagedTable(concat(shown, " is not ", format == "parquet" ? "Parquet" : "Arrow", " but ", *found));
  // Arrow's stream format had no mark at its start before version 0.15.
  if (format == "parquet") throw DamagedTable(shown + " is not Parquet: it does not start with PAR1");
}

}  // namespace

TableFile TableReader::open(const std::string& path) {
  TableFile file{proto::without_secrets(path), {}};
  std::string start;
  if (proto::is_address(path)) {
    file.target = access_->locator.locate(path);
    run_requests({{.target = &*file.target, .end = kTableStartBytes, .done = [&](Outcome& outcome) {
                     if (outcome.beyond_end) return;
                     outcome.check();
                     file.version = std::move(outcome.version);
                     start = std::move(outcome.body);
                   }}});
    file.identity =
        hash(concat(unsigned_url(file.target->url), " ", file.version.tag, " ", file.version.size));
  } else {
    std::error_code error;
    file.real_path = std::filesystem::canonical(path, error);
    struct stat info {};
    if (error || ::stat(file.real_path.c_str(), &info) != 0)
      throw BadSpec(concat("cannot open ", path, ": ", error.message()));
    if (!S_ISREG(info.st_mode)) check_data_file(path, info);
    file.version.size = static_cast<std::uint64_t>(info.st_size);
    file.watch = FileWatch(path, info);
    file.identity = common::derive(hash(file.real_path), file.watch.version());
    start = read(file, 0, std::min(file.version.size, kTableStartBytes));
  }
  check_table_start(start, access_->format, file.shown);
  file.identity = common::derive(file.identity, file.start_hash = hash(start));
  return file;
}

std::uint64_t TableReader::fingerprint(TableFile& file) {
  const std::uint64_t size = std::min<std::uint64_t>(file.version.size, 16384);
  return common::derive(common::derive(file.start_hash, file.version.size),
                        hash(read(file, file.version.size - size, size)));
}

proto::Document TableReader::ask(TableFile& file, const proto::Document& request) {
  proto::Document header;
  ask(
      file, [&] { return request; },
      [&](Conversation::Message& reply) {
        header = reply.header;
        return false;
      });
  return header;
}

void TableReader::ask(TableFile& file, const std::function<proto::Document()>& make_request,
                      const OnReply& on_reply) {
  const common::Fd descriptor = open_table(file);
  try {
    access_->helper.talk(hooks_.on_idle, [&](Conversation& conversation) {
      nlohmann::json request = make_request().json();
      request.update({{"format", access_->format},
                      {"file", file.identity},
                      {"size", file.version.size},
                      {"workers", helper_settings().workers}});
      // Not every Python can make a memory file, so the helper gets one in case it has a block to decode.
      const auto memory =
          common::Fd::checked(::memfd_create("stoker-block", MFD_CLOEXEC), "cannot read " + file.shown);
      const std::array descriptors{memory.get(), descriptor.get()};
      conversation.send(proto::Document(std::move(request)), {},
                        std::span(descriptors).first(descriptor ? 2 : 1));
      if (on_reply || file.target) converse(conversation, file, descriptor.get(), on_reply);
    });
  } catch (const HelperFailed& error) {
    // Cutting a file short kills a helper that has mapped it.
    confirm_table(file, descriptor.get());
    throw BadSpec(concat(file.shown, ": ", error.what()));
  }
}

void TableReader::converse(Conversation& conversation, TableFile& file, int descriptor,
                           const OnReply& on_reply) {
  for (;;) {
    Conversation::Message reply = conversation.receive();
    hooks_.on_bytes();
    if (!reply.header["progress"].is_null()) continue;
    if (const proto::Document range = reply.header["fetch"]; !range.is_null()) {
      conversation.send({}, {fetch(file, range.json().at(0), range.json().at(1))});
      continue;
    }
    confirm_table(file, descriptor);
    if (const auto damage = reply.header["damage"].text())
      throw DamagedTable(concat(file.shown, " cannot be read: ", *damage));
    if (const auto mismatch = reply.header["mismatch"].text())
      throw BadSpec(concat(file.shown, " cannot be read: ", *mismatch));
    if (!on_reply || !on_reply(reply)) return;
    conversation.note_progress();
  }
}

std::string TableReader::read(TableFile& file, std::uint64_t offset, std::uint64_t size) {
  if (file.target) return fetch(file, offset, size);
  const common::Fd descriptor = open_table(file);
  std::string bytes(size, '\0');
  if (common::read_fully(descriptor.get(), offset, bytes) < 0)
    common::throw_errno("cannot read " + file.shown);
  confirm_table(file, descriptor.get());
  return bytes;
}

std::string TableReader::fetch(const TableFile& file, std::uint64_t offset, std::uint64_t size) {
  // A server sends several ranges at once faster than it sends one.
  const std::uint64_t step = std::max<std::uint64_t>(size / 8, 4U << 20U);
  std::string bytes(size, '\0');
  std::vector<Get> requests;
  for (std::uint64_t begin = 0; begin < size; begin += step) {
    requests.push_back({.target = &file.target.value(),
                        .begin = offset + begin,
                        .end = offset + std::min(begin + step, size),
                        .expected = &file.version,
                        .take = [&bytes, at = begin](std::string_view piece) mutable {
                          at += piece.copy(bytes.data() + at, bytes.size() - at);
                        }});
  }
  run_requests(std::move(requests));
  return bytes;
}

void TableReader::run_requests(std::vector<Get> requests) {
  if (!client_) client_.emplace(access_->timeout, answered_);
  try {
    for (Get& request : requests) client_->add(std::move(request));
    while (client_->unfinished() > 0) {
      hooks_.on_server_wait();
      client_->step();
    }
  } catch (...) {
    // The unfinished requests refer to the caller's variables.
    client_.reset();
    throw;
  }
  answered_ = true;
}

}  // namespace stoker::daemon
