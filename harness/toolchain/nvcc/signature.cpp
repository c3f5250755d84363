#include <algorithm>
#include <charconv>
#include <string_view>
#include <type_traits>

#include <fmt/format.h>

#include "harness/toolchain/cpp_name.hpp"
#include "harness/toolchain/cpp_tokens.hpp"
#include "harness/toolchain/nvcc/sources.hpp"

namespace fatkernel {
namespace {

using Kind = KernelParameter::Kind;
using enum ElementType;

struct NumberType {
  std::string_view spelling;
  ElementType type;
  std::string_view vector_stem{};  ///< "uint" for uint2 and uint4.
};

constexpr NumberType number_types[] = {
    {"char", std::is_signed_v<char> ? i8 : u8},
    {"signed char", i8, "char"},
    {"unsigned char", u8, "uchar"},
    {"short", i16, "short"},
    {"unsigned short", u16, "ushort"},
    {"int", i32, "int"},
    {"unsigned int", u32, "uint"},
    {"long", i64, "long"},
    {"unsigned long", u64, "ulong"},
    {"long long", i64, "longlong"},
    {"unsigned long long", u64, "ulonglong"},
    {"__half", f16, "__half"},
    {"__nv_bfloat16", bf16, "__nv_bfloat16"},
    {"float", f32, "float"},
    {"double", f64, "double"},
    {"bool", u8},
    {"char8_t", u8},
    {"char16_t", u16},
    {"char32_t", u32},
    {"wchar_t", std::is_signed_v<wchar_t> ? i32 : u32},
};

std::optional<ElementType> number_type(std::string_view spelling) {
  const auto* found = std::ranges::find(number_types, spelling, &NumberType::spelling);
  return found == std::end(number_types) ? std::nullopt : std::optional(found->type);
}

void describe_vector_pointee(KernelParameter& parameter, std::string_view spelling) {
  if (spelling.ends_with("_16a") || spelling.ends_with("_32a")) spelling.remove_suffix(4);
  if (spelling.size() < 2 || spelling.back() < '1' || spelling.back() > '4') return;
  const auto* found = std::ranges::find(number_types, spelling.substr(0, spelling.size() - 1),
                                        &NumberType::vector_stem);
  if (found == std::end(number_types)) return;
  parameter.type = found->type;
  parameter.pointee_elements = spelling.back() - '0';
}

/// `pointee` is what precedes the last star, or the "(*)" of a pointer to an array.
void describe_pointer(KernelParameter& parameter, CppTokens pointee) {
  parameter.kind = Kind::pointer;
  while (!pointee.empty() && (pointee.back() == "const" || pointee.back() == "volatile")) {
    pointee = pointee.first(pointee.size() - 1);
  }
  parameter.type = number_type(text_of(pointee));
  if (!parameter.type) describe_vector_pointee(parameter, text_of(pointee));
}

void describe_if_pointer(KernelParameter& parameter) {
  const std::vector<std::string_view> words = cpp_tokens(parameter.spelling);
  CppTokens tokens = words;
  while (!tokens.empty() && is_cpp_word(tokens.back())) tokens = tokens.first(tokens.size() - 1);
  if (tokens.size() < 2) return;
  if (tokens.back() == "*" && tokens[tokens.size() - 2] != "::") {
    describe_pointer(parameter, tokens.first(tokens.size() - 1));
    return;
  }
  constexpr std::string_view declarator[] = {"(", "*"};
  const auto found = std::ranges::search(tokens, declarator);
  if (found.empty() || (tokens.back() != ")" && tokens.back() != "]")) return;
  const bool is_array = tokens.back() == "]" && found.end()[0] == ")";
  describe_pointer(parameter, is_array ? CppTokens(tokens.begin(), found.begin()) : CppTokens());
  if (!parameter.type) return;
  for (const std::string_view token : CppTokens(found.end(), tokens.end())) {
    std::size_t extent = 1;
    std::from_chars(token.data(), token.data() + token.size(), extent);
    parameter.pointee_elements *= extent;
  }
}

KernelParameter from_ptx(const ptx::Variable& variable) {
  KernelParameter parameter{.offset = variable.offset, .bytes = variable.bytes};
  const auto integer = element_type_named(fmt::format("i{}", 8 * variable.bytes));
  if (variable.is_array || !integer) {
    parameter.spelling = fmt::format("{}-byte struct", variable.bytes);
  } else if (std::ranges::any_of(variable.declarator, [](const std::string& word) {
               return word.starts_with(".ptr");
             })) {
    parameter.kind = Kind::pointer;
    parameter.spelling = "pointer";
  } else if (const auto type = element_type_named(variable.type); type && is_float(*type)) {
    parameter.kind = Kind::scalar;
    parameter.type = type;
    parameter.spelling = variable.type;
  } else {
    parameter.kind = Kind::integer;
    parameter.type = integer;
    parameter.spelling = fmt::format("{}-bit integer{}", 8 * variable.bytes,
                                     variable.bytes == 8 ? " or pointer" : "");
  }
  return parameter;
}

/// What the spelling does not settle, such as an enum or `Traits<T>::type`, stays as in the PTX.
void add_spelling(KernelParameter& parameter, const std::string& spelling) {
  parameter.spelling = spelling;
  if (const auto type = number_type(spelling); type && size_of(*type) == parameter.bytes) {
    parameter.kind = spelling == "bool" ? Kind::boolean : Kind::scalar;
    parameter.type = type;
  } else if (parameter.bytes == 8 && parameter.kind != Kind::aggregate) {
    describe_if_pointer(parameter);
  }
}

}  // namespace

std::vector<KernelParameter> parameters_of(const ptx::Function& kernel) {
  const auto spellings = demangle(kernel.name).parameters;
  const bool has_types = spellings && spellings->size() == kernel.parameters.size();
  std::vector<KernelParameter> parameters;
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
    parameters.push_back(from_ptx(kernel.parameters[i]));
    if (has_types) add_spelling(parameters.back(), (*spellings)[i]);
  }
  return parameters;
}

}  // namespace fatkernel
