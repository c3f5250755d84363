#include "harness/report/export/text.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

#include <fmt/core.h>

#include "harness/support/text.hpp"

namespace fatkernel::exporting {
namespace {

constexpr std::size_t columns = 100;

/// The length of the character that starts `text`, or 0 if it is unfit for a comment.
std::size_t printable_length(std::string_view text) {
  const auto [code, bytes] = first_code_point(text).value_or(CodePoint());
  const bool is_control = code < ' ' || (code >= 0x7f && code < 0xa0);
  const bool is_hazard = code == '\\' || text.starts_with("??");  // Both can join two lines.
  const bool is_layout = code >= 0x2000 && code < 0x2070;  // Among them, changes of direction.
  return is_control || is_hazard || is_layout ? 0 : bytes;
}

void append_escaped(std::string& to, char c, bool before_digit) {
  const auto byte = static_cast<unsigned char>(c);
  if (c == '\n' || c == '\t') {
    to += c == '\n' ? "\\n" : "\\t";
  } else if (c == '"' || c == '\\' || c == '?') {
    to += '\\';
    to += c;
  } else if (byte >= ' ' && byte < 0x7f) {
    to += c;
  } else {
    fmt::format_to(std::back_inserter(to), "\\{:0{}o}", unsigned{byte}, before_digit ? 3 : 1);
  }
}

std::string float_literal(ElementType type, std::uint64_t bits) {
  const double value = value_of(type, bits);
  const bool is_double = type == ElementType::f64;
  if (!std::isfinite(value)) {
    return fmt::format("{}std::numeric_limits<{}>::{}()", std::signbit(value) ? "-" : "",
                       is_double ? "double" : "float",
                       std::isnan(value) ? "quiet_NaN" : "infinity");
  }
  const std::string digits = format_element(type, bits);
  const bool is_whole = digits.find_first_of(".e") == std::string::npos;
  return fmt::format("{}{}{}", digits, is_whole ? ".0" : "", is_double ? "" : "F");
}

/// Keywords, the struct's own name, and those macros of the standard headers that have small
/// letters.
constexpr std::string_view reserved_words =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t "
    "char16_t char32_t class compl concept const const_cast consteval constexpr constinit "
    "continue co_await co_return co_yield decltype default delete do double dynamic_cast else "
    "enum explicit export extern false float for friend goto if inline int long mutable "
    "namespace new noexcept not not_eq nullptr operator or or_eq private protected public "
    "register reinterpret_cast requires return short signed sizeof static static_assert "
    "static_cast struct switch template this thread_local throw true try typedef typeid "
    "typename typeof union unsigned using virtual void volatile wchar_t while xor xor_eq "
    "Arguments L_ctermid L_cuserid L_tmpnam P_tmpdir errno linux math_errhandling "
    "sched_priority stderr stdin stdout unix ";

/// What the headers declare in the global namespace and a mix might well be called.
constexpr std::string_view global_names =
    " abort abs access acos alarm all any asin atan atan2 atomicAdd atomicCAS atomicMax "
    "atomicMin ballot basename cbrt ceil clock clone close cos cosh crypt cuda daemon dim3 "
    "double2 double4 div dup erf erfc exit exp exp2 fabs fadd ffma ffs finite float2 float3 "
    "float4 floor fma fmax fmin fmod fmul fork free gamma half half2 hypot index int2 int4 j0 "
    "j1 link log log10 log1p log2 main malloc max memcmp memcpy memmove memset min nan nice "
    "norm norm3d normcdf nv pause pipe pipe2 pow printf qsort rand random read remainder remove "
    "rename rewind rint rnorm round rsqrt select sigevent signal sin sincos sinh sleep sqrt std "
    "sync system tan tanh tex1D tex2D tex3D time tm trunc truncate uint ulong ushort write y0 "
    "y1 ";

bool is_listed(std::string_view list, std::string_view word) {
  return list.find(fmt::format(" {} ", word)) != std::string_view::npos;
}

bool is_small(char c) { return c >= 'a' && c <= 'z'; }
bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }

bool may_be_macro(std::string_view word) {
  return (word.size() > 2 && std::ranges::none_of(word, is_small)) || word.starts_with("M_") ||
         (word.starts_with("cuda") && word.size() > 4 && is_capital(word[4]));
}

/// Its runs of letters and digits, joined by single underscores.
std::string words_of(std::string_view name, std::string_view fallback) {
  std::string words;
  for (const char c : name) {
    if (is_small(c) || is_capital(c) || is_digit(c)) {
      words += c;
    } else if (!words.empty() && words.back() != '_') {
      words += '_';
    }
  }
  if (words.ends_with('_')) words.pop_back();
  if (words.empty()) return std::string(fallback);
  return is_digit(words.front()) ? fmt::format("{}_{}", fallback, words) : words;
}

std::string unreserved(std::string words) {
  if (is_listed(reserved_words, words) || may_be_macro(words)) words += '_';
  return words;
}

}  // namespace

