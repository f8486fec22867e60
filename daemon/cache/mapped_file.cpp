#include "daemon/cache/mapped_file.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

namespace stoker::daemon {

std::optional<MappedFile> MappedFile::of(int fd) {
  struct stat info {};
  if (::fstat(fd, &info) != 0) return std::nullopt;
  MappedFile mapping;
  const auto size = static_cast<std::size_t>(info.st_size);
  if (size == 0) return mapping;
  // The mapping is private because some FUSE filesystems refuse shared ones. It is never written, so its
  // pages are shared anyway.
  void* data = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0);
  if (data == MAP_FAILED) return std::nullopt;
  mapping.data_ = {static_cast<char*>(data), Unmap{size}};
  return mapping;
}

void MappedFile::Unmap::operator()(char* data) const { ::munmap(data, size); }

}  // namespace stoker::daemon
