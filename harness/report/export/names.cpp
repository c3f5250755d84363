#include "harness/report/export/names.hpp"

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>

#include <fmt/core.h>

#include "harness/support/text.hpp"

namespace fatkernel::exporting {
namespace {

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