std::string string_literal(std::string_view bytes) {
  std::string literal = "\"";
  std::size_t line_start = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const bool is_last = i + 1 == bytes.size();
    append_escaped(literal, bytes[i], !is_last && bytes[i + 1] >= '0' && bytes[i + 1] <= '9');
    if (!is_last && (bytes[i] == '\n' || literal.size() - line_start >= columns - 10)) {
      literal += "\"\n    \"";
      line_start = literal.size() - 1;
    }
  }
  literal += '"';
  return literal;
}

std::string inert(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    result += length == 0 ? " " : text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string comment(std::string_view prefix, std::string_view text) {
  const std::string words = inert(text);
  std::string lines(prefix);
  std::size_t width = prefix.size();
  for (std::size_t start = words.find_first_not_of(' '); start != std::string::npos;) {
    const std::size_t end = std::min(words.find(' ', start), words.size());
    if (width > prefix.size() && width + 1 + end - start > columns) {
      lines += fmt::format("\n{}", prefix);
      width = prefix.size();
    }
    lines += fmt::format(" {}", words.substr(start, end - start));
    width += 1 + end - start;
    start = words.find_first_not_of(' ', end);
  }
  return lines;
}

std::string_view cpp_type(ElementType type) {
  constexpr std::string_view types[] = {"std::int8_t",   "std::int16_t",  "std::int32_t",
                                        "std::int64_t",  "std::uint8_t",  "std::uint16_t",
                                        "std::uint32_t", "std::uint64_t", "__half",
                                        "__nv_bfloat16", "float",         "double"};
  return types[static_cast<std::size_t>(type)];
}

std::string number_literal(ElementType type, std::uint64_t bits) {
  if (type == ElementType::f16 || type == ElementType::bf16) {
    return fmt::format("{}({})", cpp_type(type), float_literal(type, bits));
  }
  if (is_float(type)) return float_literal(type, bits);
  if (type == ElementType::i64 && bits == std::uint64_t{1} << 63) return "INT64_MIN";
  return fmt::format("{}{}", format_element(type, bits), is_unsigned(type) ? "U" : "");
}

std::string list_lines(const std::vector<std::string>& items, std::string_view indent) {
  std::string lines;
  std::size_t width = 0;
  for (const std::string& item : items) {
    if (width != 0 && width + item.size() + 2 > columns) {
      lines += '\n';
      width = 0;
    }
    const std::string_view lead = width == 0 ? indent : " ";
    lines += fmt::format("{}{},", lead, item);
    width += lead.size() + item.size() + 1;
  }
  if (width != 0) lines += '\n';
  return lines;
}

std::string define_table(std::string_view type, std::string_view name,
                         const std::vector<std::string>& rows) {
  if (rows.empty()) return fmt::format("const std::array<{}, 0> {}{{}};\n", type, name);
  return fmt::format("const std::array<{}, {}> {} = {{{{\n{}}}}};\n", type, rows.size(), name,
                     list_lines(rows, "    "));
}

std::string define_bytes(std::string_view name, std::string_view bytes) {
  return fmt::format("alignas(16) const char {}[] =\n    {};\n", name, string_literal(bytes));
}

std::string fill_in(std::string_view text, const std::map<std::string_view, std::string>& values) {
  std::string result;
  for (std::size_t open = text.find('@'); open != std::string_view::npos; open = text.find('@')) {
    const std::size_t close = text.find('@', open + 1);
    result += text.substr(0, open);
    result += values.at(text.substr(open + 1, close - open - 1));
    text.remove_prefix(close + 1);
  }
  result += text;
  return result;
}

std::vector<std::string> identifiers(const std::vector<std::string>& names,
                                     std::string_view fallback) {
  std::vector<std::string> result(names.size());
  std::set<std::string> taken;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const bool is_fit = unreserved(words_of(names[i], fallback)) == names[i];
    if (is_fit && taken.insert(names[i]).second) result[i] = names[i];
  }
  std::map<std::string, std::size_t> last_number;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!result[i].empty()) continue;
    const std::string words = words_of(names[i], fallback);
    std::size_t& number = last_number.try_emplace(words, 1).first->second;
    result[i] = unreserved(words);
    while (!taken.insert(result[i]).second) {
      result[i] = unreserved(fmt::format("{}_{}", words, ++number));
    }
  }
  return result;
}

std::string namespace_name(std::string_view name, const std::set<std::string>& users_names) {
  std::string words = words_of(name, "mix");
  if (is_listed(global_names, words) || words.ends_with("_t") || unreserved(words) != words) {
    words += "_mix";
  }
  while (users_names.contains(words)) words += "_mix";
  return words;
}

}  // namespace fatkernel::exporting
