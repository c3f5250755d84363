// A cache of what was made from files, valid while those files stay the same.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "harness/store/disk_cache.hpp"

namespace fatkernel {

struct BuildInputs {
  std::chrono::system_clock::time_point start{};  ///< From before the first file was read.
  std::set<std::filesystem::path> read{};
  /// Places where a new file would have been read in the stead of one of those.
  std::set<std::filesystem::path> passed_over{};
};

/// Threads may share it. `find` reads each file once, so keep it only for one round of compiling.
class BuildCache {
 public:
  using Texts = std::vector<std::string>;

  explicit BuildCache(DiskCache disk) : disk_(std::move(disk)) {}

  [[nodiscard]] std::optional<Texts> find(const Texts& key);
  /// Keeps nothing if a file has changed since the start, as then nobody knows what was read.
  void store(const Texts& key, const Texts& value, const BuildInputs& inputs) const;

 private:
  bool still_holds(const std::string& path, const std::string& fingerprint);

  DiskCache disk_;
  std::mutex mutex_;
  std::map<std::string, std::string> fingerprints_;
};

/// The prerequisites of the rule for `make` that a compiler writes.
std::vector<std::string> read_make_rule(std::string_view rule);

}  // namespace fatkernel
