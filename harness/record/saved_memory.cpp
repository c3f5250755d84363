#include "harness/record/saved_memory.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <utility>

#include <cxxabi.h>
#include <fmt/core.h>

#include "harness/record/pointer_scan.hpp"
#include "harness/support/text.hpp"

namespace fatkernel::record {
namespace {

std::uint64_t word_at(const Bytes& bytes, std::size_t at) {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes.data() + at, sizeof word);
  return word;
}

bool is_shared_with_host(const Mapping& mapping) {
  return mapping.kind == Mapping::Kind::pinned || mapping.kind == Mapping::Kind::managed;
}

Memory bytes_in(Space space, std::size_t bytes, std::string name = {}) {
  return {{.name = std::move(name), .size = bytes, .space = space, .type = ElementType::u8}};
}

}  // namespace

std::string short_name(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr)
                               : nullptr,
      std::free);
  std::string name;
  int depth = 0;
  for (const char c : without_all(demangled ? demangled.get() : symbol, "(anonymous namespace)")) {
    if (c == '(' && depth == 0) break;
    depth += static_cast<int>(c == '<') - static_cast<int>(c == '>');
    if (depth > 0 || c == '>') continue;
    name += c;
    if (std::isalnum(static_cast<unsigned char>(c)) == 0 && c != '_') name.clear();
  }
  return name.empty() ? "unnamed" : name.substr(0, 48);
}

void SavedMemory::count(std::size_t bytes) {
  constexpr double mib = 1 << 20;
  if (bytes_ += bytes; bytes_ <= max_bytes_) return;
  throw InputError(fmt::format(
      "uses at least {:.0f} MiB of memory, and the limit is {:g} MiB; raise that with --max-memory",
      std::ceil(static_cast<double>(bytes_) / mib), static_cast<double>(max_bytes_) / mib));
}

std::shared_ptr<const Bytes> SavedMemory::read(const AddressRange& range) const {
  auto bytes = std::make_shared<Bytes>(range.bytes());
  gpu_.read(range.begin, *bytes);
  return bytes;
}

BufferId SavedMemory::add(const Mapping& mapping) {
  if (const auto known = ids_.find(mapping.id); known != ids_.end()) return known->second;
  if (mapping.kind == Mapping::Kind::shared) {
    throw InputError("uses memory that is shared with another process, through IPC");
  }
  count(mapping.range.bytes());
  const BufferId id = ids_[mapping.id] = memory_.size();
  const Space space = mapping.kind == Mapping::Kind::pinned ? Space::mapped : Space::device;
  Buffer& buffer = memory_.emplace_back(bytes_in(space, mapping.range.bytes())).buffer;
  memory_[id].is_managed = mapping.kind == Mapping::Kind::managed;
  if (mapping.kind == Mapping::Kind::scratch) return id;
  buffer.init = {Init::Kind::data, 0, read(mapping.range)};
  live_[id] = {mapping};
  return id;
}

void SavedMemory::join_neighbours(BufferId id, const Mapping& mapping) {
  for (const bool is_next : {false, true}) {
    const Mapping* const other =
        space_.holding(is_next ? mapping.range.end : mapping.range.begin - 1);
    if (other == nullptr || other->kind != mapping.kind) continue;
    const bool is_chunk = mapping.kind == Mapping::Kind::chunk;
    if (!is_chunk && !has(*other)) continue;
    const BufferId neighbour = add(*other);
    Memory& later = memory_[is_next ? neighbour : id];
    later.follows = is_next ? id : neighbour;
    later.continues = is_chunk;
  }
}

void SavedMemory::follow_pointers() {
  for (; followed_ < memory_.size(); ++followed_) {
    if (const auto live = live_.find(followed_); live != live_.end())
      join_neighbours(followed_, live->second.mapping);
    const std::shared_ptr<const Bytes> data = memory_[followed_].buffer.init.data;
    if (!data) continue;
    std::vector<StoredPointer> pointers;
    for (const auto& [at, target, offset] : find_pointers(*data, space_))
      pointers.push_back({at, {add(*target), offset}});
    memory_[followed_].buffer.init.pointers = std::move(pointers);
  }
}

Address SavedMemory::save(const Mapping& mapping, std::uintptr_t address, const std::string& name) {
  const BufferId id = add(mapping);
  if (std::string& own = memory_[id].buffer.name; own.empty()) own = name;
  follow_pointers();
  return {id, address - mapping.range.begin};
}

void SavedMemory::save_variable(const ModuleCode::Variable& variable, std::size_t module) {
  const Mapping& mapping = space_.add(
      {variable.range, variable.is_managed ? Mapping::Kind::managed : Mapping::Kind::device});
  const BufferId id = save(mapping, variable.range.begin).buffer;
  Memory& memory = memory_[id];
  memory.buffer.name = short_name(variable.name);
  memory.module = module;
  memory.variable = variable.name;
}

