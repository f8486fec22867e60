file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(stoker_worker STATIC ${sources})
target_link_libraries(stoker_worker PUBLIC stoker_pipeline PRIVATE ${CMAKE_DL_LIBS})

if(STOKER_PYTHON)
  add_subdirectory(python)
endif()
