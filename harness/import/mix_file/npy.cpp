#include "harness/import/mix_file/npy.hpp"

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <utility>

#include "harness/import/mix_file/line_error.hpp"
#include "harness/import/mix_file/literal.hpp"
#include "harness/support/text.hpp"

namespace fatkernel::load {
namespace {

/// NumPy's codes, in the order of ElementType. It saves bf16, which it lacks, as two raw bytes.
constexpr std::string_view npy_codes[] = {"i1", "i2", "i4", "i8", "u1", "u2",
                                          "u4", "u8", "f2", "V2", "f4", "f8"};

[[noreturn]] void refuse_header() { throw InputError("its .npy header is damaged"); }

/// The Python dictionary that describes an array.
class NpyHeader {
 public:
  explicit NpyHeader(std::string text) : text_(std::move(text)) {
    std::erase_if(text_, [](unsigned char c) { return std::isspace(c) != 0; });
    std::ranges::replace(text_, '"', '\'');
  }

  void require_type(ElementType wanted) const {
    if (after("descr").starts_with('[')) throw InputError("it holds records, not plain numbers");
    std::string_view code = between("descr", '\'', '\'');
    if (!std::ranges::all_of(code, [](unsigned char c) { return std::isprint(c) != 0; })) {
      refuse_header();
    }
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    if (code == "b1") code = "u1";
    if (code == "u2" && wanted == ElementType::bf16) code = "V2";
    const auto index = std::ranges::find(npy_codes, code) - std::begin(npy_codes);
    if (index == static_cast<int>(wanted)) return;
    throw InputError(fmt::format(
        "its elements are of type {}, but {} is wanted",
        index < std::ssize(npy_codes) ? std::string(element_type_names[index]) : in_quotes(code),
        name_of(wanted)));
  }

  [[nodiscard]] bool is_big_endian() const { return after("descr").starts_with("'>"); }

  [[nodiscard]] bool is_in_fortran_order() const {
    const std::string_view fortran = after("fortran_order");
    if (!fortran.starts_with("True") && !fortran.starts_with("False")) refuse_header();
    return fortran.starts_with("True");
  }

  [[nodiscard]] std::vector<std::size_t> shape() const {
    std::vector<std::size_t> sides;
    for (std::string_view rest = between("shape", '(', ')'); !rest.empty();) {
      const std::string_view digits = rest.substr(0, rest.find(','));
      const std::optional<std::uint64_t> side = integer_literal(digits);
      if (!side) refuse_header();
      sides.push_back(*side);
      rest.remove_prefix(std::min(digits.size() + 1, rest.size()));
    }
    return sides;
  }

 private:
  [[nodiscard]] std::string_view after(std::string_view key) const {
    const std::string label = fmt::format("'{}':", key);
    const std::size_t at = text_.find(label);
    if (at == std::string::npos) refuse_header();
    return std::string_view(text_).substr(at + label.size());
  }

  [[nodiscard]] std::string_view between(std::string_view key, char opening, char closing) const {
    const std::string_view rest = after(key);
    const std::size_t end = rest.find(closing, 1);
    if (!rest.starts_with(opening) || end == std::string_view::npos) refuse_header();
    return rest.substr(1, end - 1);
  }

  std::string text_;
};

std::vector<std::byte> in_c_order(const std::vector<std::byte>& fortran, std::size_t element_bytes,
                                  const std::vector<std::size_t>& shape) {
  std::vector<std::size_t> strides = {element_bytes};
  for (const std::size_t side : shape) strides.push_back(strides.back() * side);
  std::vector<std::byte> result(fortran.size());
  std::vector<std::size_t> position(shape.size());
  std::size_t from = 0;
  for (std::size_t to = 0; to < result.size(); to += element_bytes) {
    std::memcpy(&result[to], &fortran[from], element_bytes);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      from += strides[axis];
      if (++position[axis] < shape[axis]) break;
      position[axis] = 0;
      from -= strides[axis + 1];
    }
  }
  return result;
}

}  // namespace

NpyLayout read_npy_header(std::string_view start, std::size_t file_bytes, ElementType type) {
  // The magic, two bytes of version, the header's length, the header.
  if (start.size() < 12) throw InputError("it ends inside its .npy header");
  const int version = static_cast<unsigned char>(start[6]);
  if (version < 1 || version > 3) {
    throw InputError(fmt::format("it is .npy version {}, and only 1 to 3 are known", version));
  }
  const std::size_t text_offset = version == 1 ? 10 : 12;
  std::size_t length = 0;
  std::memcpy(&length, &start[8], text_offset - 8);
  NpyLayout layout{text_offset + length};
  if (layout.header_bytes > file_bytes) throw InputError("it ends inside its .npy header");
  if (layout.header_bytes > start.size()) throw InputError("its .npy header is too long");

  const NpyHeader header(std::string(start.substr(text_offset, length)));
  header.require_type(type);
  layout.is_big_endian = header.is_big_endian();
  std::vector<std::size_t> shape = header.shape();
  std::size_t data_bytes = size_of(type);
  for (const std::size_t side : shape) {
    if (__builtin_mul_overflow(data_bytes, side, &data_bytes)) refuse_header();
  }
  if (data_bytes != file_bytes - layout.header_bytes) {
    throw InputError(fmt::format("its shape needs {}, but it holds {}", counted(data_bytes, "byte"),
                                 file_bytes - layout.header_bytes));
  }
  std::erase(shape, 1);
  if (header.is_in_fortran_order()) layout.fortran_shape = std::move(shape);
  return layout;
}

std::vector<std::byte> npy_elements(std::vector<std::byte> stored, const NpyLayout& layout,
                                    ElementType type) {
  const std::size_t width = size_of(type);
  for (std::size_t at = 0; layout.is_big_endian && at < stored.size(); at += width) {
    std::reverse(&stored[at], &stored[at] + width);
  }
  if (layout.fortran_shape.size() < 2) return stored;
  return in_c_order(stored, width, layout.fortran_shape);
}

}  // namespace fatkernel::load
