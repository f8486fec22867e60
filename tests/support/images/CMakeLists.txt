find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
pkg_check_modules(WEBP_ENCODER REQUIRED IMPORTED_TARGET libwebp libwebpmux)

function(stoker_has_pillow result python)
  execute_process(COMMAND ${python} -c "import PIL, numpy" RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(NOT status EQUAL 0)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(STOKER_PILLOW_PYTHON python3 VALIDATOR stoker_has_pillow DOC "A Python that has Pillow and NumPy")

add_library(stoker_image_fixtures STATIC encode.cpp harness.cpp jpeg_peers.cpp)
target_link_libraries(stoker_image_fixtures
  PUBLIC stoker_pipeline stoker_codecs stoker_test_support PRIVATE JPEG::JPEG PNG::PNG PkgConfig::WEBP_ENCODER)
target_compile_definitions(stoker_image_fixtures PRIVATE
  PILLOW_PYTHON="$<$<BOOL:${STOKER_PILLOW_PYTHON}>:${STOKER_PILLOW_PYTHON}>"
  PILLOW_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/pillow.py")
target_compile_options(stoker_image_fixtures PRIVATE -O1)
