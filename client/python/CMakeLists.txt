stoker_extension(_client binding/handover.cpp binding/interpreter.cpp binding/module.cpp binding/signals.cpp)
target_link_libraries(_client PRIVATE stoker_client_code)
