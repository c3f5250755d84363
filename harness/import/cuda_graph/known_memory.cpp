#include "harness/import/cuda_graph/known_memory.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include <fmt/core.h>

#include "harness/model/errors.hpp"

namespace fatkernel {
namespace {

ElementType element_type_of(NamedBuffer::Type type) {
  switch (type) {
    case NamedBuffer::Type::f16:
      return ElementType::f16;
    case NamedBuffer::Type::bf16:
      return ElementType::bf16;
    case NamedBuffer::Type::f32:
      return ElementType::f32;
    case NamedBuffer::Type::f64:
      return ElementType::f64;
    default:
      return ElementType::u8;
  }
}

AddressRange range_of(const Buffer& buffer) {
  const auto begin = reinterpret_cast<std::uintptr_t>(buffer.borrowed);
  return {begin, begin + buffer.bytes()};
}

}  // namespace

KnownMemory::KnownMemory(const GraphOptions& options, FindAllocation find_allocation,
                         std::span<const MemoryRange> temporaries)
    : find_allocation_(std::move(find_allocation)),
      vouched_(options.kernels_stay_in_allocations),

      has_promises_(vouched_ || !options.buffers.empty() || !options.declarations.empty()) {
  std::vector<Area> areas(options.buffers.size());
  for (std::size_t i = 0; i < areas.size(); ++i) {
    buffers_.push_back(borrow(options.buffers[i], i, areas[i]));
  }
  for (const auto& [data, bytes] : temporaries) {
    // Wide elements are set sooner.
    const bool is_wide = (reinterpret_cast<std::uintptr_t>(data) | bytes) % sizeof(double) == 0;
    Buffer& buffer = buffers_.emplace_back(borrow(
        {data, bytes, "a temporary", is_wide ? NamedBuffer::Type::f64 : NamedBuffer::Type::bytes},
        0, areas.emplace_back()));
    buffer.init = {Init::Kind::constant};
    buffer.is_temporary = true;
  }
  cut_into_pieces(areas);
}

Buffer KnownMemory::borrow(const NamedBuffer& named, std::size_t place, Area& area) const {
  const std::string name = named.name.empty() ? fmt::format("buffers[{}]", place) : named.name;
  const auto require = [&](bool holds, const std::string& fault) {
    if (!holds) throw InputError(fmt::format("{}: {}", name, fault));
  };
  const ElementType type = element_type_of(named.type);
  const auto address = reinterpret_cast<std::uintptr_t>(named.data);
  require(named.data != nullptr || named.bytes == 0, "its address is null");
  require(address + named.bytes >= address, "its size cannot be right");
  require(address % size_of(type) == 0 && named.bytes % size_of(type) == 0,
          fmt::format("its address and size must be multiples of {} bytes, for {}", size_of(type),
                      name_of(type)));
  require(std::isfinite(named.rtol + named.atol) && named.rtol >= 0 && named.atol >= 0,
          "its tolerances must be finite and not negative");
  require(is_float(type) || named.rtol + named.atol == 0,
          "it has a tolerance, so it needs a floating-point type");
  Space space = named.bytes == 0 ? Space::device : Space::pageable;
  if (const std::optional<Allocation> allocation = find_allocation_(address)) {
    const std::size_t room = allocation->range.end - address;
    require(named.bytes <= room,
            fmt::format("it has {} bytes, but its allocation ends after {}", named.bytes, room));
    space = allocation->is_pinned ? Space::mapped : Space::device;
    area.is_local = allocation->is_local;
    area.is_private = allocation->is_private;
  }
  area.range = {address, address + named.bytes};
  area.is_promised = area.is_named = true;
  area.on_host = space != Space::device;
  return {.name = name,
          .size = named.bytes / size_of(type),
          .tolerance = {named.rtol, named.atol},
          .space = space,
          .type = type,
          .borrowed = const_cast<void*>(named.data)};
}

void KnownMemory::cut_into_pieces(const std::vector<Area>& areas) {
  std::vector<Buffer> wholes = buffers_;
  std::vector<BufferId> order(areas.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](BufferId id) { return areas[id].range.bytes() == 0; });
  std::ranges::stable_sort(order, {}, [&](BufferId id) {
    return std::pair(areas[id].range.begin, ~areas[id].range.end);
  });
  std::vector<BufferId> open;  // Those that hold `done`, the outermost first.
  std::uintptr_t done = 0;
  const auto advance_to = [&](std::uintptr_t address) {
    for (; !open.empty(); open.pop_back()) {
      const Area& area = areas[open.back()];
      const std::uintptr_t end = std::min(address, area.range.end);
      add_piece(wholes[open.back()], open.back(), area, {std::exchange(done, end), end});
      if (address < area.range.end) break;
    }
    done = address;
  };
  for (const BufferId id : order) {
    const AddressRange range = areas[id].range;
    advance_to(range.begin);
    if (!open.empty()) {
      const Buffer& outer = wholes[open.back()];
      if (range.end > areas[open.back()].range.end) {
        throw InputError(fmt::format(
            "{} overlaps {} in part; buffers may nest or lie apart, and their sizes are in bytes",
            wholes[std::max(id, open.back())].name, wholes[std::min(id, open.back())].name));
      }
      // A slice that states no type of its own has its pool's, and the pool's tolerance.
      if (wholes[id].type == ElementType::u8) {
        wholes[id].type = outer.type;
        wholes[id].tolerance = outer.tolerance;
      }
    }
    buffers_[id].size = 0;
    largest_.try_emplace(range.begin, areas[id]);
    open.push_back(id);
  }
  advance_to(UINTPTR_MAX);
}

