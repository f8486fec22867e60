#include "proto/file_names.hpp"

#include "tests/support/catch.hpp"

namespace stoker::proto::file_names_test {

TEST_CASE("a file's source follows from its name, and a TFRecord may have another extension after its own") {
  CHECK(source_for_name("data/rows.csv.gz") == "csv");
  CHECK(source_for_name("train.tfrecord-00000-of-00004") == "tfrecord");
  CHECK(source_for_name("train.tfrecord.bin") == "tfrecord");
  CHECK(source_for_name("train.tfrecord.tar") == "webdataset");
  CHECK(source_for_name("all.tfrecords/text.bin") == "tokens");
  CHECK_FALSE(source_for_name("train-images-idx3-ubyte.gz"));
}

}  // namespace stoker::proto::file_names_test
