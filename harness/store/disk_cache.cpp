#include "harness/store/disk_cache.hpp"

#include <cstdlib>

#include <fmt/core.h>

#include "harness/model/errors.hpp"
#include "harness/store/files.hpp"
#include "harness/support/arithmetic.hpp"

namespace fatkernel {
namespace {

std::string name_for(std::string_view key) { return fmt::format("{:016x}", stable_hash(key)); }

/// An entry is this line, the key and the value.
std::string heading(std::string_view key, std::string_view value) {
  return fmt::format("fatkernel cache 1 {} {} {:016x}\n", key.size(), value.size(),
                     stable_hash(value));
}

}  // namespace

DiskCache DiskCache::of_user() {
  for (const auto& [name, below] : {std::pair("FATKERNEL_CACHE_DIR", ""),
                                    {"XDG_CACHE_HOME", "fatkernel"},
                                    {"HOME", ".cache/fatkernel"}}) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return {std::filesystem::absolute(value) / below};
  }
  return {};
}

std::optional<std::string> DiskCache::find(std::string_view key) const {
  if (folder.empty()) return std::nullopt;
  try {
    const std::string entry = read_file(folder / name_for(key));
    const std::size_t key_begin = entry.find('\n') + 1;
    if (entry.compare(key_begin, key.size(), key) != 0) return std::nullopt;
    std::string value = entry.substr(key_begin + key.size());
    if (!entry.starts_with(heading(key, value))) return std::nullopt;
    return value;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

void DiskCache::store(std::string_view key, std::string_view value) const {
  if (folder.empty()) return;
  try {
    write_files({{folder / name_for(key), heading(key, value).append(key).append(value)}});
  } catch (const InputError&) {
    return;  // It will be made again.
  }
}

}  // namespace fatkernel
