// An input is a byte of options, and then an .npy or .npz file, or the members of a sparse matrix.

#include "daemon/codecs/npy.hpp"

#include <archive.h>
#include <archive_entry.h>

#include "tests/fuzz/tables.hpp"

namespace stoker::fuzz::npy_target {
namespace {

using namespace std::string_literals;

/// Mutated members seldom pass their CRC, so the target can make the archive itself.
constexpr std::uint8_t kMembers = 1;

/// Returns a ZIP archive of the .npy files that lie back to back in `files`. Every other member is deflated.
std::string zip(std::string_view files) {
  std::string bytes(2 * files.size() + 4096, '\0');
  std::size_t used = 0;
  const std::unique_ptr<archive, decltype(&archive_write_free)> writer(archive_write_new(),
                                                                       archive_write_free);
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                            archive_entry_free);
  archive_write_set_format_zip(writer.get());
  archive_write_set_bytes_in_last_block(writer.get(), 1);
  archive_write_open_memory(writer.get(), bytes.data(), bytes.size(), &used);
  archive_entry_set_filetype(entry.get(), AE_IFREG);
  bool stored = false;
  for (const char* name : {"data.npy", "indices.npy", "indptr.npy", "shape.npy", "format.npy"}) {
    if (files.empty()) break;
    const std::string_view file = files.substr(0, files.find(daemon::kNpyMagic, 1));
    files.remove_prefix(file.size());
    stored = !stored;
    (stored ? archive_write_zip_set_compression_store
            : archive_write_zip_set_compression_deflate)(writer.get());
    archive_entry_set_pathname(entry.get(), name);
    archive_entry_set_size(entry.get(), std::ssize(file));
    STOKER_CHECK(archive_write_header(writer.get(), entry.get()) == ARCHIVE_OK);
    archive_write_data(writer.get(), file.data(), file.size());
  }
  STOKER_CHECK(archive_write_close(writer.get()) == ARCHIVE_OK);
  return bytes.substr(0, used);
}

std::vector<std::string> seeds() {
  const std::string plain = npy_bytes("<i4", "2, 3", std::string(24, 'x'));
  const std::string matrix = npy_bytes("<f4", "3,", "abcdefghijkl") + npy_bytes("|u1", "3,", "\4\1\4") +
                             npy_bytes(">i2", "3,", "\0\0\0\3\0\3"s) + npy_bytes("|i1", "2,", "\2\5") +
                             npy_bytes("|S3", "", "csr");
  return {
      "\2" + plain,
      "\2" + npy_bytes("'shape': (2L, 2L, 3L), u'fortran_order': True, 'descr': '>f2'", std::string(24, 'x')),
      "\2" +
          npy_bytes("'descr': [(('t', 'a'), '<u2', (2,)), ('', '|V1'), ('b', [('c', '>U1'), ('d', '|S2')])], "
                    "'fortran_order': False, 'shape': (2,)",
                    std::string(22, 'x')),
      "\2" + zip(plain + plain), "\1" + matrix};
}

/// Decodes the file as decode_npy does, which also accepts arrays that are empty or have no dimension.
void decode(std::string_view file) {
  std::vector<daemon::NpyColumn> columns;
  try {
    daemon::parse_npy(file, "it", columns);
  } catch (const common::BadSample&) {
    return;
  }
  std::vector<std::byte> scratch;
  for (const daemon::NpyColumn& column : columns) {
    const daemon::NpyValues& values = column.values;
    STOKER_CHECK(values.shape.bytes(values.dtype) < file.size());
    check_sample({values.dtype, values.shape, values.dense(scratch)},
                 {proto::FieldKind::tensor, values.dtype, values.shape});
  }
}

bool run(std::string_view input) {
  const bool members = (take_byte(input) & kMembers) != 0;
  decode(input);
  return read_source(R"({"kind": "npy", "path": ")" + save("arrays", members ? zip(input) : input) + "\"}");
}

const Target target{"npy", seeds, run};

}  // namespace
}  // namespace stoker::fuzz::npy_target
