#include "daemon/codecs/npy.hpp"

#include <charconv>
#include <cstring>

#include "common/errors.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

template <std::size_t Width>
std::byte* gather(const NpyValues& values, const std::byte* from, std::size_t axis, std::byte* to) {
  const bool last = axis + 1 == values.shape.rank();
  for (std::int64_t index = 0; index < values.shape[axis]; ++index) {
    const std::byte* next = from + index * values.strides[axis];
    to = last ? std::copy_n(next, Width, to) : gather<Width>(values, next, axis + 1, to);
  }
  return to;
}

template <std::size_t Width>
void arrange(const NpyValues& values, const std::byte* from, bool copied, std::span<std::byte> to) {
  if (!copied) gather<Width>(values, from, 0, to.data());
  if (!values.swapped) return;
  for (std::size_t at = 0; at < to.size(); at += Width) std::reverse(to.data() + at, to.data() + at + Width);
}

/// Reads a header, which is a Python literal, and checks it against the size of the file.
class NpyParser {
 public:
  NpyParser(std::string_view file, std::string_view subject, std::vector<NpyColumn>& columns)
      : file_(file), subject_(subject), columns_(columns) {}

  void read_file() {
    if (!file_.starts_with(kNpyMagic)) refuse("is not a NumPy array: byte 0 does not start \\x93NUMPY");
    const std::size_t start = file_.size() > 6 && file_[6] == 1 ? 10 : 12;
    if (file_.size() < start) refuse("is cut short at byte ", file_.size(), ", in its header");
    if (file_[6] < 1 || file_[6] > 3) refuse("is of .npy version ", +file_[6], ", and 1 to 3 are supported");
    std::uint32_t length = 0;
    std::memcpy(&length, file_.data() + 8, start - 8);
    if (file_.size() - start < length) refuse("is cut short at byte ", file_.size(), ", in its header");
    rest_ = file_.substr(start, length);
    read_dictionary();
    locate_columns(start + length);
  }

