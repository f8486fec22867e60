#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "common/errors.hpp"
#include "common/fd.hpp"
#include "daemon/sources/folders/folder_index.hpp"
#include "daemon/sources/folders/folder_scan.hpp"
#include "tests/daemon/sources/fixtures.hpp"
#include "tests/daemon/sources/source_fixture.hpp"
#include "tests/support/catch.hpp"

namespace stoker::test {
namespace {

namespace fs = std::filesystem;
using daemon::FolderIndex;
using Names = std::vector<std::string>;
using Labels = std::vector<std::int64_t>;

struct FolderFixture : SourceFixture {
  fs::path root = dir / "train";

  /// Each file holds its own relative path.
  void add(const Names& paths) const {
    for (const std::string& path : paths) write_file(root / path, path);
  }
  auto load(const std::string& classes = "null") {
    return open(R"({"kind": "image_folder", )" + option("path", root) + R"(, "classes": )" + classes + "}");
  }
  Names paths() {
    const auto source = load();
    Names found;
    for (std::uint64_t id = 0; id < source->info().count; ++id) {
      found.emplace_back(source->name(id).substr(root.string().size() + 1));
    }
    return found;
  }
  Labels labels(const std::string& classes = "null") {
    const auto source = load(classes);
    Labels found;
    for (std::uint64_t id = 0; id < source->info().count; ++id)
      found.push_back(read_sample(*source, id).label);
    return found;
  }
  [[nodiscard]] bool scanned() const { return heard.count("scanning") > 0; }
};

TEST_CASE_METHOD(FolderFixture, "an image folder's classes and samples come in torchvision's order") {
  const Names expected{"Zebra/1.png", "cat/10.jpg",    "cat/2.JPEG",    "cat/B.WebP",       "cat/z.bmp",
                       "cat/a/1.tif", "cat/a b/1.pgm", "cat/a/b/1.ppm", "cat/x.jpg/1.tiff", "cat-2/1.jpg"};
  add(Names(expected.rbegin(), expected.rend()));
  add({"cat/notes.txt", "cat/._1.gif", "cat/jpg"});
  CHECK(paths() == expected);
  CHECK(labels() == Labels{0, 1, 1, 1, 1, 1, 1, 1, 1, 2});
  const auto descriptors = open_descriptors();
  const auto source = load();
  CHECK(source->info().classes == Names{"Zebra", "cat", "cat-2"});
  CHECK(source->info().fields.at(0).type == proto::FieldType::of_bytes());
  for (std::size_t id = 0; id < expected.size(); ++id) CHECK(read_sample(*source, id).image == expected[id]);
  CHECK(open_descriptors() == descriptors);
  CHECK(heard.warnings.empty());
}

TEST_CASE_METHOD(FolderFixture, "file names are any bytes, in the order that Python gives them") {
  const Names expected{"a/\n.jpg", "a/z.jpg", "a/é.jpg", "a/猫.jpg", "a/\x80.jpg", "a/\xff.jpg", "a/😀.jpg"};
  add(expected);
  CHECK(paths() == expected);
  CHECK(read_sample(*load(), 5).image == expected[5]);
}

TEST_CASE_METHOD(FolderFixture, "hidden files and folders are neither samples nor classes") {
  add({"a/1.jpg", "a/._1.jpg", "a/.DS_Store", "a/.ipynb_checkpoints/1.jpg", "a/__MACOSX/1.jpg",
       "__MACOSX/a/1.jpg", ".ipynb_checkpoints/1.jpg"});
  CHECK(paths() == Names{"a/1.jpg"});
  CHECK(load()->info().classes == Names{"a"});
}

TEST_CASE_METHOD(FolderFixture, "every open warns of the images in class folders that are not samples") {
  const std::string overlooked = GENERATE("a/2.gif", "a/b/2.JFIF", "a/.2.jpg");
  add({"a/1.jpg", overlooked, "b/1.jpg", "b/2.avif", "logo.gif"});
  for (int opens = 0; opens < 2; ++opens) {
    heard.warnings.clear();
    CHECK(load()->info().count == 2);
    REQUIRE(heard.warnings.size() == 1);
    CHECK_THAT(heard.warnings[0], has(overlooked + " is left out, with 1 more"));
  }
}

TEST_CASE_METHOD(FolderFixture, "symbolic links are followed, and loops are not") {
  add({"a/1.jpg"});
  fs::create_directory_symlink("a", root / "b");
  fs::create_symlink("1.jpg", root / "a/2.jpg");
  fs::create_directory_symlink(".", root / "a/self");
  fs::create_directory_symlink("..", root / "a/up");
  fs::create_symlink("knot", root / "a/knot");
  CHECK(paths() == Names{"a/1.jpg", "a/2.jpg", "b/1.jpg", "b/2.jpg"});
}

TEST_CASE_METHOD(FolderFixture, "a broken link is noticed once it leads to a folder") {
  add({"a/1.jpg"});
  fs::create_directory_symlink(dir / "disk", root / "b");
  CHECK(paths() == Names{"a/1.jpg"});
  write_file(dir / "disk/1.jpg", "");
  CHECK(paths() == Names{"a/1.jpg", "b/1.jpg"});
}

TEST_CASE_METHOD(FolderFixture, "numbered classes out of order are warned of at every open") {
  add({"1/a.jpg", "2/a.jpg"});
  load();
  CHECK(heard.warnings.empty());
  add({"10/a.jpg"});
  for (const bool first : {true, false}) {
    CHECK(load()->info().classes == Names{"1", "10", "2"});
    CHECK(scanned() == first);
    REQUIRE(heard.warnings.size() == 1);
    CHECK_THAT(heard.warnings[0], has("10 comes before 2") && has("classes="));
  }
  CHECK(labels(R"(["1", "2", "10"])") == Labels{0, 2, 1});
  CHECK(heard.warnings.empty());
}

TEST_CASE_METHOD(FolderFixture, "an empty class folder keeps its label, and is warned of at every open") {
  add({"ant/1.jpg", "bee/notes.txt", "cat/1.jpg"});
  for (const bool first : {true, false}) {
    CHECK(labels() == Labels{0, 2});
    CHECK(scanned() == first);
    REQUIRE(heard.warnings.size() == 1);
    CHECK_THAT(heard.warnings[0], has("no images (bee)"));
  }
}

TEST_CASE_METHOD(FolderFixture,
                 "classes carries labels over to a folder that lacks one, with the same index") {
  add({"ant/1.jpg", "cat/1.jpg"});
  CHECK(labels(R"(["cat", "bee", "ant"])") == Labels{2, 0});
  CHECK(labels(R"({"ant": 7, "bee": 1, "cat": 7})") == Labels{7, 7});
  CHECK_FALSE(scanned());
  CHECK(load(R"({"ant": 2, "bee": 0, "cat": 1})")->info().classes == Names{"bee", "cat", "ant"});
  CHECK_THROWS_WITH(load(R"(["ant"])"), has(root) && has("does not list (cat)"));
  CHECK_THROWS_WITH(load(R"(["ant", "cat", "ant"])"), has("ant twice"));
  for (const char* wrong : {"[]", "[1]", "3", R"({"ant": "0"})"})
    CHECK_THROWS_WITH(load(wrong), has("a list of names"));
}

TEST_CASE_METHOD(FolderFixture, "a folder with no samples is refused with a hint") {
  CHECK_THROWS_WITH(load(), has(root) && has("No such file"));
  add({"notes.txt"});
  CHECK_THROWS_WITH(load(), has(root) && has("has no images") && has(".webp"));
  add({"1.jpg"});
  CHECK_THROWS_WITH(load(), has(root) && has("name its parent"));
  root /= "1.jpg";
  CHECK_THROWS_WITH(load(), has(root) && has("not a folder"));
}

TEST_CASE_METHOD(FolderFixture, "a folder's fingerprint follows its paths and labels, and not its location") {
  add({"a/1.jpg", "b/1.jpg"});
  const std::uint64_t fingerprint = load()->info().fingerprint;
  fs::rename(root, dir / "moved");
  root = dir / "moved";
  CHECK(load()->info().fingerprint == fingerprint);
  CHECK(load(R"(["a", "b"])")->info().fingerprint == fingerprint);
  CHECK(load(R"(["b", "a"])")->info().fingerprint != fingerprint);
  fs::rename(root / "b/1.jpg", root / "b/2.jpg");
  CHECK(load()->info().fingerprint != fingerprint);
}

TEST_CASE_METHOD(FolderFixture, "a sample's name keeps the path as the user spelled it") {
  add({"a/1.jpg"});
  load();
  root = dir / "train/../train/";
  CHECK(std::string(load()->name(0)) == root.string() + "a/1.jpg");
  CHECK_FALSE(scanned());
}

TEST_CASE_METHOD(FolderFixture, "a file that is gone, unreadable or too large is a bad sample") {
  add({"a/1.jpg", "a/2.jpg", "a/3.jpg", "a/4.jpg", "a/5.jpg"});
  const auto source = load();
  fs::remove(root / "a/1.jpg");
  fs::remove(root / "a/2.jpg");
  fs::create_directory(root / "a/2.jpg");
  fs::resize_file(root / "a/3.jpg", (std::uintmax_t{1} << 30U) + 1);
  fs::resize_file(root / "a/4.jpg", 0);
  write_file(root / "a/5.jpg", counting_bytes(1'000'000));
  CHECK_THROWS_AS(read_sample(*source, 0), common::BadSample);
  CHECK_THROWS_WITH(read_sample(*source, 0), has("No such file"));
  CHECK_THROWS_WITH(read_sample(*source, 1), has("Is a directory"));
  CHECK_THROWS_WITH(read_sample(*source, 2), has("limit of 1.0 GiB"));
  CHECK(read_sample(*source, 3).image.empty());
  CHECK((read_sample(*source, 4).image == counting_bytes(1'000'000)));
}

TEST_CASE_METHOD(FolderFixture, "a FIFO is a sample, read to its end through any signals") {
  const fs::path fifo = root / "a/1.jpg";
  fs::create_directories(root / "a");
  REQUIRE(::mkfifo(fifo.c_str(), 0600) == 0);
  const auto source = load();
  static std::atomic<int> signals;
  struct sigaction interrupt {};
  struct sigaction before {};
  interrupt.sa_handler = [](int) { ++signals; };
  REQUIRE(::sigaction(SIGUSR1, &interrupt, &before) == 0);
  const std::string half = counting_bytes(400'000);
  std::jthread writer([&, reader = ::pthread_self()] {
    const auto pester = [&] {
      signals = 0;
      eventually([&] { return ::pthread_kill(reader, SIGUSR1) == 0 && signals >= 3; });
    };
    pester();
    const common::Fd file(::open(fifo.c_str(), O_WRONLY));
    common::write_all(file.get(), half);
    pester();
    common::write_all(file.get(), half);
  });
  CHECK((read_sample(*source, 0).image == half + half));
  writer.join();
  ::sigaction(SIGUSR1, &before, nullptr);
}

TEST_CASE_METHOD(FolderFixture, "a change made right after a scan is noticed") {
  for (std::uint64_t count = 1; count <= 20; ++count) {
    add({"a/deep/er/" + std::to_string(count) + ".jpg"});
    REQUIRE(load()->info().count == count);
  }
  fs::remove(root / "a/deep/er/1.jpg");
  CHECK(load()->info().count == 19);
}

TEST_CASE_METHOD(FolderFixture, "a folder swapped for one of the same age is noticed") {
  add({"a/1.jpg"});
  load();
  write_file(dir / "other/2.jpg", "");
  const auto root_time = fs::last_write_time(root);
  fs::last_write_time(dir / "other", fs::last_write_time(root / "a"));
  fs::rename(root / "a", dir / "old");
  fs::rename(dir / "other", root / "a");
  fs::last_write_time(root, root_time);
  CHECK(paths() == Names{"a/2.jpg"});
}

TEST_CASE_METHOD(FolderFixture, "an index that points outside itself is refused") {
  add({"a/1.jpg"});
  std::string whole;
  daemon::scan_folder(
      root, [&](std::string_view bytes) { whole += bytes; }, heard);
  REQUIRE(FolderIndex::parse(whole));
  for (std::size_t size = 0; size < whole.size(); ++size) {
    CHECK_FALSE(FolderIndex::parse(std::string_view(whole).substr(0, size)));
  }
  const std::size_t file =
      sizeof(FolderIndex::Header) + 2 * sizeof(FolderIndex::Folder) + sizeof(FolderIndex::Class);
  for (std::size_t word = 0; word < sizeof(FolderIndex::File); word += 4) {
    CHECK_FALSE(FolderIndex::parse(std::string(whole).replace(file + word, 4, 4, '\xff')));
  }
}

TEST_CASE_METHOD(FolderFixture, "100000 files are scanned once, with progress, and one more is noticed") {
  // Hard links are quick to make, and take no room.
  for (int label = 0; label < 10; ++label) {
    const std::string folder = std::to_string(label) + "/";
    add({folder + "0.jpg"});
    const std::string prefix = root / folder;
    for (int i = 1; i < 10000; ++i)
      fs::create_hard_link(prefix + "0.jpg", prefix + std::to_string(i) + ".jpg");
  }
  CHECK(load()->info().count == 100000);
  CHECK(heard.count("scanning") > 100);
  CHECK(load()->info().count == 100000);
  CHECK_FALSE(scanned());
  add({"9/new.jpg"});
  const auto source = load();
  REQUIRE(source->info().count == 100001);
  CHECK(read_sample(*source, 100000).image == "9/new.jpg");
}

}  // namespace
}  // namespace stoker::test