void KnownMemory::add_piece(Buffer whole, BufferId place, const Area& area,
                            const AddressRange& range) {
  if (range.bytes() == 0) return;
  if ((range.begin | range.end) % size_of(whole.type) != 0) {
    whole.type = ElementType::u8;
    whole.tolerance = {};
  }
  whole.borrowed = std::bit_cast<void*>(range.begin);
  whole.size = range.bytes() / size_of(whole.type);
  if (range.begin != area.range.begin) {
    whole.name += fmt::format(" from byte {}", range.begin - area.range.begin);
  }
  if (buffers_[place].size > 0) place = buffers_.size();
  buffers_.resize(std::max(buffers_.size(), place + 1));
  buffers_[place] = std::move(whole);
  pieces_[range.end] = {place, area};
}

void KnownMemory::add(const AddressRange& range, Owner owner) {
  added_[range.end] = {.range = range,
                       .is_promised = has_promises_,
                       .is_local = true,
                       .owner = owner,
                       .is_private = true};
}

std::vector<AddressRange> KnownMemory::unnamed_parts(const AddressRange& range) const {
  std::vector<AddressRange> parts;
  std::uintptr_t begin = range.begin;
  for (const BufferId id : buffers_in(range)) {
    const AddressRange named = range_of(buffers_[id]);
    if (begin < named.begin) parts.push_back({begin, named.begin});
    begin = named.end;
  }
  if (begin < range.end) parts.push_back({begin, range.end});
  return parts;
}

std::vector<BufferId> KnownMemory::buffers_in(const AddressRange& range) const {
  std::vector<BufferId> found;
  for (auto next = pieces_.upper_bound(range.begin);
       next != pieces_.end() && range_of(buffers_[next->second.buffer]).overlaps(range); ++next) {
    found.push_back(next->second.buffer);
  }
  return found;
}

bool KnownMemory::is_named(const AddressRange& range) const { return unnamed_parts(range).empty(); }

std::optional<KnownMemory::Area> KnownMemory::area_at(std::uintptr_t address) const {
  if (const auto start = largest_.find(address); start != largest_.end()) return start->second;
  const auto piece = pieces_.upper_bound(address);
  if (piece != pieces_.end() && range_of(buffers_[piece->second.buffer]).begin <= address) {
    return piece->second.innermost;
  }
  return allocation_at(address);
}

std::optional<KnownMemory::Area> KnownMemory::allocation_at(std::uintptr_t address) const {
  if (address < lowest_address) return std::nullopt;
  const auto added = added_.upper_bound(address);
  if (added != added_.end() && added->second.range.begin <= address) return added->second;
  const std::optional<Allocation> allocation = find_allocation_(address);
  if (!allocation) return std::nullopt;
  return Area{allocation->range,    vouched_,       allocation->is_pinned, false,
              allocation->is_local, Owner::program, allocation->is_private};
}

}  // namespace fatkernel