 private:
  static constexpr std::uint64_t kMaxArrayBytes = std::uint64_t{1} << 56U;
  static constexpr std::size_t kMaxNameBytes = 1024;

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    throw common::BadSample(proto::concat(subject_, " ", parts...));
  }
  [[noreturn]] void damaged() const { refuse("has a damaged header at byte ", rest_.data() - file_.data()); }

  void read_dictionary() {
    unsigned seen = 0;
    for (expect("{"); more("}");) {
      constexpr std::array<std::string_view, 3> kKeys{"descr", "fortran_order", "shape"};
      const auto key = static_cast<unsigned>(std::ranges::find(kKeys, quoted()) - kKeys.begin());
      if (key == kKeys.size() || (seen >> key & 1U) != 0) damaged();
      seen |= 1U << key;
      expect(":");
      if (key == 0) read_type({}, 0);
      if (key == 1) fortran_ = take("True");
      if (key == 1 && !fortran_) expect("False");
      if (key == 2) shape_ = read_shape();
    }
    if (seen != 7 || columns_.empty()) damaged();
  }

  /// Until locate_columns() runs, a column has the shape of its part of one record.
  void read_type(const std::string& name, int depth) {
    if (!take("[")) return add_column(name, quoted(), {});
    if (depth == 8) refuse("has records that are nested more than 8 deep");
    while (more("]")) {
      expect("(");
      const bool titled = take("(");
      std::string_view part = quoted();
      if (titled && more(")")) part = quoted();
      if (titled) expect(")");
      expect(",");
      const std::string inner = name.empty() ? std::string(part) : proto::concat(name, ".", part);
      if (inner.size() > kMaxNameBytes) refuse("has a name of more than ", kMaxNameBytes, " bytes");
      if (peek("[")) {
        read_type(inner, depth + 1);
        if (more(")")) refuse("has arrays of records inside its records: save them as arrays of their own");
        continue;
      }
      const std::string_view type = quoted();
      const bool shaped = more(")");
      add_column(inner, type, shaped ? read_shape() : proto::Shape(), part.empty());
      if (shaped && more(")")) damaged();
    }
  }

  void add_column(const std::string& name, std::string_view type, proto::Shape shape, bool padding = false) {
    NpyColumn column{name, 0, false, false, {}};
    const bool big = type.starts_with('>');
    if (type.find_first_of("<>|=") == 0) type.remove_prefix(1);
    if (type.empty()) damaged();
    std::uint32_t size = 0;
    std::from_chars(type.data() + 1, type.data() + type.size(), size);
    if (padding && type[0] == 'V') return grow_record(size);
    column.strings = type[0] == 'S' || type[0] == 'U';
    if (column.strings) shape = joined(shape, {size});
    column.values.dtype = dtype_of(type[0] == 'S' ? "u1" : type[0] == 'U' ? "u4" : type);
    column.values.swapped = big && size_of(column.values.dtype) > 1;
    column.values.shape = shape;
    column.offset = record_;
    grow_record(checked_bytes(shape, size_of(column.values.dtype)));
    columns_.push_back(std::move(column));
  }

  [[nodiscard]] proto::DType dtype_of(std::string_view type) const {
    // The codes are in the order of DType. NumPy has no bfloat16.
    constexpr std::array<std::string_view, proto::kDTypeNames.size()> kCodes{
        "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "", "f4", "f8", "b1"};
    const auto* found = std::ranges::find(kCodes, type);
    if (found != kCodes.end()) return static_cast<proto::DType>(found - kCodes.begin());
    if (type[0] == 'O') refuse("is an object array, which only pickle can read: save numbers or strings");
    if (type[0] == 'c') refuse("holds complex numbers: save their real and imaginary parts");
    if (type[0] == 'M' || type[0] == 'm') refuse("holds datetime64 or timedelta64: save them as int64");
    if (type[0] == 'f') refuse("holds long doubles: save them as float64");
    refuse("has the dtype ", type.substr(0, 20), ", which is not supported: save a standard type of number");
  }

  void locate_columns(std::size_t header) {
    const std::uint64_t end = header + checked_bytes(shape_, record_);
    if (file_.size() < end) {
      refuse("is cut short at byte ", file_.size(), ": its shape ", to_string(shape_), " takes ", end,
             " bytes");
    }
    if (file_.size() > end) {
      refuse("goes on after its array ends at byte ", end,
             ": does it hold several? Save those with numpy.savez");
    }
    for (NpyColumn& column : columns_) {
      column.scalar = shape_.rank() == 0;
      NpyValues& values = column.values;
      values.data = file_.data() + std::min(header + column.offset, end);
      values.shape = joined(shape_, values.shape);
      std::uint64_t stride = size_of(values.dtype);
      for (std::size_t axis = values.shape.rank(); axis-- > shape_.rank(); stride *= values.shape[axis]) {
        values.strides[axis] = stride;
      }
      stride = record_;
      for (std::size_t step = 0; step < shape_.rank(); ++step) {
        const std::size_t axis = fortran_ ? step : shape_.rank() - 1 - step;
        values.strides[axis] = stride;
        stride *= shape_[axis];
      }
    }
  }

  void grow_record(std::uint64_t bytes) {
    record_ += bytes;
    if (record_ > kMaxArrayBytes) damaged();
  }

  /// Returns the array's size in bytes. The dimensions are checked against the limit even if one of them is
  /// 0.
  [[nodiscard]] std::uint64_t checked_bytes(const proto::Shape& shape, std::uint64_t width) const {
    std::uint64_t bound = std::max<std::uint64_t>(width, 1);
    for (const std::uint64_t dim : shape.dims()) {
      if (dim > kMaxArrayBytes / bound)
        refuse("has a damaged header: no array has the shape ", to_string(shape));
      bound *= std::max<std::uint64_t>(dim, 1);
    }
    return shape.elements() * width;
  }

  [[nodiscard]] proto::Shape joined(const proto::Shape& outer, const proto::Shape& inner) const {
    std::array<std::int64_t, proto::Shape::kMaxRank> dims{};
    if (outer.rank() + inner.rank() > dims.size()) refuse("has more than ", dims.size(), " dimensions");
    std::ranges::copy(inner.dims(), std::ranges::copy(outer.dims(), dims.begin()).out);
    return proto::Shape(std::span(dims).first(outer.rank() + inner.rank()));
  }

  proto::Shape read_shape() {
    proto::Shape shape;
    for (expect("("); more(")");) {
      std::int64_t dim = -1;
      const char* end = std::from_chars(rest_.data(), rest_.data() + rest_.size(), dim).ptr;
      if (dim < 0) damaged();
      rest_.remove_prefix(end - rest_.data());
      take("L");  // Python 2 wrote long integers with this suffix.
      shape = joined(shape, {dim});
    }
    return shape;
  }

  std::string_view quoted() {
    take("u");  // Python 2 wrote Unicode strings with this prefix.
    if (!peek("'") && !peek("\"")) damaged();
    std::size_t end = 1;
    while (end < rest_.size() && rest_[end] != rest_[0]) end += rest_[end] == '\\' ? 2 : 1;
    if (end >= rest_.size()) damaged();
    const std::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool peek(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return rest_.starts_with(token);
  }
  bool take(std::string_view token) {
    const bool found = peek(token);
    if (found) rest_.remove_prefix(token.size());
    return found;
  }
  void expect(std::string_view token) {
    if (!take(token)) damaged();
  }
  /// Returns whether another item comes before the closing bracket. If none does, it consumes the bracket.
  bool more(std::string_view bracket) {
    take(",");
    return !take(bracket);
  }

  std::string_view file_;
  std::string_view subject_;
  std::vector<NpyColumn>& columns_;
  std::string_view rest_;  ///< The unread part of the header.
  proto::Shape shape_;
  bool fortran_ = false;
  std::uint64_t record_ = 0;  ///< The size of one element in bytes.
};

}  // namespace

const std::byte* NpyValues::copy(const std::byte* from, bool in_order,
                                 std::vector<std::byte>& scratch) const {
  scratch.resize(shape.bytes(dtype));
  if (scratch.empty()) return from;
  if (in_order) std::memcpy(scratch.data(), from, scratch.size());
  const std::size_t width = size_of(dtype);
  if (width == 1) arrange<1>(*this, from, in_order, scratch);
  if (width == 2) arrange<2>(*this, from, in_order, scratch);
  if (width == 4) arrange<4>(*this, from, in_order, scratch);
  if (width == 8) arrange<8>(*this, from, in_order, scratch);
  return scratch.data();
}

void parse_npy(std::string_view file, std::string_view subject, std::vector<NpyColumn>& columns) {
  columns.clear();
  NpyParser(file, subject, columns).read_file();
}

std::vector<NpyColumn> parse_npy_file(std::string_view file, std::string_view path) {
  std::vector<NpyColumn> columns;
  try {
    parse_npy(file, path, columns);
  } catch (const common::BadSample& error) {
    throw proto::BadSpec(error.what());
  }
  return columns;
}

}  // namespace stoker::daemon
