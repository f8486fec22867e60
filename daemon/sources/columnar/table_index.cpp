#include "daemon/sources/columnar/table_index.hpp"

#include <atomic>
#include <future>
#include <nlohmann/json.hpp>

#include "common/random.hpp"
#include "proto/address.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

struct DescribedTable {
  TableFile file;
  std::uint64_t fingerprint = 0;
  proto::Document description;
  std::exception_ptr failure;
};

/// Describes the files up to the first that fails.
std::vector<DescribedTable> describe_tables(const std::vector<std::string>& paths, TableAccess& access,
                                            const proto::Document& request, Reporter& reporter) {
  std::vector<DescribedTable> tables(paths.size());
  std::atomic<std::size_t> next = 0;
  std::atomic<bool> has_moved = false;
  const auto describe_some = [&] {
    const auto note = [&] { has_moved = true; };
    TableReader reader(access, {.on_bytes = note, .on_server_wait = note});
    for (std::size_t number = 0; (number = next++) < paths.size();) {
      DescribedTable& table = tables[number];
      try {
        table.file = reader.open(paths[number]);
        table.fingerprint = reader.fingerprint(table.file);
        table.description = reader.ask(table.file, request);
      } catch (...) {
        table.failure = std::current_exception();
        next = paths.size();
      }
    }
  };
  // Most of the time goes in waiting for storage.
  const std::size_t count = std::min<std::size_t>(paths.size(), proto::is_address(paths[0]) ? 32 : 4);
  std::vector<std::future<void>> threads;
  while (threads.size() < count) threads.push_back(std::async(std::launch::async, describe_some));
  for (const std::future<void>& thread : threads) {
    while (thread.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
      if (has_moved.exchange(false))
        reporter.progress(
            proto::concat("counting rows: file ", std::min(next.load(), paths.size()), " of ", paths.size()));
    }
  }
  return tables;
}

}  // namespace

TableIndex index_tables(const std::vector<std::string>& paths, TableAccess& access, TableFields& fields,
                        Reporter& reporter) {
  const proto::Document request(
      nlohmann::json{{"ask", "describe"}, {"columns", fields.columns(fields.all()).json()}});
  TableIndex index;
  for (DescribedTable& table : describe_tables(paths, access, request, reporter)) {
    if (table.failure) std::rethrow_exception(table.failure);
    reporter.opened_file(table.file.shown, table.file.identity);
    std::uint64_t rows = 0;
    for (const nlohmann::json& block : table.description.json().at("blocks")) {
      index.blocks.push_back(
          {index.files.size(), rows, block.at(0), block.at(1), block.at(2), block.at(3), block.at(4)});
      rows += index.blocks.back().rows;
    }
    // Writers leave files with no rows, whose columns have no types.
    if (rows > 0) fields.check_file(table.description, table.file.shown, reporter);
    index.fingerprint = common::derive(index.fingerprint, table.fingerprint);
    index.files.push_back(std::move(table.file));
  }
  return index;
}

}  // namespace stoker::daemon
