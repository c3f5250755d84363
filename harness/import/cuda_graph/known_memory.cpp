#include "harness/import/cuda_graph/known_memory.hpp"

#include <cmath>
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

}  // namespace

KnownMemory::KnownMemory(const GraphOptions& options, FindAllocation find_allocation)
    : find_allocation_(std::move(find_allocation)), vouched_(options.kernels_stay_in_allocations) {
  for (const NamedBuffer& named : options.buffers) {
    const BufferId id = buffers_.size();
    buffers_.push_back(borrow(named, id));
    if (named.bytes == 0) continue;
    if (const std::vector<BufferId> others = buffers_in(range_of(id)); !others.empty()) {
      throw InputError(fmt::format("{} overlaps {}; name memory once, and give sizes in bytes",
                                   buffers_[id].name, buffers_[others.front()].name));
    }
    by_end_[range_of(id).end] = id;
  }
}

Buffer KnownMemory::borrow(const NamedBuffer& named, std::size_t place) const {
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
  }
  return {.name = name,
          .size = named.bytes / size_of(type),
          .tolerance = {named.rtol, named.atol},
          .space = space,
          .type = type,
          .borrowed = const_cast<void*>(named.data)};
}

AddressRange KnownMemory::range_of(BufferId id) const {
  const auto begin = reinterpret_cast<std::uintptr_t>(buffers_[id].borrowed);
  return {begin, begin + buffers_[id].bytes()};
}

std::vector<BufferId> KnownMemory::buffers_in(const AddressRange& range) const {
  std::vector<BufferId> found;
  for (auto next = by_end_.upper_bound(range.begin);
       next != by_end_.end() && range_of(next->second).overlaps(range); ++next) {
    found.push_back(next->second);
  }
  return found;
}

bool KnownMemory::is_named(const AddressRange& range) const {
  std::uintptr_t covered = range.begin;
  for (const BufferId id : buffers_in(range)) {
    if (range_of(id).begin <= covered) covered = range_of(id).end;
  }
  return covered >= range.end;
}

std::optional<KnownMemory::Area> KnownMemory::area_at(std::uintptr_t address) const {
  if (const std::vector<BufferId> named = buffers_in({address, address + 1}); !named.empty()) {
    return Area{range_of(named[0]), true, buffers_[named[0]].space != Space::device, true};
  }
  const std::optional<Allocation> allocation = find_allocation_(address);
  if (!allocation) return std::nullopt;
  return Area{allocation->range, vouched_, allocation->is_pinned};
}

}  // namespace fatkernel
