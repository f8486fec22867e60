#include "daemon/worker/inherited_state.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "common/fd.hpp"
#include "common/processes.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// Output that is captured in a file must go on at the offset that all processes share.
bool is_standard_output(const struct stat& file) {
  return std::ranges::any_of(std::array{STDOUT_FILENO, STDERR_FILENO}, [&](int fd) {
    struct stat output {};
    return ::fstat(fd, &output) == 0 && output.st_dev == file.st_dev && output.st_ino == file.st_ino;
  });
}

/// Returns the paths of the loaded libraries that may be OpenMP or BLAS.
std::vector<std::string> threaded_libraries() {
  const auto add = [](dl_phdr_info* library, std::size_t /*size*/, void* paths) {
    constexpr std::array kWords{"omp", "blas", "libmkl_rt", "libblis"};
    const std::string name = std::filesystem::path(library->dlpi_name).filename();
    if (std::ranges::any_of(kWords, [&](const char* word) { return name.find(word) != std::string::npos; }))
      static_cast<std::vector<std::string>*>(paths)->emplace_back(library->dlpi_name);
    return 0;
  };
  std::vector<std::string> paths;
  ::dl_iterate_phdr(add, &paths);
  return paths;
}

}  // namespace

ReadableFiles::ReadableFiles() {
  for (const int fd : common::open_descriptors()) {
    const int flags = ::fcntl(fd, F_GETFL);
    struct stat file {};
    if ((flags & O_ACCMODE) == O_WRONLY || (flags & O_PATH) != 0 || ::fstat(fd, &file) != 0) continue;
    if (S_ISREG(file.st_mode) && !is_standard_output(file)) fds_.push_back(fd);
  }
}

void ReadableFiles::reopen() const {
  constexpr int kKeptFlags = O_ACCMODE | O_APPEND | O_NONBLOCK | O_DIRECT | O_SYNC | O_NOATIME;
  for (const int fd : fds_) {
    const std::string path = proto::concat("/proc/self/fd/", fd);
    const common::Fd own = common::open_file(path.c_str(), ::fcntl(fd, F_GETFL) & kKeptFlags);
    // A file that may not be opened again stays shared, as it is under torch's loader.
    if (!own) continue;
    ::lseek(own.get(), ::lseek(fd, 0, SEEK_CUR), SEEK_SET);
    ::dup3(own.get(), fd, (::fcntl(fd, F_GETFD) & FD_CLOEXEC) != 0 ? O_CLOEXEC : 0);
  }
}

void use_one_compute_thread() {
  // The wheels of NumPy and SciPy rename OpenBLAS's functions.
  constexpr std::array kSetters{"omp_set_num_threads",
                                "openblas_set_num_threads",
                                "openblas_set_num_threads64_",
                                "scipy_openblas_set_num_threads",
                                "scipy_openblas_set_num_threads64_",
                                "MKL_Set_Num_Threads",
                                "bli_thread_set_num_threads",
                                "flexiblas_set_num_threads"};
  std::set<void*> setters;
  for (const std::string& path : threaded_libraries()) {
    void* library = ::dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) continue;
    for (const char* name : kSetters) setters.insert(::dlsym(library, name));
  }
  setters.erase(nullptr);
  // BLIS takes 64 bits, and the others read only the low 32 of them.
  for (void* setter : setters) reinterpret_cast<void (*)(std::int64_t)>(setter)(1);
}

}  // namespace stoker::daemon
