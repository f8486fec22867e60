// The C++ client's forms of the sources' options. The Python tests cover the sources themselves.

#include "tests/support/catch.hpp"
#include "tests/system/harness.hpp"

namespace stoker::test {
namespace {

std::vector<std::string> names_in(const Source& source) {
  const Loader loader({.source = source, .batch_size = 1, .workers = 1});
  std::vector<std::string> names = loader.names(counting(static_cast<std::int64_t>(loader.size())));
  for (std::string& name : names) name.erase(0, name.rfind('/') + 1);
  return names;
}

}  // namespace

TEST_CASE("files takes a path, a list or a mapping, and the loader names its samples") {
  using Names = std::vector<std::string>;
  const Sandbox sandbox;
  for (const char* name : {"a.jpg", "b.jpg", "b.png"}) write_file(sandbox / name, name);
  const std::string images = sandbox / "*.jpg";
  const std::string masks = sandbox / "*.png";
  CHECK(names_in(sources::files(images)) == Names{"a.jpg", "b.jpg"});
  CHECK(names_in(sources::files({masks.c_str(), images.c_str()})) == Names{"b.png", "a.jpg", "b.jpg"});
  CHECK(names_in(sources::files({{"image", images}, {"mask", masks}}, {.missing = "drop"})) ==
        Names{"b.jpg"});
  CHECK(names_in(sources::subset(sources::files(images), {1, 1, 0})) == Names{"b.jpg", "b.jpg", "a.jpg"});
  const Loader loader({.source = sources::files(images), .batch_size = 1});
  CHECK_THROWS_WITH(loader.names({0, 2}), has("there is no sample 2"));
}

TEST_CASE("a blend of streams has `steps` batches, and resumes from a saved state") {
  const Sandbox sandbox;
  const Source numbers = sources::stream(sandbox.numbers(10), {.lanes = 2});
  const Spec spec{.source = sources::blend({{"a", numbers}, {"b", numbers}}, {{"a", 3}, {"b", 1}}),
                  .batch_size = 4,
                  .steps = 10};
  Loader loader(spec);
  CHECK(loader.size() == 10);
  // The 40 rows are three rounds of one source, and one round of the other.
  std::map<std::int64_t, int> counts;
  for (const std::int64_t label : labels(loader)) ++counts[label];
  CHECK(counts.size() == 10);
  for (const auto& [label, count] : counts) CHECK(count == 4);
  Loader resumed(spec);
  resumed.load_state_dict(loader.state_dict());
  CHECK(contents(resumed) == contents(loader));
}

TEST_CASE("a table's fields can be chosen, given defaults and filtered") {
  const Sandbox sandbox;
  const std::string path = sandbox / "pets.csv";
  write_file(path, "id,age,kind\n007,3,cat\n008,,dog\n009,5,cat\n");
  const Source pets =
      sources::csv(std::string_view(path),
                   {.label = "kind", .fields = {"id", "age"}, .missing = sources::Defaults{{"age", -1}}});
  Loader loader({.source = sources::filter(pets, {{"label", "in", {"dog", "cat"}}, {"age", "<", {4.5}}}),
                 .batch_size = 2});
  const Batch batch = loader.fetch({0, 1});
  CHECK(loader.fields().at(0).text);
  CHECK(batch["age"].span<std::int64_t>()[1] == -1);
  CHECK(labels(batch) == std::vector<std::int64_t>{0, 1});
  const std::map<std::string, sources::Column> renamed{{"years", "age"}};
  CHECK(names_in(sources::csv(path, {.fields = renamed, .missing = "drop"})) ==
        std::vector<std::string>{"pets.csv, line 2", "pets.csv, line 4"});
}

}  // namespace stoker::test
