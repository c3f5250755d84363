// A mix file's text as a tree. The text is first mended for yaml-cpp. The tree is then built from
// that parser's events, since its own nodes hide duplicate keys and may form cycles.
#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstring>
#include <map>
#include <optional>
#include <set>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>

#include <yaml-cpp/emitterstyle.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "harness/import/mix_file/expression.hpp"
#include "harness/import/mix_file/line_error.hpp"
#include "harness/import/mix_file/yaml_node.hpp"
#include "harness/support/text.hpp"

namespace fatkernel::load {
namespace {

/// Of lists and maps.
constexpr std::size_t max_yaml_depth = 64;

constexpr std::size_t max_yaml_values = 2'000'000;

[[noreturn]] void fail_too_deep(std::size_t line) {
  fail(line, "lists and maps are nested more than {} deep", max_yaml_depth);
}

[[noreturn]] void fail_too_many_values(std::size_t line) {
  fail(
      line,
      "the file holds more than {} values, with its aliases expanded; put long lists in data files",
      max_yaml_values);
}

/// Without a byte-order mark, and with one kind of line end.
std::string plain_text(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF") ||
      bytes.substr(0, 2).find('\0') != std::string_view::npos) {
    fail(1, "the file is UTF-16, UTF-32 or not text; save it as UTF-8");
  }
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  std::string text;
  std::size_t line = 1;
  std::size_t open_brackets = 0;
  bool in_indentation = true;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    if (bytes.substr(at).starts_with("\r\n")) continue;
    const char c = bytes[at] == '\r' ? '\n' : bytes[at];
    text += c;
    if (in_indentation && bytes.substr(at).starts_with("\xC2\xA0")) {
      fail(line, "this line is indented with a no-break space (U+00A0); use plain spaces");
    }
    in_indentation = c == '\n' || (in_indentation && c == ' ');
    if (c == '\n') {
      ++line;
    } else if (c != '\t' && static_cast<unsigned char>(c) < ' ') {
      fail(line, "the file holds the control character {:#04x}, so it is not YAML", int{c});
    }
    // yaml-cpp scans all of a bracket before its first event, at great cost if it is deep. This
    // count includes comments and strings, hence the slack.
    if ((c == '[' || c == '{') && ++open_brackets > 100 * max_yaml_depth) fail_too_deep(line);
    if ((c == ']' || c == '}') && open_brackets > 0) --open_brackets;
  }
  return text;
}

std::size_t after_spaces(std::string_view text, std::size_t at) {
  return std::min(text.find_first_not_of(' ', at), text.size());
}

/// Inside brackets, yaml-cpp holds some 300 bytes for each value before it reports the first. Each
/// comma, each opening bracket and each dash of a list brings a value, so counting them finds most
/// files that have too many.
void require_few_values(std::string_view text) {
  std::size_t line = 1;
  std::size_t items = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    const bool starts_word = at == 0 || text[at - 1] == ' ' || text[at - 1] == '\n';
    if (c == '#' && starts_word) at = std::min(text.find('\n', at), text.size()) - 1;
    if (c == '\n') ++line;
    const bool opens =
        (c == '[' || c == '{') && (starts_word || std::strchr("[,:", text[at - 1]) != nullptr);
    if (c == ',' || opens) ++items;
    if (c == '\n' && text.substr(after_spaces(text, at + 1)).starts_with("- ")) ++items;
    if (items > max_yaml_values) fail_too_many_values(line);
  }
}

/// The code of the `\uXXXX` that starts the text, or 0.
unsigned escaped_code(std::string_view text) {
  if (text.size() < 6 || !text.starts_with("\\u")) return 0;
  const std::string_view digits = text.substr(2, 4);
  unsigned code = 0;
  return std::from_chars(digits.begin(), digits.end(), code, 16).ptr == digits.end() ? code : 0;
}

/// JSON escapes a character above U+FFFF as two surrogates, and YAML as one `\U`.
std::string with_surrogates_joined(std::string_view json) {
  std::string text;
  while (!json.empty()) {
    std::size_t taken = json.starts_with("\\\\") ? 2 : 1;
    const unsigned high = escaped_code(json);
    const unsigned low = high >> 10 == 0xD800 >> 10 ? escaped_code(json.substr(6)) : 0;
    if (low >> 10 == 0xDC00 >> 10) {
      text += fmt::format("\\U{:08X}", 0x10000 + ((high & 0x3FF) << 10) + (low & 0x3FF));
      taken = 12;
    } else {
      text += json.substr(0, taken);
    }
    json.remove_prefix(taken);
  }
  return text;
}

/// Drops a last `---` that only blank lines and comments follow.
void drop_empty_last_document(std::string& text) {
  const std::size_t marker = text.rfind("\n---");
  if (marker == std::string::npos) return;
  std::istringstream rest(text.substr(marker + 4));
  for (std::string line; std::getline(rest >> std::ws, line);) {
    if (!line.starts_with('#')) return;
  }
  text.resize(marker + 1);
}

std::string line_at(const std::string& text, std::size_t line) {
  std::istringstream lines(text);
  std::string content;
  for (std::size_t i = 0; i < line; ++i) std::getline(lines, content);
  return content;
}

/// Whether it starts like `block:256`.
bool lacks_space_after_key(std::string_view line) {
  line.remove_prefix(std::min(line.find_first_not_of(" -"), line.size()));
  const std::size_t colon = line.find(':');
  return colon != std::string_view::npos && colon + 1 < line.size() && line[colon + 1] != ' ' &&
         is_identifier(line.substr(0, colon));
}

/// YAML or JSON as yaml-cpp can read it. Refuses what is not text, or is plainly past a limit.
std::string text_for_parser(std::string_view bytes) {
  std::string text = plain_text(bytes);
  require_few_values(text);
  drop_empty_last_document(text);
  const std::size_t first = text.find_first_not_of(" \t\n");
  if (first == std::string::npos || (text[first] != '{' && text[first] != '[')) return text;
  // A bracket that starts a line might be a key, so yaml-cpp would scan all of it before it
  // reported anything. Behind the start of a document it cannot be one.
  text = with_surrogates_joined(text);
  text.insert(text.rfind('\n', first) + 1, "--- ");
  return text;
}

/// Reports the parser's `cause`, or a likelier one that the text shows.
[[noreturn]] void fail_as_invalid(const std::string& text, std::size_t line,
                                  std::string_view cause) {
  // Such a key runs on into the next line, where the parser may be the first to notice.
  for (const std::size_t suspect : {line - 1, line}) {
    if (lacks_space_after_key(line_at(text, suspect))) {
      fail(suspect, "this is not valid YAML{}", colon_hint);
    }
  }
  const std::string content = line_at(text, line);
  const bool has_tab = content.find('\t') < content.find_first_not_of(" \t");
  fail(line, "this is not valid YAML: {}{}", cause,
       has_tab ? "; indent with spaces, not with a tab" : "");
}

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
