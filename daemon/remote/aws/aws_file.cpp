#include "daemon/remote/aws/aws_file.hpp"

#include <ini.h>

#include <algorithm>
#include <mutex>

#include "daemon/remote/target.hpp"
#include "proto/ascii.hpp"
#include "proto/encoding.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::concat;
using proto::trimmed;

std::string_view unquoted(std::string_view text) {
  const bool quoted = text.size() > 1 && (text[0] == '"' || text[0] == '\'') && text.back() == text[0];
  return quoted ? text.substr(1, text.size() - 2) : text;
}

/// Normalises a section's name, so that `profile  "a b"` becomes `profile a b`.
std::string section_name(std::string_view text) {
  text = trimmed(text);
  const std::size_t space = text.find_first_of(" \t");
  if (space == std::string_view::npos) return std::string(text);
  return concat(text.substr(0, space), " ", unquoted(trimmed(text.substr(space))));
}

/// Returns whether the AWS tools could not use this setting if it ran over several lines.
bool is_one_word_setting(std::string_view key) {
  return key.starts_with("aws_") || key == "region" || key == "endpoint_url" || key == "ca_bundle";
}

/// Sets inih's options, which are global. Its default limit of 200 bytes a line is too low for a session
/// token.
void configure_inih() {
  static std::string comment_prefixes = ";#";
  ini_inline_comment_prefixes = comment_prefixes.data();
  ini_use_stack = false;
  ini_initial_alloc = ini_max_line = 1 << 20;
}

/// Feeds a text to inih line by line, and collects the settings that inih finds.
///
/// inih reports neither a line's indentation nor a section with no settings, and it cuts a section's name at
/// 49 bytes. So this class notes those as each line passes. It also joins the lines that continue a value,
/// since inih does not compare their indentation with the setting's.
class AwsFileParser {
 public:
  explicit AwsFileParser(std::string_view text) : rest_(text) {}

  AwsSections parse(const std::string& path) {
    static std::once_flag configured;
    std::call_once(configured, configure_inih);
    const int bad_line = ini_parse_stream(&next_line, this, &add_setting, this);
    if (bad_line < 0) throw std::bad_alloc();
    if (bad_line == 0) return std::move(sections_);
    const bool in_section = section_ != nullptr && bad_line > first_section_line_;
    throw RemoteError(concat(path, ", line ", bad_line, ": it must be ",
                             in_section ? "NAME = VALUE" : "a [profile]'s name"));
  }

 private:
  /// Copies the next line without its indentation, which inih would take as continuing the last value.
  static char* next_line(char* buffer, int size, void* parser) {
    auto& self = *static_cast<AwsFileParser*>(parser);
    if (self.rest_.empty()) return nullptr;
    std::string_view line = proto::take_line(self.rest_);
    ++self.line_;
    self.indent_ = std::min(line.find_first_not_of(" \t"), line.size());
    line.remove_prefix(self.indent_);
    if (self.continues_value(line)) {
      if (!self.has_nested_settings_) (*self.section_)[self.last_key_].append("\n").append(trimmed(line));
      line = {};
    }
    self.text_ = line;
    if (const std::size_t end = line.find(']'); line.starts_with('[') && end != std::string_view::npos)
      self.start_section(line.substr(1, end - 1));
    buffer[line.copy(buffer, size - 1)] = '\0';
    return buffer;
  }

  /// As in Python's configparser, a line that is indented further than a setting belongs to that setting.
  [[nodiscard]] bool continues_value(std::string_view line) const {
    if (last_key_.empty() || indent_ <= last_indent_) return false;
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) return false;
    const bool stands_alone = line.starts_with('[') || line.find_first_of("=:") != std::string_view::npos;
    return !stands_alone || !(has_nested_settings_ || is_one_word_setting(last_key_));
  }

  void start_section(std::string_view name) {
    if (section_ == nullptr) first_section_line_ = line_;
    section_ = &sections_[section_name(name)];
    last_key_.clear();
  }

  /// Returns 0, which inih takes as an error in the line, if no section has started.
  static int add_setting(void* parser, const char* /*section*/, const char* name, const char* quoted_value) {
    auto& self = *static_cast<AwsFileParser*>(parser);
    if (self.section_ == nullptr) return 0;
    const std::string key = proto::lowered(name);
    // In a command, quotes and the characters that would start a comment are part of the value.
    const std::string_view value = key == "credential_process"
                                       ? trimmed(self.text_.substr(self.text_.find_first_of("=:") + 1))
                                       : unquoted(quoted_value);
    if (!self.last_key_.empty() && self.has_nested_settings_ && self.indent_ > self.last_indent_) {
      (*self.section_)[concat(self.last_key_, ".", key)] = value;
      return 1;
    }
    (*self.section_)[key] = value;
    self.last_key_ = key;
    self.last_indent_ = self.indent_;
    self.has_nested_settings_ = value.empty() && key != "credential_process";
    return 1;
  }

  std::string_view rest_;
  int line_ = 0;
  std::string_view text_;  ///< The current line without its indentation.
  std::size_t indent_ = 0;
  AwsSections sections_;
  AwsSections::mapped_type* section_ = nullptr;
  int first_section_line_ = 0;
  std::string last_key_;  ///< The name of the section's last setting that is not nested.
  std::size_t last_indent_ = 0;
  /// Whether that setting has no value, so that others may nest under it.
  bool has_nested_settings_ = false;
};

}  // namespace

AwsSections parse_aws_file(std::string_view bytes, const std::string& path) {
  try {
    const std::string text = proto::decode_text(bytes, path);
    if (text.find('\0') != std::string::npos) throw RemoteError(path + " is not UTF-8 text: save it as such");
    return AwsFileParser(text).parse(path);
  } catch (const proto::BadSpec& error) {
    throw RemoteError(error.what());
  }
}

}  // namespace stoker::daemon
