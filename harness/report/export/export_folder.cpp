// A source file says in its first line that an export wrote it. A data file has no room for that,
// so the self-test ends with a receipt for each.
#include <cstdint>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "harness/model/errors.hpp"
#include "harness/report/export/export.hpp"
#include "harness/support/arithmetic.hpp"

namespace fatkernel {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view source_marker = "// Written by `fatkernel export`.";

bool is_there(const fs::path& path) {
  std::error_code missing;
  return fs::exists(path, missing);
}

[[noreturn]] void refuse_to_replace(const fs::path& path) {
  throw InputError(fmt::format(
      "exporting would overwrite {}, which no export wrote; move it, or use another -o or --name",
      path.string()));
}

/// In pieces, since it may be as large as a buffer.
std::uint64_t digest_of_file(const fs::path& path) {
  std::ifstream stream(path, std::ios::binary);
  std::string piece(1 << 20, '\0');
  std::uint64_t digest = stable_hash("");
  while (stream.read(piece.data(), std::ssize(piece)).gcount() > 0) {
    digest = stable_hash({piece.data(), static_cast<std::size_t>(stream.gcount())}, digest);
  }
  return digest;
}

std::string receipt_for(const fs::path& path, std::uint64_t digest) {
  return fmt::format("// Wrote {} {:016x}", path.filename().string(), digest);
}

}  // namespace

void write_export(const fs::path& folder, Exported exported) {
  std::vector<File> files = std::move(exported.sources);
  for (File& source : files) {
    source.path = folder / source.path;
    require_writable(source.path);
    if (is_there(source.path) && !read_start(source.path).starts_with(source_marker)) {
      refuse_to_replace(source.path);
    }
  }
  const std::size_t self_test = files.size() - 1;
  const std::string earlier_test = is_there(files[self_test].path) && !exported.data.empty()
                                       ? read_file(files[self_test].path)
                                       : "";
  for (File& data : exported.data) {
    data.path = folder / data.path;
    require_writable(data.path);
    const std::uint64_t digest = stable_hash(data.contents);
    if (is_there(data.path)) {
      const std::uint64_t found = digest_of_file(data.path);
      if (earlier_test.find(receipt_for(data.path, found)) == std::string::npos) {
        if (found != digest) refuse_to_replace(data.path);
        continue;  // The user's file holds the right data. It stays theirs, and gets no receipt.
      }
    }
    files[self_test].contents += receipt_for(data.path, digest) + '\n';
    files.push_back(std::move(data));
  }
  write_files(files);
}

}  // namespace fatkernel
