#include "harness/load/build_cache.hpp"

#include <algorithm>
#include <charconv>
#include <functional>

#include <fmt/core.h>
#include <sys/stat.h>

#include "harness/model/errors.hpp"
#include "harness/store/files.hpp"

namespace fatkernel {
namespace {

using Texts = BuildCache::Texts;

std::string pack(const Texts& texts) {
  std::string packed;
  for (const std::string& text : texts) packed += fmt::format("{}:{}", text.size(), text);
  return packed;
}

Texts unpack(std::string_view packed) {
  Texts texts;
  while (!packed.empty()) {
    std::size_t size = 0;
    const char* colon = std::from_chars(packed.data(), packed.data() + packed.size(), size).ptr;
    packed.remove_prefix(std::min<std::size_t>(colon + 1 - packed.data(), packed.size()));
    packed.remove_prefix(texts.emplace_back(packed.substr(0, size)).size());
  }
  return texts;
}

/// Empty if the file cannot be read. std::hash is several times faster than stable_hash, and if
/// another build of this program hashes differently, that is only a miss.
std::string fingerprint_of(const std::filesystem::path& path) {
  try {
    const std::string contents = read_file(path);
    return fmt::format("{} {:x}", contents.size(), std::hash<std::string>{}(contents));
  } catch (const InputError&) {
    return "";
  }
}

/// By the time of the last change of status, which unlike that of modification cannot be set back.
bool changed_since(const std::filesystem::path& path, std::chrono::system_clock::time_point start) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return false;
  // Some file systems round times down, by as much as two seconds.
  const std::chrono::seconds seconds(status.st_ctim.tv_sec + (status.st_ctim.tv_nsec == 0 ? 2 : 0));
  return seconds + std::chrono::nanoseconds(status.st_ctim.tv_nsec) >= start.time_since_epoch();
}

}  // namespace

bool BuildCache::still_holds(const std::string& path, const std::string& fingerprint) {
  const std::scoped_lock lock(mutex_);
  const auto [known, is_new] = fingerprints_.try_emplace(path);
  if (is_new) known->second = fingerprint_of(path);
  return known->second == fingerprint;
}

std::optional<Texts> BuildCache::find(const Texts& key) {
  Texts entry = unpack(disk_.find(pack(key)).value_or(""));
  if (entry.empty()) return std::nullopt;
  const Texts files = unpack(entry.back());
  for (std::size_t i = 0; i + 1 < files.size(); i += 2) {
    if (!still_holds(files[i], files[i + 1])) return std::nullopt;
  }
  entry.pop_back();
  return entry;
}

void BuildCache::store(const Texts& key, const Texts& value, const BuildInputs& inputs) const {
  if (disk_.folder.empty()) return;
  std::set<std::filesystem::path> paths = inputs.read;
  paths.insert(inputs.passed_over.begin(), inputs.passed_over.end());
  Texts files;
  for (const std::filesystem::path& path : paths) {
    // The time is looked at last, so that it vouches for the fingerprint too.
    const std::string fingerprint = fingerprint_of(path);
    if (fingerprint.empty() && inputs.read.contains(path)) return;
    if (changed_since(path, inputs.start)) return;
    files.insert(files.end(), {path.string(), fingerprint});
  }
  Texts entry = value;
  entry.push_back(pack(files));
  disk_.store(pack(key), pack(entry));
}

std::vector<std::string> read_make_rule(std::string_view rule) {
  std::vector<std::string> paths(1);
  for (std::size_t i = rule.find(':') + 1; i < rule.size(); ++i) {
    const std::string_view pair = rule.substr(i, 2);
    if (pair == "\\ " || pair == "\\\t" || pair == "\\#" || pair == "$$") {
      paths.back() += rule[++i];
    } else if (pair == "\\\n" || rule[i] == ' ' || rule[i] == '\n') {
      paths.emplace_back();
    } else {
      paths.back() += rule[i];
    }
  }
  std::erase(paths, "");
  return paths;
}

}  // namespace fatkernel
