stoker_test(test_core
  SOURCES meter_test.cpp notices_test.cpp plan_test.cpp protocol_test.cpp queue_machine_test.cpp resources_test.cpp
  LIBRARIES stoker_client_code stoker_queue_machine)
