#include "harness/import/mix_file/yaml_node.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

#include <fmt/format.h>

#include "harness/import/mix_file/line_error.hpp"
#include "harness/support/text.hpp"

namespace fatkernel::load {
namespace {

std::string describe(const Node& node) {
  if (node.kind == Node::Kind::scalar) return in_quotes(node.text);
  if (node.kind == Node::Kind::null) return "nothing";
  return node.kind == Node::Kind::list ? "a list" : "a map";
}

/// Our words, and what CUDA, C++ and NumPy call the same things.
constexpr std::pair<std::string_view, std::string_view> synonyms[] = {
    {"grid", "blocks num_blocks grid_size grid_dim gridDim"},
    {"block", "blocks threads threads_per_block block_size block_dim blockDim"},
    {"shared", "smem shmem shared_mem shared_memory shared_bytes"},
    {"args", "arguments params"},
    {"type", "dtype"},
    {"size", "count length shape"},
    {"f16", "half __half float16 fp16"},
    {"bf16", "bfloat16 __nv_bfloat16"},
    {"f32", "float float32 fp32"},
    {"f64", "double float64 fp64"},
    {"i8", "char int8 int8_t"},
    {"i16", "short int16 int16_t"},
    {"i32", "int int32 int32_t"},
    {"i64", "long int64 int64_t"},
    {"u8", "bool byte uchar uint8 uint8_t"},
    {"u16", "ushort uint16 uint16_t"},
    {"u32", "unsigned uint uint32 uint32_t"},
    {"u64", "size_t ulong uint64 uint64_t"},
};

std::string synonym_among(std::string_view name, const std::vector<std::string>& known) {
  for (const auto& [ours, theirs] : synonyms) {
    if (std::ranges::find(known, ours) == known.end()) continue;
    if (fmt::format(" {} ", theirs).find(fmt::format(" {} ", name)) == std::string::npos) continue;
    return fmt::format("; did you mean \"{}\"?", ours);
  }
  return "";
}

std::string nearest_or_all(std::string_view name, const std::vector<std::string>& known) {
  std::string nearest = synonym_among(name, known);
  if (nearest.empty()) nearest = did_you_mean(name, known);
  return nearest.empty() ? fmt::format("; the choices are {}", fmt::join(known, ", ")) : nearest;
}

}  // namespace

const std::string& Node::scalar() const {
  if (kind != Kind::scalar) {
    fail(line, "{} needs a single value here, but has {}", in_quotes(key), describe(*this));
  }
  return text;
}

std::span<const Node> Node::items() const {
  if (kind == Kind::list || kind == Kind::null) return children;
  return {this, 1};
}

std::span<const Node> Node::fields() const {
  if (kind != Kind::map && kind != Kind::null) {
    fail(line, "{} needs a map of the form {{key: value}} here, but has {}{}",
         key.empty() ? "the file" : in_quotes(key), describe(*this),
         text.find(':') == std::string::npos ? "" : colon_hint);
  }
  return children;
}

const Node& Node::operator[](std::string_view wanted) const {
  static const Node absent;
  const std::span<const Node> all = fields();
  const auto found = std::ranges::find(all, wanted, &Node::key);
  return found == all.end() ? absent : *found;
}

const Node& Node::required(std::string_view wanted, std::string_view owner) const {
  const Node& value = (*this)[wanted];
  if (!value) fail(line, "{} needs {}", owner, in_quotes(wanted));
  return value;
}

void Node::allow_only(const std::vector<std::string>& keys, std::string_view owner) const {
  for (const Node& field : fields()) {
    if (std::ranges::find(keys, field.key) != keys.end()) continue;
    std::vector<std::string> unused = keys;
    std::erase_if(unused,
                  [&](const std::string& each) { return static_cast<bool>((*this)[each]); });
    const bool lacks_space = field.key.find(':') != std::string::npos;
    std::string hint = lacks_space ? std::string(colon_hint) : synonym_among(field.key, unused);
    if (hint.empty()) hint = nearest_or_all(field.key, keys);
    fail(field.line, "unknown key {} in {}{}", in_quotes(field.key), owner, hint);
  }
}

std::size_t Node::choice(const std::vector<std::string>& choices) const {
  const auto found = std::ranges::find(choices, scalar());
  if (found == choices.end()) {
    fail(line, "unknown {} {}{}", key, in_quotes(text), nearest_or_all(text, choices));
  }
  return found - choices.begin();
}

void require_printable(std::string_view name, std::size_t line) {
  if (name.empty()) fail(line, "a name cannot be empty");
  if (std::ranges::any_of(name, [](unsigned char c) { return std::iscntrl(c) != 0; })) {
    fail(line, "a name cannot hold a line break or another control character");
  }
}

}  // namespace fatkernel::load
