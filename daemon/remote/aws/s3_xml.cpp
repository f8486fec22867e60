#include "daemon/remote/aws/s3_xml.hpp"

#include <pugixml.hpp>

#include "proto/ascii.hpp"

namespace stoker::daemon {
namespace {

/// Returns whether the XML is well formed. If it is not, `document` holds what came before the error.
bool load_xml(pugi::xml_document& document, std::string_view xml) {
  // Blanks and line ends stay as they are, because a key may consist of any characters.
  constexpr unsigned kOptions = pugi::parse_escapes | pugi::parse_cdata | pugi::parse_ws_pcdata_single;
  return document.load_buffer(xml.data(), xml.size(), kOptions, pugi::encoding_utf8);
}

}  // namespace

std::optional<S3ListingPage> parse_s3_listing(std::string_view xml) {
  pugi::xml_document document;
  if (!load_xml(document, xml)) return std::nullopt;
  const pugi::xml_node result = document.child("ListBucketResult");
  if (!result) return std::nullopt;
  S3ListingPage page;
  for (const pugi::xml_node object : result.children("Contents"))
    page.keys.emplace_back(object.child_value("Key"));
  page.truncated = result.child("IsTruncated").text().as_bool();
  page.next_token = result.child_value("NextContinuationToken");
  return page;
}

std::string s3_error_code(std::string_view xml) {
  constexpr std::size_t kLongestCode = 48;
  pugi::xml_document document;
  load_xml(document, xml);
  const auto is_code = [](pugi::xml_node node) { return std::string_view(node.name()) == "Code"; };
  const std::string code = document.find_node(is_code).child_value();
  return code.size() <= kLongestCode && proto::has_only(code, "") ? code : "";
}

}  // namespace stoker::daemon
