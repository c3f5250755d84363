#include "harness/import/mix_file/data_file.hpp"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <string>
#include <system_error>
#include <utility>

#include <fmt/core.h>

#include "harness/import/mix_file/expression.hpp"
#include "harness/import/mix_file/line_error.hpp"
#include "harness/model/errors.hpp"
#include "harness/support/text.hpp"

namespace fatkernel::load {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";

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

/// `start` is the file's first bytes. Throws InputError, with a cause that calls the file "it",
/// unless the file holds a whole array of this type.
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

/// The bytes behind the header, as little-endian elements in C order.
std::vector<std::byte> npy_elements(std::vector<std::byte> stored, const NpyLayout& layout,
                                    ElementType type) {
  const std::size_t width = size_of(type);
  for (std::size_t at = 0; layout.is_big_endian && at < stored.size(); at += width) {
    std::reverse(&stored[at], &stored[at] + width);
  }
  if (layout.fortran_shape.size() < 2) return stored;
  return in_c_order(stored, width, layout.fortran_shape);
}

namespace fs = std::filesystem;

constexpr std::size_t max_file_gib = 4;
constexpr std::size_t max_header_bytes = 1 << 16;

[[noreturn]] void refuse_file(const fs::path& path, std::string_view cause) {
  throw InputError(fmt::format("cannot use {}: {}", path.string(), cause));
}

void read_exactly(const fs::path& path, std::size_t offset, char* into, std::size_t bytes) {
  std::ifstream stream(path, std::ios::binary);
  if (!stream) refuse_file(path, std::generic_category().message(errno));
  stream.seekg(static_cast<std::streamoff>(offset));
  if (!stream.read(into, static_cast<std::streamsize>(bytes)))
    refuse_file(path, "it ends too early");
}

std::string lower_case_extension(const fs::path& path) {
  std::string extension = path.extension().string();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

/// "1.0\n2.0\n" is as long as two floats, so the size alone cannot tell such text from raw data.
bool is_list_of_numbers(std::string_view start) {
  return start.find_first_not_of("0123456789+-.eE,;[] \t\r\n") == std::string_view::npos &&
         start.find_first_of(",; \t\n") != std::string_view::npos &&
         std::ranges::any_of(start, is_digit);
}

/// It only words the refusal.
std::string_view doubt_about_contents(std::string_view start) {
  const auto is_textual = [](unsigned char c) { return c >= ' ' || std::isspace(c) != 0; };
  if (start.starts_with("PK\3\4")) return "it looks like a zip archive, which torch.save writes";
  if (start.size() > 1 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5) {
    return "it looks like a pickle";
  }
  if (start.size() > 8 && start.substr(4).starts_with(std::string_view("\0\0\0\0{", 5))) {
    return "it looks like a safetensors file";
  }
  if (is_utf8(start) && std::ranges::all_of(start, is_textual)) return "it looks like text";
  return "its format is unknown";
}

}  // namespace

DataFile inspect_data_file(const fs::path& path, ElementType type) {
  std::error_code error;
  const std::size_t file_bytes = fs::file_size(path, error);
  if (error) refuse_file(path, error.message());
  if (file_bytes > max_file_gib << 30) {
    refuse_file(path, fmt::format("it is over the limit of {} GiB", max_file_gib));
  }
  std::string start(std::min(file_bytes, max_header_bytes), '\0');
  read_exactly(path, 0, start.data(), start.size());
  if (start.starts_with(npy_magic)) {
    try {
      const NpyLayout layout = read_npy_header(start, file_bytes, type);
      return {path, type, file_bytes - layout.header_bytes, layout};
    } catch (const InputError& cause) {
      refuse_file(path, cause.what());
    }
  }
  const std::string extension = lower_case_extension(path);
  if (extension == ".bin" || extension == ".raw") return {path, type, file_bytes};
  if (extension == ".npy") refuse_file(path, "it does not start like a .npy file");
  if (extension == ".npz") refuse_file(path, "it is an archive; save one array with numpy.save");
  if (extension == ".csv" || extension == ".tsv" || extension == ".txt" || extension == ".json" ||
      (size_of(type) > 1 && is_list_of_numbers(start))) {
    refuse_file(path,
                "numbers are not read from text; save them with numpy.save, or rename the file "
                "to .bin if its bytes are the data");
  }
  return {path, type, file_bytes, {}, doubt_about_contents(start)};
}

void require_elements(const DataFile& file, std::optional<std::size_t> size) {
  const std::size_t width = size_of(file.type);
  if (!file.doubt.empty() && (!size || *size * width != file.data_bytes)) {
    const std::string of_size = size ? fmt::format("it has {} where the size needs {}",
                                                   counted(file.data_bytes, "byte"), *size * width)
                                     : "no size is stated";
    refuse_file(file.path, fmt::format("{}, and {}; save the array with numpy.save, or rename the "
                                       "file to .bin if its bytes are the data",
                                       file.doubt, of_size));
  }
  if (file.data_bytes % width != 0) {
    refuse_file(file.path, fmt::format("its size of {} is not a whole number of {} elements",
                                       counted(file.data_bytes, "byte"), name_of(file.type)));
  }
}

std::vector<std::byte> read_data(const DataFile& file) {
  std::vector<std::byte> stored(file.data_bytes);
  read_exactly(file.path, file.layout.header_bytes, reinterpret_cast<char*>(stored.data()),
               stored.size());
  return npy_elements(std::move(stored), file.layout, file.type);
}

}  // namespace fatkernel::load
