#include "harness/import/mix_file/data_file.hpp"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <fstream>
#include <string>
#include <system_error>
#include <utility>

#include <fmt/core.h>

#include "harness/model/errors.hpp"
#include "harness/support/text.hpp"

namespace fatkernel::load {
namespace {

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
