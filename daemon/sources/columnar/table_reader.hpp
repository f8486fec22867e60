#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "daemon/helpers/python_helper.hpp"
#include "daemon/remote/http/http_client.hpp"
#include "daemon/sources/files/file_watch.hpp"

namespace stoker::daemon {

/// A file cannot be read as a table of the right kind. The message names it.
class DamagedTable : public proto::BadSpec {
 public:
  using BadSpec::BadSpec;
};

/// What all the readers of one Parquet or Arrow dataset share. Any thread may use it.
struct TableAccess {
  TableAccess(std::string_view own_format, common::Seconds own_timeout)
      : format(own_format), timeout(own_timeout) {}

  std::string format;  ///< It is "parquet" or "arrow".
  common::Seconds timeout;
  Locator locator;
  PythonHelper helper{"tables", "the process that runs pyarrow"};
};

/// One version of a file, on a disk or on a server.
struct TableFile {
  std::string shown;
  Version version;
  std::uint64_t identity = 0;  ///< It differs between files, and between the versions of one.
  std::uint64_t start_hash = 0;
  std::optional<Target> target{};  ///< It is set if the file is on a server, and the next two if it is not.
  std::string real_path{};
  FileWatch watch{};
};

/// Sends requests to the helper that runs pyarrow. If a file is on a server, it fetches the ranges that the
/// helper asks for. Only one thread may use it. Its methods throw DamagedTable, FileChanged, RemoteError, and
/// BadSpec for any other fault.
class TableReader {
 public:
  /// Each of these may throw.
  struct Hooks {
    std::function<void()> on_bytes = [] {};
    std::function<void()> on_server_wait = [] {};
    std::function<void()> on_idle = [] {};
  };
  /// Receives a reply, and returns whether more will follow.
  using OnReply = std::function<bool(Conversation::Message& reply)>;

  TableReader(TableAccess& access, Hooks hooks) : access_(&access), hooks_(std::move(hooks)) {}

  TableFile open(const std::string& path);
  /// Returns a hash of the file's size and of both its ends, which a copy of it has too.
  std::uint64_t fingerprint(TableFile& file);
  /// Sends a request of stoker_helpers/tables.py. `make_request` is called again if the helper has to be
  /// replaced. Without `on_reply` it does not wait, unless the helper may need bytes from a server.
  void ask(TableFile& file, const std::function<proto::Document()>& make_request, const OnReply& on_reply);
  /// Returns the header of the request's only reply.
  proto::Document ask(TableFile& file, const proto::Document& request);
  /// Ends the connections to servers. That must be done before the process forks.
  void disconnect() { client_.reset(); }

 private:
  void converse(Conversation& conversation, TableFile& file, int descriptor, const OnReply& on_reply);
  std::string read(TableFile& file, std::uint64_t offset, std::uint64_t size);
  std::string fetch(const TableFile& file, std::uint64_t offset, std::uint64_t size);
  void run_requests(std::vector<Get> requests);

  TableAccess* access_;
  Hooks hooks_;
  std::optional<HttpClient> client_;
  bool answered_ = false;
};

}  // namespace stoker::daemon
