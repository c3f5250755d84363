#include "harness/load/yaml_node.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "harness/load/line_error.hpp"
#include "harness/load/nearest.hpp"

namespace fatkernel::load {
namespace {

std::string describe(const Node& node) {
  if (node.kind == Node::Kind::scalar) return in_quotes(node.text);
  if (node.kind == Node::Kind::null) return "nothing";
  return node.kind == Node::Kind::list ? "a list" : "a map";
}

std::string nearest_or_all(std::string_view name, const std::vector<std::string>& known) {
  const std::string nearest = did_you_mean(name, known);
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
    fail(line, "{} needs a map of the form {{key: value}} here, but has {}",
         key.empty() ? "the file" : in_quotes(key), describe(*this));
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
    const bool lacks_space = field.key.find(':') != std::string::npos;
    fail(field.line, "unknown key {} in {}{}", in_quotes(field.key), owner,
         lacks_space ? "; YAML needs a space after the colon" : nearest_or_all(field.key, keys));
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
