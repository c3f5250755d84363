// Arguments to suggest for a template, from the kinds of its parameters.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "harness/toolchain/cpp_tokens.hpp"

namespace fatkernel {

/// It is shown a file's declarations in order, each without what stands in its parentheses and
/// braces. Their text must outlive it.
class TemplateExamples {
 public:
  /// `scope` is empty or ends in "::".
  void add_enum(std::string_view scope, CppTokens declaration, std::string_view first_enumerator);
  void add_concept(CppTokens declaration);

  /// "<float, 16>" for `template <class T, int N, bool Fast = true>`.
  [[nodiscard]] std::string arguments_for(CppTokens declaration) const;

 private:
  [[nodiscard]] bool is_type(CppTokens parameter) const;
  [[nodiscard]] std::string value_for(CppTokens parameter) const;

  std::map<std::string_view, std::string> enumerators_;  ///< Qualified, by their types' last names.
  std::set<std::string_view> concepts_;
};

}  // namespace fatkernel
