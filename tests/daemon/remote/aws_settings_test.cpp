#include "daemon/remote/aws/aws_settings.hpp"

#include <list>

#include "daemon/remote/aws/aws_file.hpp"
#include "daemon/remote/aws/key_renewer.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/support.hpp"

namespace stoker::daemon::aws_settings_test {

using test::has;

/// Gives a test a home folder of its own, and clears the AWS variables.
struct Home {
  Home() {
    variables.emplace_back("HOME", folder.path().string());
    for (const char* name : {"ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN", "PROFILE",
                             "DEFAULT_PROFILE", "REGION", "DEFAULT_REGION", "ENDPOINT_URL", "ENDPOINT_URL_S3",
                             "CA_BUNDLE", "REQUEST_PAYER", "SHARED_CREDENTIALS_FILE", "CONFIG_FILE"}) {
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

TEST_CASE("AWS variables outrank the credentials file, which outranks the config file") {
  Home home;
  CHECK(read_aws_settings().fixed_keys == nullptr);
  test::write_file(home.folder / ".aws/config",
                   "[default]\naws_access_key_id=config\naws_secret_access_key=s\nregion=one\nservices=own\n"
                   "endpoint_url=general\n[services own]\ns3 =\n  endpoint_url = special\n"
                   "[profile half]\naws_access_key_id=a");
  CHECK(read_aws_settings().fixed_keys->key_id == "config");
  CHECK(read_aws_settings().endpoint == "special");
  test::write_file(home.folder / "keys", "[default]\naws_access_key_id=file\naws_session_token=t==");
  home.set("AWS_SHARED_CREDENTIALS_FILE", "~/keys");
  CHECK(read_aws_settings().fixed_keys->key_id == "file");
  CHECK(read_aws_settings().fixed_keys->session_token == "t==");
  CHECK(read_aws_settings().region == "one");
  for (const auto& [profile, words] :
       {std::pair{"none", "no AWS profile \"none\""}, {"half", "needs both"}}) {
    home.set("AWS_PROFILE", profile);
    CHECK_THROWS_WITH(read_aws_settings(), has(words));
  }
  home.set("AWS_ACCESS_KEY_ID", "variable");
  CHECK_THROWS_WITH(read_aws_settings(), has("set both"));
  home.set("AWS_SECRET_ACCESS_KEY", "s");
  home.set("AWS_DEFAULT_REGION", "two");
  CHECK(read_aws_settings().fixed_keys->key_id == "variable");
  CHECK(read_aws_settings().region == "two");
  home.set("AWS_REGION", "a.invalid/");
  CHECK_THROWS_WITH(read_aws_settings(), has("region is not a name"));
}

TEST_CASE("a role outranks a profile's keys, which outrank its credential_process") {
  Home home;
  const std::string keys = "aws_access_key_id=a\naws_secret_access_key=s\n";
  test::write_file(home.folder / ".aws/config", "[profile role]\nrole_arn=a\n" + keys +
                                                    "[profile keys]\ncredential_process=a\n" + keys +
                                                    "[profile process]\ncredential_process=a");
  home.set("AWS_PROFILE", "role");
  CHECK(read_aws_settings().renewer->name() == "the role_arn of the AWS profile \"role\"");
  home.set("AWS_PROFILE", "keys");
  CHECK(read_aws_settings().renewer == nullptr);
  home.set("AWS_PROFILE", "process");
  CHECK(read_aws_settings().renewer->name() == "the credential_process of the AWS profile \"process\"");
  CHECK(read_aws_settings().renewer == read_aws_settings().renewer);
}

TEST_CASE("a line that is indented further than a setting continues its value") {
  CHECK(parse_aws_file("[a]\nnote = one\n  two\n\n  # comment\n  region = x\n  [b]\nlast = 1", "f") ==
        AwsSections{{"a", {{"note", "one\ntwo\nregion = x\n[b]"}, {"last", "1"}}}});
  CHECK(
      parse_aws_file("[a]\nlist =\n  one\naws_session_token = a\n  b", "f").at("a").at("aws_session_token") ==
      "a\nb");
}

TEST_CASE("a setting that is indented under one that cannot run over lines stands alone") {
  CHECK(parse_aws_file("[a]\nregion = r\n  output = json", "f").at("a") ==
        AwsSections::mapped_type{{"region", "r"}, {"output", "json"}});
}

TEST_CASE("a credential_process keeps its quotes and comment characters") {
  CHECK(parse_aws_file("[a]\ncredential_process = \"a b\" -c 'c ; d #e'\n  --f=\"g\"", "f")
            .at("a")
            .at("credential_process") == "\"a b\" -c 'c ; d #e'\n--f=\"g\"");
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

}  // namespace stoker::daemon::aws_settings_test
