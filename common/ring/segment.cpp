#include "common/ring/segment.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <boost/interprocess/mapped_region.hpp>
#include <boost/interprocess/shared_memory_object.hpp>
#include <cstring>

#include "common/errors.hpp"
#include "common/resources.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::common {
namespace {

namespace ipc = boost::interprocess;
using proto::concat;
using proto::format_bytes;

/// Lets Boost map a descriptor that came over a socket.
struct Mappable {
  int fd;
  [[nodiscard]] ipc::mapping_handle_t get_mapping_handle() const { return {fd, false}; }
};

/// Makes a POSIX shared memory object and unlinks it. All of a user's segments are created under the same
/// name, since unlinking does not affect a process that has the object open. So if SIGKILL leaves the name
/// behind, the next call removes it.
Fd create_posix() {
  const std::string name = concat("stoker-ring-", ::geteuid());
  for (int attempt = 0; attempt < 8; ++attempt) {
    try {
      const ipc::shared_memory_object object(ipc::create_only, name.c_str(), ipc::read_write,
                                             ipc::permissions(0600));
      ipc::shared_memory_object::remove(name.c_str());
      return Fd::copy_of(object.get_mapping_handle().handle);
    } catch (const ipc::interprocess_exception&) {
      ipc::shared_memory_object::remove(name.c_str());
    }
  }
  return {};
}

struct stat status_of(int fd) {
  struct stat info {};
  if (::fstat(fd, &info) != 0) throw_errno("cannot examine a shared memory segment");
  return info;
}

}  // namespace

Segment Segment::create(std::uint64_t expected_bytes) {
  // Half of the free space is left to the rings that other ranks are making at this moment.
  struct statvfs space {};
  if (::statvfs("/dev/shm", &space) == 0 && space.f_bavail * space.f_frsize / 2 >= expected_bytes) {
    if (Fd file = create_posix()) return Segment(std::move(file));
  }
  Fd file = Fd::checked(::memfd_create("stoker-ring", MFD_CLOEXEC), "cannot make a shared memory segment");
  ::fchmod(file.get(), 0600);
  return Segment(std::move(file));
}

void Segment::check_available(std::uint64_t bytes) {
  const AvailableMemory memory = Resources().available_memory();
  if (bytes <= memory.bytes) return;
  throw OutOfMemory(concat(format_bytes(bytes), " of shared memory is needed, but only ",
                           format_bytes(memory.bytes), " is free within ", memory.limited_by));
}

void Segment::reserve(const proto::Extent& extent) const {
  // A signal makes fallocate undo all its work, so one large call might never finish.
  constexpr std::uint64_t kStep = 8U << 20U;
  for (std::uint64_t done = 0; done < extent.bytes;) {
    const std::uint64_t bytes = std::min(kStep, extent.bytes - done);
    if (::fallocate(fd(), 0, static_cast<off_t>(extent.offset + done), static_cast<off_t>(bytes)) == 0) {
      done += bytes;
    } else if (const int error = errno; error != EINTR) {
      release(extent);
      throw OutOfMemory(concat("cannot reserve ", format_bytes(extent.bytes), " of shared memory beside the ",
                               format_bytes(resident_bytes()), " that the ring has: ", std::strerror(error)));
    }
  }
}

void Segment::release(const proto::Extent& extent) const {
  ::fallocate(fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(extent.offset),
              static_cast<off_t>(extent.bytes));
}

Mapping Segment::map(const proto::Extent& extent, bool populate) const {
  if (extent.bytes == 0) return {};
  if (extent.offset + extent.bytes > static_cast<std::uint64_t>(status_of(fd()).st_size)) {
    throw proto::BadMessage("an extent lies outside the ring");
  }
  try {
    const auto region = std::make_shared<ipc::mapped_region>(
        Mappable{fd()}, ipc::read_write, extent.offset, extent.bytes, nullptr, populate ? MAP_POPULATE : 0);
    return {{region, static_cast<std::byte*>(region->get_address())}, extent};
  } catch (const ipc::interprocess_exception& error) {
    throw OutOfMemory(concat("cannot map ", format_bytes(extent.bytes), " of shared memory: ", error.what()));
  }
}

std::uint64_t Segment::resident_bytes() const {
  return static_cast<std::uint64_t>(status_of(fd()).st_blocks) * 512;
}

}  // namespace stoker::common
