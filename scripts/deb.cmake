# This file defines the Debian package that scripts/package builds. It holds all that `cmake --install`
# installs.
set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/deb_layout.cmake)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "data loader that keeps training jobs fed")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION [[
A daemon's worker processes decode samples straight into shared memory, and
the trainer reads that memory as tensors.

This package has the daemon, its systemd user unit, the stoker command, and
the C++ library with its headers. The Python client comes as a wheel.]])
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# libcurl is loaded at its first use, so dpkg-shlibdeps cannot find that dependency.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libcurl4 (>= 7.75)")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS ffmpeg)
# This also runs ldconfig when the package is installed or removed.
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER unspecified CACHE STRING "The Debian package's Maintainer, as Name <address>")
include(CPack)
