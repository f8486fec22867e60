# The helpers' Python modules become string literals, so that they run in any Python that has their libraries.
# Each must be listed after those that it imports.
set(modules "")
foreach(module __init__ conversation block_cache table_columns table_files tables tokenizer)
  file(READ stoker_helpers/${module}.py text)
  string(APPEND modules "{\"${module}\", R\"python(${text})python\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS stoker_helpers/${module}.py)
endforeach()
file(CONFIGURE OUTPUT embedded/helper_modules.inc CONTENT "@modules@" @ONLY)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(stoker_helpers STATIC ${sources})
target_include_directories(stoker_helpers SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
target_link_libraries(stoker_helpers PUBLIC stoker_common PRIVATE stoker_cache)
