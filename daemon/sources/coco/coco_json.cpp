#include "daemon/sources/coco/coco_json.hpp"

#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include <algorithm>

#include "daemon/sources/rows.hpp"
#include "daemon/sources/tables/numbers.hpp"
#include "daemon/sources/tables/text.hpp"
#include "proto/ascii.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;

/// The lists of the top object that are read, and then their names in the same order.
enum class CocoList : std::uint8_t { images, annotations, categories, other };
constexpr std::array<std::string_view, 3> kCocoListNames{"images", "annotations", "categories"};

/// The members of those lists' entries that are read.
constexpr std::array<std::string_view, 10> kCocoMemberNames{
    "id", "file_name", "width", "height", "image_id", "category_id", "bbox", "keypoints", "iscrowd", "name"};

/// One member of an entry. The text of a single number is kept, so that an id of 64 bits stays exact.
struct CocoMember {
  enum class Kind : std::uint8_t { absent, number, text, numbers, other };

  Kind kind = Kind::absent;
  std::string text;
  std::vector<double> numbers;
};

/// Receives the events of RapidJSON's reader, which dictates the names of its methods.
class CocoHandler : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, CocoHandler> {
 public:
  CocoHandler(std::string_view text, const std::string& path, Reporter& reporter)
      : text_(text), path_(path), stream_(text.data(), text.size()), progress_(text, path, reporter) {}

  CocoFile parse() {
    // Python writes NaN and Infinity, although JSON has neither. Numbers come as text, so that only those
    // which are needed get converted.
    constexpr unsigned kFlags = rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseNanAndInfFlag;
    const rapidjson::ParseResult result = rapidjson::Reader().Parse<kFlags>(stream_, *this);
    if (result.IsError()) {
      refuse(
          result.Offset(), " is not JSON: ",
          result.Offset() == text_.size() ? "It is cut short." : rapidjson::GetParseError_En(result.Code()));
    }
    if (stream_.Tell() < text_.size()) refuse(stream_.Tell(), " is not JSON: It has a zero byte.");
    if (file_.images.empty()) throw BadSpec(path_ + " lists no \"images\": is it a COCO annotation file?");
    return std::move(file_);
  }

  // NOLINTBEGIN(readability-identifier-naming, bugprone-derived-method-shadowing-base-method)
  /// A null counts as a member that is left out.
  bool Null() { return depth_ == kTopDepth || add_value(Kind::absent, {}); }
  bool Bool(bool value) { return add_value(Kind::number, value ? "1" : "0"); }
  bool RawNumber(const char* text, unsigned size, bool /*copy*/) {
    return add_value(Kind::number, {text, size});
  }
  bool String(const char* text, unsigned size, bool /*copy*/) { return add_value(Kind::text, {text, size}); }
  bool StartObject() { return enter(Kind::other); }
  bool StartArray() { return enter(Kind::numbers); }
  bool EndObject(unsigned /*members*/) { return leave(); }
  bool EndArray(unsigned /*items*/) { return leave(); }

  bool Key(const char* text, unsigned size, bool /*copy*/) {
    const std::string_view name(text, size);
    if (depth_ == kTopDepth) start_list(name);
    if (depth_ == kEntryDepth && list_ != CocoList::other) member_ = find_member(name);
    return true;
  }
  // NOLINTEND(readability-identifier-naming, bugprone-derived-method-shadowing-base-method)

 private:
  using Kind = CocoMember::Kind;

  /// These are the depths inside the top object, inside one of its lists, and inside an entry of that list.
  static constexpr int kTopDepth = 1;
  static constexpr int kListDepth = 2;
  static constexpr int kEntryDepth = 3;
  /// The reader recurses, so the depth is limited.
  static constexpr int kMaxDepth = 64;

  template <class... Parts>
  [[noreturn]] void refuse(std::size_t offset, const Parts&... parts) const {
    const std::string_view before = text_.substr(0, offset);
    throw BadSpec(concat(path_, ", line ", std::ranges::count(before, '\n') + 1, ", column ",
                         before.size() - before.rfind('\n'), parts...));
  }

  [[nodiscard]] std::string_view list_name() const {
    return kCocoListNames.at(static_cast<std::size_t>(list_));
  }

  void start_list(std::string_view name) {
    list_ = static_cast<CocoList>(std::ranges::find(kCocoListNames, name) - kCocoListNames.begin());
    if (list_ != CocoList::other && std::exchange(lists_seen_.at(static_cast<std::size_t>(list_)), true))
      refuse(stream_.Tell(), ": \"", name, "\" is given twice");
    entries_ = 0;
  }

  CocoMember* find_member(std::string_view name) {
    const auto* const found = std::ranges::find(kCocoMemberNames, name);
    return found == kCocoMemberNames.end() ? nullptr : &members_.at(found - kCocoMemberNames.begin());
  }

  /// Throws BadSpec for a value that is not inside an entry of a list, but should be.
  [[noreturn]] void refuse_structure() const {
    if (depth_ == 0)
      throw BadSpec(path_ +
                    " is not an object with \"images\" and \"annotations\": is it a file of results?");
    refuse(stream_.Tell(), ": \"", list_name(), "\" must be a list of objects");
  }

  [[nodiscard]] bool expects_structure() const {
    return depth_ == 0 || (depth_ < kEntryDepth && list_ != CocoList::other);
  }

