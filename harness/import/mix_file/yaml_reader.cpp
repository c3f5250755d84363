// The tree is built from yaml-cpp's events, since its own nodes hide duplicate keys and may form
// cycles.
#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <sstream>
#include <utility>

#include <yaml-cpp/emitterstyle.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "harness/import/mix_file/line_error.hpp"
#include "harness/import/mix_file/yaml_node.hpp"
#include "harness/import/mix_file/yaml_text.hpp"
#include "harness/support/text.hpp"

namespace fatkernel::load {
namespace {

constexpr std::size_t text_bytes_per_value = 64;  // A long text counts as several values.

std::size_t line_of(const YAML::Mark& mark) { return std::max(mark.line, 0) + 1; }

/// Replaces `<<: *base` with those of the base's keys that the map lacks.
void merge_bases(Node& map) {
  const auto merge = std::ranges::find(map.children, "<<", &Node::key);
  if (merge == map.children.end()) return;
  std::set<std::string> keys;
  for (const Node& field : map.children) keys.insert(field.key);
  std::vector<Node> inherited;
  for (const Node& base : merge->items()) {
    for (const Node& field : base.fields()) {
      if (keys.insert(field.key).second) inherited.push_back(field);
    }
  }
  map.children.insert(map.children.erase(merge), inherited.begin(), inherited.end());
}

class TreeBuilder : public YAML::EventHandler {
 public:
  Node take_root() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(started_, true)) {
      fail(line_of(mark), "a second YAML document or stray text starts here; a mix file holds one");
    }
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add_leaf({.line = line_of(mark)}, anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    if (!is_utf8(value)) fail(line_of(mark), "this line is not UTF-8; save the file as UTF-8");
    const bool is_unquoted = tag == "?";
    if (is_unquoted && !open_.empty() && open_.back().in_brackets) {
      refuse_if_split(value, line_of(mark));
    }
    add_leaf({.kind = Node::Kind::scalar, .line = line_of(mark), .text = value}, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) fail(line_of(mark), "this alias is inside its own anchor");
    count(found->second, open_.size(), line_of(mark));
    Node copy = found->second;
    copy.line = line_of(mark);
    add(std::move(copy), YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) override {
    if (open_.empty()) {
      fail(line_of(mark), "the file needs a map of the form {{key: value}} here, but has a list");
    }
    open({.kind = Node::Kind::list, .line = line_of(mark)}, anchor, style);
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value style) override {
    open({.kind = Node::Kind::map, .line = line_of(mark)}, anchor, style);
  }
  void OnMapEnd() override {
    merge_bases(open_.back().node);
    close();
  }

 private:
  struct Collection {
    Node node;
    YAML::anchor_t anchor;
    bool in_brackets;
    std::optional<Node> key{};  ///< One that awaits its value.
    std::map<std::string, std::size_t> key_lines{};
  };

  void refuse_if_split(const std::string& text, std::size_t line) const {
    const auto unclosed = [&](char opening, char closing) {
      return std::ranges::count(text, opening) > std::ranges::count(text, closing);
    };
    const std::optional<Node>& key = open_.back().key;
    if (unclosed('(', ')') || (key && key->text == "kernel" && unclosed('<', '>'))) {
      fail(line,
           "{} is cut short: inside [ ] or {{ }} YAML splits an expression at its comma, so put "
           "the whole expression in quotes",
           in_quotes(text));
    }
  }

  /// Holds a new node, or a copy of one, to the limits.
  void count(const Node& node, std::size_t depth, std::size_t line) {
    if (depth > max_yaml_depth) fail_too_deep(line);
    values_ += 1 + ((node.key.size() + node.text.size()) / text_bytes_per_value);
    if (values_ > max_yaml_values) fail_too_many_values(line);
    for (const Node& child : node.children) count(child, depth + 1, line);
  }

  /// What the next node stands under.
  [[nodiscard]] std::string current_key() const {
    if (open_.empty()) return {};
    return open_.back().key ? open_.back().key->text : open_.back().node.key;
  }

  void open(Node node, YAML::anchor_t anchor, YAML::EmitterStyle::value style) {
    node.key = current_key();
    count(node, open_.size(), node.line);
    open_.push_back({std::move(node), anchor, style == YAML::EmitterStyle::Flow});
  }

  void close() {
    Collection closed = std::move(open_.back());
    open_.pop_back();
    add(std::move(closed.node), closed.anchor);
  }

  void add_leaf(Node node, YAML::anchor_t anchor) {
    count(node, open_.size(), node.line);
    add(std::move(node), anchor);
  }

  void add(Node node, YAML::anchor_t anchor) {
    node.key = current_key();
    values_ += node.key.size() / text_bytes_per_value;
    if (anchor != YAML::NullAnchor) {
      count(node, 0, node.line);
      anchors_[anchor] = node;
    }
    if (open_.empty()) {
      root_ = std::move(node);
      return;
    }
    Collection& parent = open_.back();
    if (parent.key) {
      node.line = std::exchange(parent.key, std::nullopt)->line;
    } else if (parent.node.kind == Node::Kind::map) {
      add_key(parent, std::move(node));
      return;
    }
    parent.node.children.push_back(std::move(node));
  }

  static void add_key(Collection& map, Node key) {
    if (key.kind != Node::Kind::scalar) {
      fail(key.line, "a key must be a name, and not null, a list or a map");
    }
    const auto [first, is_new] = map.key_lines.emplace(key.text, key.line);
    if (!is_new) {
      fail(key.line, "duplicate key {}; the first is on line {}", in_quotes(key.text),
           first->second);
    }
    map.key = std::move(key);
  }

  Node root_;
  bool started_ = false;
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, Node> anchors_;
  std::size_t values_ = 0;
};

}  // namespace

Node parse_yaml(std::string_view bytes) {
  const std::string text = text_for_parser(bytes);
  std::istringstream stream(text);
  TreeBuilder builder;
  try {
    YAML::Parser parser(stream);
    if (parser.HandleNextDocument(builder)) parser.HandleNextDocument(builder);  // Refuses it.
  } catch (const YAML::Exception& error) {
    fail_as_invalid(text, line_of(error.mark), error.msg);
  }
  return builder.take_root();
}

}  // namespace fatkernel::load
