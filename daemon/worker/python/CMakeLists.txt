file(GLOB sources CONFIGURE_DEPENDS *.cpp)
stoker_extension(_worker ${sources})
target_link_libraries(_worker PRIVATE stoker_worker)
