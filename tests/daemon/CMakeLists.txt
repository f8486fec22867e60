file(GLOB image_tests CONFIGURE_DEPENDS codecs/*.cpp image/*.cpp ops/*.cpp)
stoker_test(test_images SOURCES ${image_tests} LIBRARIES stoker_image_fixtures PkgConfig::HWY)

stoker_test(test_definitions SOURCES pipeline/definitions_test.cpp LIBRARIES stoker_pipeline stoker_client_code)
