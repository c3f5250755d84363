#include "harness/import/recording/layout.hpp"

#include <algorithm>

#include "harness/model/errors.hpp"

namespace fatkernel::record {

Layout::Layout(const std::vector<Memory>& memory)
    : memory_(memory),
      before_(memory.size()),
      addresses_(memory.size()),
      is_joined_(memory.size()) {
  constexpr std::uintptr_t gap = std::uintptr_t{1} << 30;
  // An address that is used again gives one buffer two neighbours, of which the first counts.
  std::vector<std::optional<BufferId>> next(memory.size());
  for (BufferId id = 0; id < memory.size(); ++id) {
    const std::optional<BufferId> earlier = memory[id].follows;
    if (!earlier || next[*earlier] || memory[id].module || memory[*earlier].module) continue;
    next[*earlier] = id;
    before_[id] = earlier;
    is_joined_[id] = memory[id].continues;
  }
  std::uintptr_t end = 0x5a5a'0000'0000;  // Unlike any number that kernels are likely to be given.
  for (BufferId first = 0; first < memory.size(); ++first) {
    if (before_[first]) continue;
    end = ((end / gap) + 2) * gap;
    for (std::optional<BufferId> id = first; id; id = next[*id]) {
      by_address_.push_back(*id);
      addresses_[*id] = end;
      end += memory[*id].buffer.size;
    }
  }
  if (by_address_.size() < memory.size())
    throw InputError("some buffers follow each other in a circle");
}

Init Layout::join_contents(const std::vector<BufferId>& parts, bool is_final,
                           bool has_pointers) const {
  const auto contents = [&](BufferId id) -> const Init& {
    const Buffer& buffer = memory_[id].buffer;
    return is_final && buffer.expect ? *buffer.expect : buffer.init;
  };
  Init joined = contents(parts.front());
  if (parts.size() > 1) {
    const auto bytes = std::make_shared<Bytes>();
    for (const BufferId id : parts) {
      const Bytes own = contents_of(memory_[id].buffer, contents(id));
      bytes->insert(bytes->end(), own.begin(), own.end());
    }
    joined = {Init::Kind::data, 0, bytes};
  }
  joined.pointers.clear();
  for (const BufferId id : parts) {
    if (!has_pointers) break;
    for (const auto& [at, target] : contents(id).pointers)
      joined.pointers.push_back({places_[id].offset_bytes + at, place_of(target)});
  }
  return joined;
}

std::vector<Buffer> Layout::make_buffers(bool has_pointers) {
  for (const Memory& memory : memory_) {
    for (const Init* init :
         {&memory.buffer.init, memory.buffer.expect ? &*memory.buffer.expect : nullptr}) {
      if (!has_pointers || init == nullptr) continue;
      for (const auto& [at, target] : init->pointers) {
        if (target.offset_bytes == 0) join_to_the_one_before(target.buffer);
      }
    }
  }
  std::vector<std::vector<BufferId>> groups;
  places_.resize(memory_.size());
  for (const BufferId id : by_address_) {
    if (!is_joined_[id]) groups.emplace_back();
    groups.back().push_back(id);
    places_[id] = {groups.size() - 1, addresses_[id] - addresses_[groups.back().front()]};
  }
  std::vector<Buffer> buffers;
  for (const std::vector<BufferId>& parts : groups) {
    Buffer& buffer = buffers.emplace_back(memory_[parts.front()].buffer);
    buffer.size = range_of(parts.back()).end - addresses_[parts.front()];
    for (const BufferId id : parts) {
      const Buffer& part = memory_[id].buffer;
      if (!buffer.compared_as) buffer.compared_as = part.compared_as;
      buffer.tolerance = {std::max(buffer.tolerance.rtol, part.tolerance.rtol),
                          std::max(buffer.tolerance.atol, part.tolerance.atol)};
      if (!part.expect) buffer.expect.reset();
    }
    if (parts.size() > 1) buffer.name += "_to_" + memory_[parts.back()].buffer.name;
    buffer.init = join_contents(parts, false, has_pointers);
    if (buffer.expect) buffer.expect = join_contents(parts, true, has_pointers);
  }
  return buffers;
}

}  // namespace fatkernel::record
