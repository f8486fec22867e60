target_sources(stoker_sources PRIVATE
  csr_matrix.cpp csv.cpp csv_head.cpp csv_layout.cpp csv_parser.cpp csv_records.cpp libsvm.cpp npy.cpp npz.cpp
  numbers.cpp payload.cpp text.cpp tokens.cpp)
target_link_libraries(stoker_sources PRIVATE stoker_codecs)
