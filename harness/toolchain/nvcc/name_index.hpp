// Finds the symbols of several modules by the names that people give them.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/toolchain/cpp_name.hpp"

namespace fatkernel {

/// Symbols are numbered in the order in which they were added.
class NameIndex {
 public:
  void add(std::size_t module, const std::string& symbol);
  /// Records that the compiler took `text` to mean this symbol, whatever its types are called.
  void add_alias(const std::string& text, std::size_t module, const std::string& symbol);

  /// The best matches: a whole path beats the end of one, and a name without template arguments
  /// means an instance only if nothing else has that name. Throws InputError if `text` is no name.
  [[nodiscard]] std::vector<std::size_t> find(const std::string& text,
                                              std::optional<std::size_t> module) const;

  [[nodiscard]] const CppName& name(std::size_t number) const { return entries_[number].name; }
  /// The shortest name that finds only this symbol in its module. An instance keeps its arguments.
  [[nodiscard]] std::string shortest_name(std::size_t number) const;
  /// The ways to write each symbol's name, for suggestions.
  [[nodiscard]] std::vector<std::string> spellings(std::optional<std::size_t> module) const;

 private:
  struct Entry {
    std::size_t module = 0;
    std::string symbol{};
    CppName name{};
  };
  std::vector<Entry> entries_;
  /// By the last identifier, and for an instance also by that with its arguments.
  std::map<std::string, std::vector<std::size_t>> by_name_;
  std::map<std::string, std::vector<std::size_t>> by_alias_;
};

}  // namespace fatkernel
