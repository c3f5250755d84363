#include "harness/import/mix_file/slice.hpp"

#include <algorithm>

#include "harness/import/mix_file/line_error.hpp"
#include "harness/support/text.hpp"
#include "harness/toolchain/nvcc/nearest.hpp"

namespace fatkernel::load {
namespace {

BufferId find_buffer(const Node& name, const Scope& scope) {
  const auto found = scope.buffers.find(name.scalar());
  if (found == scope.buffers.end()) {
    fail(name.line, "unknown buffer {}{}", in_quotes(name.text),
         did_you_mean(name.text, scope.buffer_names()));
  }
  return found->second;
}

}  // namespace

Range Slice::range(std::span<const Buffer> buffers, Indices indices) const {
  const Buffer& whole = buffers[buffer];
  const std::size_t start = offset ? offset->count("an offset", indices) : 0;
  const std::size_t rest = whole.size - std::min(start, whole.size);
  const std::size_t length = size ? size->count("a size", indices) : rest;
  if (start > whole.size || length > rest) {
    fail(line, "the range of {} at offset {} lies outside buffer {}, which has {}",
         counted(length, "element"), start, in_quotes(whole.name), whole.size);
  }
  return {buffer, start, length};
}

Slice read_slice(const Node& node, const Scope& scope) {
  if (node.kind != Node::Kind::map) return {find_buffer(node, scope), node.line};
  node.allow_only({"buffer", "offset", "size"}, "a range");
  return read_slice_keys(node, scope);
}

Slice read_slice_keys(const Node& map, const Scope& scope) {
  Slice slice{find_buffer(map.required("buffer", "a range"), scope), map.line};
  if (const Node& offset = map["offset"]) slice.offset.emplace(offset.scalar(), offset.line, scope);
  if (const Node& size = map["size"]) slice.size.emplace(size.scalar(), size.line, scope);
  return slice;
}

}  // namespace fatkernel::load