  bool add_value(Kind kind, std::string_view text) {
    if (expects_structure()) refuse_structure();
    if (member_ == nullptr) return true;
    if (depth_ == kEntryDepth) {
      member_->kind = kind;
      member_->text = text;
      member_->numbers.clear();
    } else if (const auto number = kind == Kind::number ? parse_plain_number(text) : std::nullopt) {
      member_->numbers.push_back(*number);
    } else {
      member_->kind = Kind::other;
    }
    return true;
  }

  /// `kind` is Kind::numbers for a list.
  bool enter(Kind kind) {
    if (depth_ == kMaxDepth) refuse(stream_.Tell(), " nests deeper than ", kMaxDepth, " levels");
    if (!expects_structure()) {
      add_value(kind, {});
    } else if ((kind == Kind::numbers) != (depth_ == kTopDepth)) {
      refuse_structure();
    }
    ++depth_;
    return true;
  }

  bool leave() {
    if (--depth_ != kListDepth) return true;
    progress_.reach(text_.data() + stream_.Tell());
    if (list_ == CocoList::images) add_image();
    if (list_ == CocoList::annotations) add_annotation();
    if (list_ == CocoList::categories) file_.categories.push_back({integer("id"), text("name")});
    for (CocoMember& member : members_) member.kind = Kind::absent;
    member_ = nullptr;
    ++entries_;
    return true;
  }

  void add_image() {
    CocoImage image{integer("id"), text("file_name"), number_or_zero("width"), number_or_zero("height")};
    if (image.file_name.empty() || image.file_name.find('\0') != std::string::npos)
      refuse_member("file_name", "a file's name");
    file_.images.push_back(std::move(image));
  }

  void add_annotation() {
    CocoAnnotation annotation{.id = find_integer("id"), .image_id = integer("image_id")};
    const CocoMember& box = member("bbox");
    if (box.kind != Kind::numbers || box.numbers.size() != annotation.box.size())
      refuse_member("bbox", "four numbers: x, y, width and height");
    std::ranges::copy(box.numbers, annotation.box.begin());
    annotation.category_id = integer("category_id");
    annotation.is_crowd = number_or_zero("iscrowd") != 0;
    if (const CocoMember& keypoints = member("keypoints"); keypoints.kind != Kind::absent) {
      if (keypoints.kind != Kind::numbers || keypoints.numbers.size() % 3 != 0)
        refuse_member("keypoints", "a list with x, y and a visibility for each keypoint");
      annotation.first_keypoint_value = file_.keypoint_values.size();
      annotation.keypoint_values = keypoints.numbers.size();
      for (const double value : keypoints.numbers) file_.keypoint_values.push_back(static_cast<float>(value));
    }
    file_.annotations.push_back(annotation);
  }

  [[nodiscard]] const CocoMember& member(std::string_view name) const {
    return members_.at(std::ranges::find(kCocoMemberNames, name) - kCocoMemberNames.begin());
  }

  [[noreturn]] void refuse_member(std::string_view name, std::string_view expected) const {
    const CocoMember& id = member("id");
    const bool has_id = id.kind == Kind::number || id.kind == Kind::text;
    throw BadSpec(concat(path_, ": entry ", entries_ + 1, " of \"", list_name(), "\"",
                         has_id ? concat(" (id ", id.text.substr(0, 60), ")") : "",
                         member(name).kind == Kind::absent ? " has no \"" : " has an invalid \"", name,
                         "\", which must be ", expected));
  }

  [[nodiscard]] std::optional<double> find_number(std::string_view name) const {
    return member(name).kind == Kind::number ? parse_plain_number(member(name).text) : std::nullopt;
  }

  [[nodiscard]] std::optional<std::int64_t> find_integer(std::string_view name) const {
    const std::optional<double> number = find_number(name);
    if (number && is_whole(*number)) return static_cast<std::int64_t>(*number);
    return number ? proto::whole_number<std::int64_t>(member(name).text) : std::nullopt;
  }

  [[nodiscard]] std::int64_t integer(std::string_view name) const {
    const std::optional<std::int64_t> value = find_integer(name);
    if (!value) refuse_member(name, "a whole number");
    return *value;
  }

  /// Some tools write a size or a flag in quotes.
  [[nodiscard]] double number_or_zero(std::string_view name) const {
    if (member(name).kind == Kind::absent) return 0;
    const std::optional<double> value = parse_plain_number(member(name).text);
    if (!value) refuse_member(name, "a number");
    return *value;
  }

  [[nodiscard]] const std::string& text(std::string_view name) const {
    if (member(name).kind != Kind::text) refuse_member(name, "text");
    return member(name).text;
  }

  std::string_view text_;
  const std::string& path_;
  rapidjson::MemoryStream stream_;
  TextProgress progress_;
  CocoFile file_;

  int depth_ = 0;
  CocoList list_ = CocoList::other;
  std::array<bool, kCocoListNames.size()> lists_seen_{};
  std::uint64_t entries_ = 0;  ///< How many entries of the current list have ended.
  std::array<CocoMember, kCocoMemberNames.size()> members_;
  CocoMember* member_ = nullptr;  ///< The member whose value is being read. It is null if that is not needed.
};

}  // namespace

CocoFile parse_coco(std::string_view text, const std::string& path, Reporter& reporter) {
  return CocoHandler(text, path, reporter).parse();
}

}  // namespace stoker::daemon
