add_library(stoker_worker STATIC batch_writer.cpp columns.cpp dealer.cpp forking.cpp job_signals.cpp native_filler.cpp openmp_marks.cpp ring_sizing.cpp slot_writer.cpp template.cpp worker.cpp)
target_link_libraries(stoker_worker PUBLIC stoker_common stoker_ops stoker_sources)

if(STOKER_PYTHON)
  add_subdirectory(python)
endif()
