#include "harness/import/mix_file/arguments.hpp"

#include <algorithm>
#include <utility>

#include "harness/import/mix_file/line_error.hpp"
#include "harness/support/arithmetic.hpp"
#include "harness/toolchain/nvcc/nearest.hpp"

namespace fatkernel::load {
namespace {

constexpr std::size_t max_parameter_bytes = 32764;  // CUDA's.

void require_passable(std::size_t bytes, std::size_t line) {
  if (bytes <= max_parameter_bytes) return;
  fail(line, "a kernel's arguments may take {} bytes, but this one takes {}", max_parameter_bytes,
       bytes);
}

Argument pointer_argument(std::size_t line, std::vector<Argument::Pointer> pointers) {
  return {Argument::Kind::pointer, line, sizeof(void*), alignof(void*), std::move(pointers)};
}

Argument number_argument(const Node& node, const Scope& scope, std::optional<ElementType> type) {
  Argument argument{Argument::Kind::number, node.line};
  if (type) argument.bytes = argument.alignment = size_of(*type);
  argument.values.push_back({Number(node, scope), type});
  return argument;
}

Argument read_word(const Node& node, const Scope& scope) {
  if (scope.buffers.contains(node.text)) {
    if (Number::try_read(node, scope)) {
      fail(node.line, "{} is both a buffer and a number here; rename one of them",
           in_quotes(node.text));
    }
    return pointer_argument(node.line, {{read_slice(node, scope)}});
  }
  if (is_identifier(node.text) && !Number::try_read(node, scope)) {
    std::vector<std::string> known = scope.buffer_names();
    std::ranges::move(scope.number_names(), std::back_inserter(known));
    known.insert(known.end(), {"null", "true", "false"});
    fail(node.line, "unknown buffer or param {}{}", in_quotes(node.text),
         did_you_mean(node.text, known));
  }
  return number_argument(node, scope, std::nullopt);
}

Argument read_member(const Node& node, const Scope& scope) {
  Argument member = read_argument(node, scope);
  if (member.kind != Argument::Kind::number || member.values[0].type) return member;
  if (!member.values[0].number.is_boolean()) {
    fail(node.line, "a number in a struct must state its type, as in {{i32: {0}}} or {{f32: {0}}}",
         node.text);
  }
  return number_argument(node, scope, ElementType::u8);
}

Argument read_struct(const Node& members, const Scope& scope) {
  Argument whole{Argument::Kind::aggregate, members.line};
  std::size_t index = 0;
  for (const Node& node : members.items()) {
    Argument member = read_member(node, scope);
    const std::size_t offset = divide_up(whole.bytes, member.alignment) * member.alignment;
    for (Argument::Pointer& pointer : member.pointers) {
      pointer.offset += offset;
      whole.pointers.push_back(std::move(pointer));
    }
    for (Argument::Value& value : member.values) {
      value.offset += offset;
      value.place = fmt::format("_{}{}", index, value.place);
      whole.values.push_back(std::move(value));
    }
    whole.bytes = offset + member.bytes;
    whole.alignment = std::max(whole.alignment, member.alignment);
    require_passable(whole.bytes, node.line);
    ++index;
  }
  // In C++ an empty struct takes one byte.
  whole.bytes = std::max<std::size_t>(divide_up(whole.bytes, whole.alignment), 1) * whole.alignment;
  return whole;
}

Argument read_zeros(const Node& node, const Scope& scope) {
  const Expression bytes(node.scalar(), node.line, scope);
  if (!bytes.inputs(Wanted::integer).variables.empty()) {
    fail(node.line, "\"zeros\" cannot differ from repeat to repeat");
  }
  require_passable(bytes.count("\"zeros\""), node.line);
  return {Argument::Kind::aggregate, node.line, bytes.count("\"zeros\"")};
}

}  // namespace

Argument read_argument(const Node& node, const Scope& scope) {
  if (!node) return pointer_argument(node.line, {});
  if (node.kind == Node::Kind::scalar) return read_word(node, scope);
  if (node.kind == Node::Kind::list) {
    fail(node.line, "an argument cannot be a list; a struct or a vector is {{struct: [...]}}");
  }
  if (node["buffer"] || node["offset"] || node["size"]) {
    return pointer_argument(node.line, {{read_slice(node, scope)}});
  }
  std::vector<std::string> keys = {"buffer", "struct", "zeros"};
  keys.insert(keys.end(), std::begin(element_type_names), std::end(element_type_names));
  node.allow_only(keys, "an argument");
  if (node.children.size() != 1) {
    fail(node.line, "an argument has one key, as in {{f32: 2}}, but this has {}",
         node.children.size());
  }
  const Node& field = node.children[0];
  if (field.key == "struct") return read_struct(field, scope);
  if (field.key == "zeros") return read_zeros(field, scope);
  return number_argument(field, scope, element_type_named(field.key));
}

}  // namespace fatkernel::load
