#include "harness/import/mix_file/yaml_text.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <sstream>

#include "harness/import/mix_file/expression.hpp"
#include "harness/import/mix_file/line_error.hpp"
#include "harness/import/mix_file/yaml_node.hpp"

namespace fatkernel::load {
namespace {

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

}  // namespace

void fail_too_deep(std::size_t line) {
  fail(line, "lists and maps are nested more than {} deep", max_yaml_depth);
}

void fail_too_many_values(std::size_t line) {
  fail(
      line,
      "the file holds more than {} values, with its aliases expanded; put long lists in data files",
      max_yaml_values);
}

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

void fail_as_invalid(const std::string& text, std::size_t line, std::string_view cause) {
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

}  // namespace fatkernel::load