void SavedMemory::save_new_chunks() {
  for (const auto& [id, live] : live_) {
    if (live.mapping.kind == Mapping::Kind::chunk) join_neighbours(id, live.mapping);
  }
  follow_pointers();
}

BufferId SavedMemory::add_upload(const AddressRange& from, Space space) {
  count(from.bytes());
  const BufferId id = memory_.size();
  Buffer& buffer = memory_.emplace_back(bytes_in(space, from.bytes(), "upload")).buffer;
  buffer.init = {Init::Kind::data, 0, read(from)};
  follow_pointers();
  return id;
}

BufferId SavedMemory::add_download(std::size_t bytes, Space space) {
  count(bytes);
  memory_.push_back(bytes_in(space, bytes, "download"));
  return memory_.size() - 1;
}

void SavedMemory::set_downloaded(BufferId id, std::uintptr_t from) {
  Buffer& buffer = memory_[id].buffer;
  buffer.expect = final_contents({}, read({from, from + buffer.size}));
}

void SavedMemory::discard(BufferId id) { memory_[id] = bytes_in(Space::device, 0, "unused"); }

void SavedMemory::hand_to_host() {
  constexpr std::size_t most_rereads = 4;
  bool has_waited = false;
  for (auto& [id, live] : live_) {
    if (!is_shared_with_host(live.mapping) || live.handed_over) continue;
    handed_over_bytes_ += live.mapping.range.bytes();
    if (handed_over_bytes_ > most_rereads * max_bytes_) {
      throw InputError(
          "waits so often beside so much managed or mapped memory that finding the host's writes "
          "would take too long; choose a shorter stretch, or raise --max-memory");
    }
    if (!std::exchange(has_waited, true)) gpu_.wait(nullptr);
    live.handed_over = read(live.mapping.range);
  }
}

std::vector<CopyTask> SavedMemory::take_from_host() {
  std::vector<CopyTask> copies;
  for (auto& [id, live] : live_) {
    const std::shared_ptr<const Bytes> then = std::exchange(live.handed_over, nullptr);
    if (!then) continue;
    const std::shared_ptr<const Bytes> now = read(live.mapping.range);
    if (*now == *then) continue;
    // In whole words, so that a pointer is seen as one.
    const std::size_t begin = (std::ranges::mismatch(*now, *then).in1 - now->begin()) / 8 * 8;
    const std::size_t last =
        now->rend() - std::mismatch(now->rbegin(), now->rend(), then->rbegin()).first;
    const std::size_t end = std::min((last + 7) / 8 * 8, now->size());
    const std::uintptr_t base = live.mapping.range.begin;
    const BufferId from = add_upload({base + begin, base + end}, Space::pinned);
    memory_[from].buffer.name = "host_write";
    copies.push_back({{from, 0}, {id, begin}, end - begin});
  }
  return copies;
}

/// A word that is as it was at first is a pointer if it was one then.
Init SavedMemory::final_contents(const Init& first, std::shared_ptr<const Bytes> data) const {
  if (first.data && *first.data == *data) return first;
  Init last{Init::Kind::data, 0, std::move(data)};
  const auto is_unchanged = [&](std::size_t at) {
    return first.data && word_at(*last.data, at) == word_at(*first.data, at);
  };
  std::map<std::size_t, Address> targets;
  for (const auto& [at, target] : first.pointers) {
    if (is_unchanged(at)) targets.emplace(at, target);
  }
  for (const auto& [at, live, offset] : find_pointers(*last.data, space_)) {
    if (!is_unchanged(at) && has(*live)) targets.emplace(at, Address{ids_.at(live->id), offset});
  }
  for (const auto& [at, gone, offset] : find_pointers(*last.data, released_)) {
    if (!is_unchanged(at)) targets.emplace(at, Address{released_ids_.at(gone->id), offset});
  }
  for (const auto& [at, target] : targets) last.pointers.push_back({at, target});
  return last;
}

void SavedMemory::set_expect(BufferId id, const Live& live) {
  Buffer& buffer = memory_[id].buffer;
  buffer.expect =
      final_contents(buffer.init, live.handed_over ? live.handed_over : read(live.mapping.range));
}

void SavedMemory::release(const Mapping& mapping) {
  const auto id = ids_.find(mapping.id);
  const auto live = id != ids_.end() ? live_.find(id->second) : live_.end();
  if (live == live_.end()) return;
  gpu_.wait(nullptr);
  set_expect(live->first, live->second);
  released_ids_[released_.add(mapping).id] = live->first;
  live_.erase(live);
}

std::vector<Memory> SavedMemory::finish() && {
  if (!live_.empty()) gpu_.wait(nullptr);
  for (const auto& [id, live] : live_) set_expect(id, live);
  return std::move(memory_);
}

}  // namespace fatkernel::record
