#include "harness/load/name_index.hpp"

#include <algorithm>
#include <functional>
#include <ranges>

#include "harness/model/errors.hpp"

namespace fatkernel {
namespace {

/// From the shortest to the longest, first without parameters.
std::vector<std::string> spellings_of(const CppName& name) {
  std::vector<std::string> spellings;
  for (const auto& parameters : {decltype(name.parameters){}, name.parameters}) {
    for (auto first = name.path.end(); first != name.path.begin();) {
      --first;
      spellings.push_back(
          CppName{{first, name.path.end()}, name.template_arguments, parameters}.text());
    }
  }
  return spellings;
}

/// Keeps only those that pass, if any do.
void prefer(std::vector<std::size_t>& numbers, const std::function<bool(std::size_t)>& passes) {
  if (std::ranges::any_of(numbers, passes)) std::erase_if(numbers, std::not_fn(passes));
}

}  // namespace

void NameIndex::add(std::size_t module, const std::string& symbol) {
  entries_.push_back({module, symbol, demangle(symbol)});
  by_identifier_.emplace(entries_.back().name.path.back(), entries_.size() - 1);
}

void NameIndex::add_alias(const std::string& text, std::size_t module, const std::string& symbol) {
  for (Entry& entry : entries_) {
    if (entry.module == module && entry.symbol == symbol) entry.aliases.insert(text);
  }
}

std::vector<std::size_t> NameIndex::find(const std::string& text,
                                         std::optional<std::size_t> module) const {
  const CppName wanted = parse_cpp_name(text);
  std::vector<std::size_t> found;
  const auto [begin, end] = by_identifier_.equal_range(wanted.path.back());
  for (const auto& [identifier, number] : std::ranges::subrange(begin, end)) {
    const Entry& entry = entries_[number];
    if (module.value_or(entry.module) != entry.module) continue;
    if (entry.aliases.contains(text) ||
        (path_matches(wanted, entry.name) && types_match(wanted, entry.name))) {
      found.push_back(number);
    }
  }
  prefer(found, [&](std::size_t i) { return name(i).template_arguments.empty(); });
  prefer(found, [&](std::size_t i) { return name(i).path == wanted.path; });
  // A mangled name means just that symbol. So does that of an extern "C" kernel among overloads in
  // its own file, since it has no other.
  const bool in_one_module = std::ranges::all_of(
      found, [&](std::size_t i) { return entries_[i].module == entries_[found[0]].module; });
  if (in_one_module || text != wanted.path.back()) {
    prefer(found, [&](std::size_t i) { return entries_[i].symbol == text; });
  }
  return found;
}

std::string NameIndex::shortest_name(std::size_t number) const {
  const Entry& entry = entries_[number];
  // A name that is not valid C++, such as one with a lambda in it, is better left mangled.
  if (!address_expression(entry.name)) return entry.symbol;
  for (const std::string& text : spellings_of(entry.name)) {
    try {
      if (find(text, entry.module) == std::vector{number}) return text;
    } catch (const InputError&) {
      break;  // It is too long, or hand-written PTX has a name that C++ could not have.
    }
  }
  return entry.symbol;
}

std::vector<std::string> NameIndex::spellings(std::optional<std::size_t> module) const {
  std::vector<std::string> all;
  for (const Entry& entry : entries_) {
    if (module.value_or(entry.module) != entry.module) continue;
    std::ranges::move(spellings_of(entry.name), std::back_inserter(all));
    all.push_back(entry.symbol);
  }
  return all;
}

}  // namespace fatkernel
