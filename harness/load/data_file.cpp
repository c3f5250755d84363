#include "harness/load/data_file.hpp"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include "harness/load/expression.hpp"
#include "harness/load/line_error.hpp"
#include "harness/model/phrases.hpp"

namespace fatkernel::load {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_file_gib = 4;
constexpr std::size_t max_header_bytes = 1 << 16;
constexpr std::string_view npy_magic = "\x93NUMPY";

/// NumPy's codes, in the order of ElementType. It saves bf16, which it lacks, as two raw bytes.
constexpr std::string_view npy_codes[] = {"i1", "i2", "i4", "i8", "u1", "u2",
                                          "u4", "u8", "f2", "V2", "f4", "f8"};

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

bool is_named_as_text(const fs::path& path) {
  std::string extension = path.extension().string();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension == ".csv" || extension == ".tsv" || extension == ".txt" || extension == ".json";
}

/// The Python dictionary that describes an array.
class NpyHeader {
 public:
  NpyHeader(const fs::path& path, std::string text) : path_(path), text_(std::move(text)) {
    std::erase_if(text_, [](unsigned char c) { return std::isspace(c) != 0; });
    std::ranges::replace(text_, '"', '\'');
  }

  void require_type(ElementType wanted) const {
    if (after("descr").starts_with('[')) refuse_file(path_, "it holds records, not plain numbers");
    std::string_view code = between("descr", '\'', '\'');
    if (!std::ranges::all_of(code, [](unsigned char c) { return std::isprint(c) != 0; })) damaged();
    const bool is_big_endian = code.starts_with('>');
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    if (code == "b1") code = "u1";
    if (code == "u2" && wanted == ElementType::bf16) code = "V2";
    const auto index = std::ranges::find(npy_codes, code) - std::begin(npy_codes);
    if (index != static_cast<int>(wanted)) {
      refuse_file(path_,
                  fmt::format("its elements are of type {}, but {} is wanted",
                              index < std::ssize(npy_codes) ? std::string(element_type_names[index])
                                                            : in_quotes(code),
                              name_of(wanted)));
    }
    if (is_big_endian && size_of(wanted) > 1) refuse_file(path_, "it is big-endian");
  }

  void require_c_order() const {
    const std::string_view fortran = after("fortran_order");
    if (fortran.starts_with("True")) {
      refuse_file(path_, "it is in Fortran order; save it with numpy.ascontiguousarray");
    }
    if (!fortran.starts_with("False")) damaged();
  }

  [[nodiscard]] std::size_t data_bytes(ElementType type) const {
    std::size_t bytes = size_of(type);
    for (std::string_view rest = between("shape", '(', ')'); !rest.empty();) {
      const std::string_view digits = rest.substr(0, rest.find(','));
      const std::optional<std::uint64_t> extent = integer_literal(digits);
      if (!extent || __builtin_mul_overflow(bytes, *extent, &bytes)) damaged();
      rest.remove_prefix(std::min(digits.size() + 1, rest.size()));
    }
    return bytes;
  }

 private:
  [[noreturn]] void damaged() const { refuse_file(path_, "its .npy header is damaged"); }

  [[nodiscard]] std::string_view after(std::string_view key) const {
    const std::string label = fmt::format("'{}':", key);
    const std::size_t at = text_.find(label);
    if (at == std::string::npos) damaged();
    return std::string_view(text_).substr(at + label.size());
  }

  [[nodiscard]] std::string_view between(std::string_view key, char opening, char closing) const {
    const std::string_view rest = after(key);
    const std::size_t end = rest.find(closing, 1);
    if (!rest.starts_with(opening) || end == std::string_view::npos) damaged();
    return rest.substr(1, end - 1);
  }

  const fs::path& path_;
  std::string text_;
};

/// `start` is the file's first bytes: the magic, two of version, the header's length, the header.
DataFile inspect_npy(const fs::path& path, ElementType type, std::string_view start,
                     std::size_t file_bytes) {
  if (start.size() < 12) refuse_file(path, "it ends inside its .npy header");
  const int version = static_cast<unsigned char>(start[6]);
  if (version < 1 || version > 3) {
    refuse_file(path, fmt::format("it is .npy version {}, and only 1 to 3 are known", version));
  }
  const std::size_t text_offset = version == 1 ? 10 : 12;
  std::size_t length = 0;
  std::memcpy(&length, &start[8], text_offset - 8);
  const std::size_t header_bytes = text_offset + length;
  if (header_bytes > file_bytes) refuse_file(path, "it ends inside its .npy header");
  if (header_bytes > start.size()) refuse_file(path, "its .npy header is too long");

  const NpyHeader header(path, std::string(start.substr(text_offset, length)));
  header.require_type(type);
  header.require_c_order();
  const std::size_t data_bytes = header.data_bytes(type);
  if (data_bytes != file_bytes - header_bytes) {
    refuse_file(path, fmt::format("its shape needs {}, but it holds {}",
                                  counted(data_bytes, "byte"), file_bytes - header_bytes));
  }
  return {path, header_bytes, data_bytes};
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
  if (start.starts_with(npy_magic)) return inspect_npy(path, type, start, file_bytes);
  if (path.extension() == ".npy") refuse_file(path, "it does not start like a .npy file");
  if (path.extension() == ".npz")
    refuse_file(path, "it is an archive; save one array with numpy.save");
  if (is_named_as_text(path)) {
    refuse_file(path,
                "numbers are not read from text; save them with numpy.save, or rename the file "
                "to .bin if its bytes are the data");
  }
  if (file_bytes % size_of(type) != 0) {
    refuse_file(path, fmt::format("its size of {} is not a whole number of {} elements",
                                  counted(file_bytes, "byte"), name_of(type)));
  }
  return {path, 0, file_bytes};
}

std::vector<std::byte> read_data(const DataFile& file) {
  std::vector<std::byte> data(file.data_bytes);
  read_exactly(file.path, file.header_bytes, reinterpret_cast<char*>(data.data()), data.size());
  return data;
}

}  // namespace fatkernel::load
