file(GLOB sources CONFIGURE_DEPENDS *.cpp ring/*.cpp)
add_library(stoker_common STATIC ${sources})
target_link_libraries(stoker_common PUBLIC stoker_proto Threads::Threads PRIVATE Boost::headers rt ${CMAKE_DL_LIBS})

# An extension module of the Python package. It exports nothing but its entry point, so that no other
# package's codecs bind to what is linked into it.
function(stoker_extension name)
  nanobind_add_module(${name} NB_STATIC NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN stoker${name}
    ${ARGN} ${PROJECT_SOURCE_DIR}/common/python/convert.cpp)
  target_link_options(${name} PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,now)
  target_compile_options(nanobind-static PRIVATE -w)
  install(TARGETS ${name} DESTINATION stoker)
endfunction()
