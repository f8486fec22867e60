// No test here makes a request.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <list>

#include "daemon/cache/mapping.hpp"
#include "daemon/remote/aws_file.hpp"
#include "daemon/remote/prefetcher.hpp"
#include "daemon/remote/s3_xml.hpp"
#include "proto/address.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/support.hpp"

namespace stoker::daemon::remote_test {

using test::has;

std::string url_of(std::string_view address, const AwsSettings& aws = {}) {
  return Locator(std::make_shared<AwsSettings>(aws)).locate(address).url;
}

/// Gives a test a home folder of its own, and clears the AWS variables.
struct Home {
  Home() {
    variables.emplace_back("HOME", folder.path().string());
    for (const char* name : {"ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN", "PROFILE",
                             "DEFAULT_PROFILE", "REGION", "DEFAULT_REGION", "ENDPOINT_URL", "ENDPOINT_URL_S3",
                             "CA_BUNDLE", "SHARED_CREDENTIALS_FILE", "CONFIG_FILE"}) {
      variables.emplace_back(std::string("AWS_") + name, std::nullopt);
    }
  }

  void set(const std::string& name, const std::string& value) { variables.emplace_back(name, value); }
  ~Home() {
    while (!variables.empty()) variables.pop_back();
  }

  test::TempDir folder;
  std::list<test::ScopedVariable> variables;
};

TEST_CASE("a bucket's URL is as AWS names it, or under the endpoint") {
  CHECK(url_of("s3://data/a b+=/é.tar") == "https://data.s3.us-east-1.amazonaws.com/a%20b%2B%3D/%C3%A9.tar");
  CHECK(url_of("s3://my.data/a", {.region = "eu-west-1"}) == "https://s3.eu-west-1.amazonaws.com/my.data/a");
  CHECK(url_of("s3://data/a", {.region = "cn-north-1"}) == "https://data.s3.cn-north-1.amazonaws.com.cn/a");
  CHECK(url_of("s3://data//a", {.endpoint = "http://store:9000/"}) == "http://store:9000/data//a");
  CHECK_THROWS_WITH(url_of("s3://data/a", {.endpoint = "store:9000"}), has("must start with https://"));
  CHECK_THROWS_WITH(url_of("s3://data/a/../b"), has("has . or .. as a folder"));
  CHECK(url_of("HTTPS://me:pw@host/a b%2F?c=d/e#f") == "https://host/a%20b%2F?c=d/e");
}

TEST_CASE("an address is shown without its user, password and query") {
  using proto::without_secrets;
  CHECK(without_secrets("https://me:p@w@host:8/a@b.tar?sig=1") == "https://host:8/a@b.tar");
  CHECK(without_secrets("https://me:p/w?x@host/a") == "https://host/a");
  CHECK(without_secrets("http://[::1]/a@b#c") == "http://[::1]/a@b");
  CHECK(without_secrets("s3://data/a?.tar") == "s3://data/a?.tar");
  CHECK(without_secrets("s3://data/a?X-Amz-Signature=1") == "s3://data/a");
  CHECK(without_secrets("data/a:b@c?d=e") == "data/a:b@c?d=e");
  CHECK(proto::json_without_secrets(R"(["a?b", "http://u:\"@h/?c", 5])") == R"(["a?b", "http://h/", 5])");
}

TEST_CASE("AWS variables outrank the credentials file, and that the config file") {
  Home home;
  CHECK(read_aws_settings().key_id.empty());
  test::write_file(home.folder / ".aws/config",
                   "[default]\naws_access_key_id=config\naws_secret_access_key=s\nregion=one\nservices=own\n"
                   "endpoint_url=general\n[services own]\ns3 =\n  endpoint_url = special\n"
                   "[profile role]\nrole_arn=a\n[profile half]\naws_access_key_id=a");
  CHECK(read_aws_settings().key_id == "config");
  CHECK(read_aws_settings().endpoint == "special");
  test::write_file(home.folder / "keys", "[default]\naws_access_key_id=file\naws_session_token=t==");
  home.set("AWS_SHARED_CREDENTIALS_FILE", "~/keys");
  CHECK(read_aws_settings().key_id == "file");
  CHECK(read_aws_settings().session_token == "t==");
  CHECK(read_aws_settings().region == "one");
  for (const auto& [profile, words] :
       {std::pair{"none", "no AWS profile \"none\""}, {"half", "needs both"}, {"role", "through role_arn"}}) {
    home.set("AWS_PROFILE", profile);
    CHECK_THROWS_WITH(read_aws_settings(), has(words));
  }
  home.set("AWS_ACCESS_KEY_ID", "variable");
  CHECK_THROWS_WITH(read_aws_settings(), has("set both"));
  home.set("AWS_SECRET_ACCESS_KEY", "s");
  home.set("AWS_DEFAULT_REGION", "two");
  CHECK(read_aws_settings().key_id == "variable");
  CHECK(read_aws_settings().region == "two");
  home.set("AWS_REGION", "a.invalid/");
  CHECK_THROWS_WITH(read_aws_settings(), has("region is not a name"));
}

TEST_CASE("a profile file may be typed in many ways, and an error quotes none of it") {
  const AwsSections expected{{"profile a", {{"key", "v/+="}, {"region", "r"}}}};
  for (const char* text :
       {"[profile a]\nkey=v/+=\nregion=r", "\xef\xbb\xbf[profile a]\r\nKEY = v/+= \r\nregion: r\r",
        "# a\n [ profile  'a' ] ; b\n\n\tkey = \"v/+=\"\n\tregion = r # c\n"}) {
    CHECK(parse_aws_file(text, "f") == expected);
  }
  CHECK_THROWS_WITH(parse_aws_file("[a]\r\n\r\nsecret", "f"), "f, line 3: it must be NAME = VALUE");
}

TEST_CASE("a profile file keeps long names, long values and empty sections") {
  const std::string name = "profile " + std::string(80, 'n');
  const std::string token(5000, 't');
  CHECK(
      parse_aws_file("[empty]\n[" + name + "1]\nkey = " + token + "\n[" + name + "2]\nkey = a#b;c\n", "f") ==
      AwsSections{{"empty", {}}, {name + "1", {{"key", token}}}, {name + "2", {{"key", "a#b;c"}}}});
}

TEST_CASE("a profile file may repeat a section or a setting, and the last value wins") {
  CHECK(parse_aws_file("[a]\nx=1\ny=2\n[b]\n[a]\nx=3\ns3 = # nested\n  x=4\nz=5", "f").at("a") ==
        AwsSections::mapped_type{{"x", "3"}, {"y", "2"}, {"s3", ""}, {"s3.x", "4"}, {"z", "5"}});
}

TEST_CASE("a setting above the first section of a profile file is an error") {
  CHECK_THROWS_WITH(parse_aws_file("# a\nkey = 1\n[a]", "f"), "f, line 2: it must be a [profile]'s name");
}

TEST_CASE("a listing's keys keep their blanks, and their entities are decoded") {
  const auto page = parse_s3_listing(
      "<?xml version=\"1.0\"?>\n<ListBucketResult xmlns=\"x\"><KeyCount>3</KeyCount>"
      "<Contents><Key>&lt;a&amp;amp;&#43;&#233;&#x732b;&#x1F600;</Key></Contents>"
      "<Contents><Key>&c;&</Key></Contents><Contents><Key> </Key></Contents></ListBucketResult>");
  REQUIRE(page);
  CHECK(page->keys == std::vector<std::string>{"<a&amp;+é猫😀", "&c;&", " "});
  CHECK_FALSE(page->truncated);
}

TEST_CASE("a listing that is cut short, or is another document, is refused") {
  CHECK_FALSE(parse_s3_listing("<ListBucketResult><Contents><Key>a</Key></Contents>"));
  CHECK_FALSE(parse_s3_listing("<html></html>"));
}

TEST_CASE("an error's code is read from a reply that is cut short, but only if it is one word") {
  CHECK(s3_error_code("<Error><Code>SlowDown</Code><Message>Ple") == "SlowDown");
  CHECK(s3_error_code("<Error><Code>key = 1</Code></Error>").empty());
  CHECK(s3_error_code("").empty());
}

TEST_CASE("pages that lie close are joined, in the order of need") {
  const std::vector<Object> objects(2, {.target = {}, .ranged = true});
  const Object* a = objects.data();
  const Object* b = a + 1;
  std::vector<Page> pages{{b, 9}, {a, 50}, {a, 7}, {a, 48}, {b, 8}, {a, 3}};
  for (std::uint64_t number = 1000; number < 1200; ++number) pages.push_back({a, number});
  CHECK(join_pages(pages) ==
        std::vector<PageRun>{{{b, 8}, 10}, {{a, 48}, 51}, {{a, 3}, 8}, {{a, 1000}, 1128}, {{a, 1128}, 1200}});
}

TEST_CASE("the prefetch buffer keeps a page until its last read, and then reuses its room") {
  const Object object{.target = {}, .identity = 7};
  const Page page{&object, 0};
  const std::string bytes(kPageBytes, 'a');
  std::string found(kPageBytes, '\0');
  PrefetchBuffer buffer;
  const auto crowd = [&] {
    for (std::uint64_t number = 1; number < 1000; ++number) buffer.put({&object, number}, found);
  };
  REQUIRE(buffer.await(page, 5));
  CHECK(buffer.wait(page, {}, 0) == 5U);
  CHECK_FALSE(buffer.load(page, found.data()));
  buffer.put(page, bytes);
  CHECK_FALSE(buffer.wait(page, {}, 0));
  CHECK(buffer.retain(page));
  buffer.release(page);
  crowd();
  CHECK((buffer.load(page, found.data()) && found == bytes));
  buffer.release(page);
  crowd();
  CHECK_FALSE(buffer.load(page, found.data()));
}

/// Saves the first 100 of an object's 200 pages, each filled with its number.
struct SavedPages {
  SavedPages() {
    PageStore writer("origin", objects);
    for (std::uint64_t number = 0; number < 100; ++number)
      writer.save({objects.data(), number}, std::string(kPageBytes, static_cast<char>(number)));
    writer.flush();
  }

  [[nodiscard]] PageRun run(std::uint64_t first, std::uint64_t end) const {
    return {{objects.data(), first}, end};
  }

  test::TempDir folder;
  test::ScopedVariable directory{"STOKER_CACHE_DIR", folder.path().string()};
  std::vector<Object> objects{{.target = {}, .version = {200 * kPageBytes, ""}, .identity = 7}};
};

TEST_CASE_METHOD(SavedPages, "a run of pages counts as stored only if all of it is") {
  PageStore store("origin", objects);
  CHECK(store.read_ahead(run(60, 100)));
  CHECK_FALSE(store.read_ahead(run(99, 101)));
  CHECK_FALSE(store.read_ahead(run(150, 151)));
  for (const std::uint64_t number : {62, 63, 64, 99, 5})
    CHECK(store.load(run(number, 100)) == std::string(kPageBytes, static_cast<char>(number)));
  CHECK_FALSE(store.load(run(100, 101)));
}

TEST_CASE_METHOD(SavedPages, "stored pages that have left the page cache are read ahead") {
  const common::Fd file =
      common::open_file(std::filesystem::directory_iterator(folder.path())->path().c_str(), O_RDONLY);
  const Mapping mapping = Mapping::of(file.get()).value();
  const auto in_memory = [&] {
    const auto page = static_cast<std::size_t>(::getpagesize());
    std::vector<unsigned char> states((mapping.bytes().size() + page - 1) / page);
    REQUIRE(::mincore(const_cast<char*>(mapping.bytes().data()), mapping.bytes().size(), states.data()) == 0);
    return page * std::ranges::count(states, 1);
  };
  ::fsync(file.get());
  ::posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
  if (in_memory() > 0)
    return test::skip("it needs a filesystem whose files can be dropped from the page cache");
  PageStore store("origin", objects);
  REQUIRE(store.read_ahead(run(40, 90)));
  CHECK(test::eventually([&] { return in_memory() >= 50 * kPageBytes; }));
}

}  // namespace stoker::daemon::remote_test
