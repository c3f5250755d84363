// The names of kernels and variables, as compilers mangle them and as people write them.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace fatkernel {

inline constexpr std::size_t max_name_bytes = 4096;

/// `a::b<c>(d, e)`. Anonymous namespaces are no part of it.
struct CppName {
  std::vector<std::string> path{};   ///< {"a", "b"}. Never empty.
  std::string template_arguments{};  ///< "<c>", or empty.
  std::optional<std::vector<std::string>> parameters{};
  bool is_absolute = false;  ///< Whether the path is known to start at the global namespace.

  [[nodiscard]] std::string text() const;
};

/// A symbol that is not mangled, or cannot be read, is its own name and has no parameters.
CppName demangle(const std::string& symbol);

/// Reads a name, which may be mangled. Throws InputError.
CppName parse_cpp_name(const std::string& text);

/// Whether `wanted`'s path is the end of `known`'s, or all of it if it is absolute.
bool path_matches(const CppName& wanted, const CppName& known);
/// Equal for two names whose template arguments match. Empty if it has none.
std::string canonical_arguments(const CppName& name);
/// Whether the template arguments and the parameters that `wanted` has are `known`'s, however
/// they are spaced and wherever `const` stands.
bool types_match(const CppName& wanted, const CppName& known);

/// Whether it is in a namespace of CUDA's own C++ libraries.
bool is_library_name(const CppName& name);

/// A C++ expression for a function's address. None if the name holds more than types and constant
/// expressions need, so that it can never bring code with it.
std::optional<std::string> address_expression(const CppName& name);

}  // namespace fatkernel
