find_package(CURL 7.75 REQUIRED)
find_package(pugixml REQUIRED)
pkg_check_modules(INIH REQUIRED IMPORTED_TARGET inih)
pkg_check_modules(NETTLE REQUIRED IMPORTED_TARGET nettle)

# The script that asks botocore for keys becomes a string literal.
file(READ aws/ask_botocore.py ask_botocore)
file(CONFIGURE OUTPUT embedded/ask_botocore.inc CONTENT "R\"python(@ask_botocore@)python\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS aws/ask_botocore.py)

# libcurl is loaded at its first use, so only its headers are needed here.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX curl_anchor)
add_library(stoker_remote STATIC ${sources})
target_include_directories(stoker_remote SYSTEM PRIVATE ${CURL_INCLUDE_DIRS} ${CMAKE_CURRENT_BINARY_DIR}/embedded)
target_link_libraries(stoker_remote PUBLIC stoker_cache stoker_common
  PRIVATE PkgConfig::INIH PkgConfig::NETTLE pugixml::pugixml Threads::Threads ${CMAKE_DL_LIBS})

if(SKBUILD)
  add_library(stoker_curl MODULE http/curl_anchor.cpp)
  target_link_libraries(stoker_curl PRIVATE CURL::libcurl)
  install(TARGETS stoker_curl DESTINATION stoker/lib)
  add_dependencies(stoker_remote stoker_curl)
endif()
