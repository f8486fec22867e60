#include "daemon/sources/tables/encoding_option.hpp"

#include <unicode/ucnv.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "daemon/sources/tables/text.hpp"
#include "proto/encoding.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// The codecs of Python that iconv has under another name, and that ICU's table of aliases lacks.
constexpr std::array<std::pair<const char*, const char*>, 2> kAliasesNotInIcu{
    {{"utf_8_sig", "UTF-8"}, {"iso2022_jp_3", "ISO-2022-JP-3"}}};

/// Returns the name, then its registered spellings, which differ from it only in case and punctuation, and
/// then its IANA name. ICU's other aliases are left out, because iconv has different tables for some of them.
std::vector<std::string> with_aliases(const std::string& name) {
  const auto is_same_name = [&](const char* other) { return ucnv_compareNames(name.c_str(), other) == 0; };
  std::vector<std::string> names{name};
  UErrorCode status = U_ZERO_ERROR;
  for (std::uint16_t i = 0, count = ucnv_countAliases(name.c_str(), &status); i < count; ++i) {
    if (const char* alias = ucnv_getAlias(name.c_str(), i, &status); is_same_name(alias))
      names.emplace_back(alias);
  }
  if (const char* standard = ucnv_getStandardName(name.c_str(), "IANA", &status))
    names.emplace_back(standard);
  for (const auto& [python_name, iconv_name] : kAliasesNotInIcu) {
    if (is_same_name(python_name)) names.emplace_back(iconv_name);
  }
  // Python writes an underscore where iconv's names have a hyphen.
  std::ranges::replace(names.emplace_back(name), '_', '-');
  return names;
}

}  // namespace

std::string resolve_encoding_option(const std::string& option) {
  const std::vector<std::string> names = with_aliases(option);
  const auto known = std::ranges::find_if(names, proto::is_known_encoding);
  if (known != names.end()) return *known;
  throw proto::BadSpec(proto::concat("the encoding ", excerpt(option),
                                     " is unknown: `iconv --list` names those that there are"));
}

}  // namespace stoker::daemon
