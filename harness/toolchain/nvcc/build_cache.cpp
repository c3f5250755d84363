#include "harness/toolchain/nvcc/build_cache.hpp"

#include <algorithm>
#include <charconv>
#include <string_view>
#include <utility>

#include <fmt/core.h>

namespace fatkernel {
namespace {

std::string pack(const BuildTexts& texts) {
  std::string packed;
  for (const std::string& text : texts) packed += fmt::format("{}:{}", text.size(), text);
  return packed;
}

BuildTexts unpack(std::string_view packed) {
  BuildTexts texts;
  while (!packed.empty()) {
    std::size_t size = 0;
    const char* colon = std::from_chars(packed.data(), packed.data() + packed.size(), size).ptr;
    packed.remove_prefix(std::min<std::size_t>(colon + 1 - packed.data(), packed.size()));
    packed.remove_prefix(texts.emplace_back(packed.substr(0, size)).size());
  }
  return texts;
}

}  // namespace

std::optional<BuildTexts> find_build(const DiskCache& cache, const BuildTexts& key) {
  const std::optional<std::string> packed = cache.find(pack(key));
  return packed ? std::optional(unpack(*packed)) : std::nullopt;
}

void store_build(const DiskCache& cache, const BuildTexts& key, const BuildTexts& value) {
  cache.store(pack(key), pack(value));
}

BuildTexts BuildMemo::get(const BuildTexts& key, const std::function<BuildTexts()>& make) {
  std::unique_lock lock(mutex_);
  if (const auto known = values_.find(key); known != values_.end()) return known->second;
  lock.unlock();
  BuildTexts value = make();
  lock.lock();
  return values_.emplace(key, std::move(value)).first->second;
}

}  // namespace fatkernel
