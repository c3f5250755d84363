#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace fatkernel {

/// Keeps what is slow to make in a folder that several threads and processes may share. It never
/// fails: a damaged entry is a miss, and where nothing can be written nothing is kept.
struct DiskCache {
  std::filesystem::path folder{};  ///< Empty to keep nothing.

  /// In $FATKERNEL_CACHE_DIR, or else $XDG_CACHE_HOME/fatkernel or ~/.cache/fatkernel.
  static DiskCache of_user();

  /// Keys and values are any bytes. Only an equal key finds a value.
  [[nodiscard]] std::optional<std::string> find(std::string_view key) const;
  void store(std::string_view key, std::string_view value) const;
};

}  // namespace fatkernel
