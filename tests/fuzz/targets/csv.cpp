// An input is a byte that chooses the options, and then a CSV file.

#include "tests/fuzz/tables.hpp"

namespace stoker::fuzz::csv_target {
namespace {

using namespace std::string_literals;

constexpr std::array kOptions{
    "",
    R"(, "label": "y")",
    R"(, "label": 0, "columns": [2, 1])",
    R"(, "header_line": 2, "delimiter": "|", "decimal": ",")",
    R"(, "header_line": 0)",
    R"(, "label": 0, "encoding": "shift_jis")",
    R"(, "fields": ["a", "b"], "label": "y")",
    R"(, "fields": {"a": 0}, "dtypes": {"a": "int64"}, "columns": [1], "missing": "drop")",
    R"(, "fields": {"a": 0}, "columns": [1], "missing": {"a": 0, "features": 1})"};

std::vector<std::string> seeds() {
  return {"\0x,y\n1.5,NA\n-2e3,\"1,234.5\"\n"s,
          "\0# a b c\n1  2 3\n"s,
          "\0\xff\xfex\0;\0y\0\n\0001\0;\0002\0"s,
          "\1\xef\xbb\xbfTitle;\r\n\r\ny;a\r\n\"x \"\"1\"\"\r\nz\";1,5\r\n;\r\nw;1.000,5\r\nTotal;1.002\r\n",
          "\1sep=\t\ry\ta\r1\tTrue\r0.5\tinf\r\t3",
          "\2cat,1,2,x\n7,3,4,y\ndog,5,6,z\n",
          "\3title\n0|1\n1 000,5|\u22122\n",
          "\4a title\n0,1,2,\n5,4,3,\n",
          "\5k,v\n\x94\x4c,1\n\x8c\xa2,2\n",
          "\6a;b;y\n007;1,5;cat\n\" x \"\"1\"\"\r\nz\";NA;dog\n",
          "\7a,b\n1,2\n,3\n4,\n",
          "\10a,b\n1.5,\nNA,2\n"};
}

bool run(std::string_view input) {
  const char* options = kOptions.at(take_byte(input) % kOptions.size());
  return read_source(R"({"kind": "csv", "path": ")" + save("table.csv", input) + '"' + options + '}');
}

const Target target{"csv", seeds, run};

}  // namespace
}  // namespace stoker::fuzz::csv_target
