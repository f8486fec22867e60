#include "daemon/sources/files/payload.hpp"

#include <malloc.h>

#include "daemon/cache/bytes.hpp"
#include "daemon/sources/files/file_list.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

CachedFile open_parsed(const std::string& path, const Contents& file, const PayloadBuilder& builder,
                       Cache& cache) {
  const FileState& state = file.state;
  const auto usable = [&](std::string_view payload) { return payload.starts_with(bytes_of(state)); };
  const auto build = [&](const Append& append) {
    append(bytes_of(state));
    PayloadWriter writer(append);
    builder.write(writer);
    writer.flush();
    // Returns freed memory to the system, because every worker would otherwise inherit it.
    ::malloc_trim(0);
    // A file that was only touched is not worth parsing again.
    static_cast<void>(file.confirm());
  };
  const std::string made_from = builder.options.empty() ? path
                                                        : proto::concat(origin_of({path}), " (options ",
                                                                        std::hex, hash(builder.options), ")");
  CachedFile cached =
      cache.open_or_build({builder.kind, made_from, builder.version, usable, build, builder.must_fit});
  cached.payload.remove_prefix(sizeof(state));
  return cached;
}

}  // namespace stoker::daemon
