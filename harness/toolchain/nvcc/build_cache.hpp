// What the compiler made, kept on disk and for the life of a sweep.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "harness/store/disk_cache.hpp"

namespace fatkernel {

using BuildTexts = std::vector<std::string>;

/// DiskCache::find and DiskCache::store, for lists of texts.
std::optional<BuildTexts> find_build(const DiskCache& cache, const BuildTexts& key);
void store_build(const DiskCache& cache, const BuildTexts& key, const BuildTexts& value);

/// Even a hit on disk takes a run of the preprocessor. Loads that share a memo skip that, and so
/// see each source as the first of them did. Threads may share it.
class BuildMemo {
 public:
  BuildTexts get(const BuildTexts& key, const std::function<BuildTexts()>& make);

 private:
  std::mutex mutex_;
  std::map<BuildTexts, BuildTexts> values_;
};

}  // namespace fatkernel
