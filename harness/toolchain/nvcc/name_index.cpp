#include "harness/toolchain/nvcc/name_index.hpp"

#include <algorithm>
#include <functional>
#include <iterator>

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

std::string index_key(const CppName& name) { return name.path.back() + canonical_arguments(name); }

std::vector<std::size_t> numbers_under(const std::map<std::string, std::vector<std::size_t>>& index,
                                       const std::string& key) {
  const auto found = index.find(key);
  return found == index.end() ? std::vector<std::size_t>() : found->second;
}

/// Keeps only those that pass, if any do.
void prefer(std::vector<std::size_t>& numbers, const std::function<bool(std::size_t)>& passes) {
  if (std::ranges::any_of(numbers, passes)) std::erase_if(numbers, std::not_fn(passes));
}

}  // namespace

void NameIndex::add(std::size_t module, const std::string& symbol) {
  const CppName& name = entries_.emplace_back(module, symbol, demangle(symbol)).name;
  by_name_[name.path.back()].push_back(entries_.size() - 1);
  if (!name.template_arguments.empty()) by_name_[index_key(name)].push_back(entries_.size() - 1);
}

void NameIndex::add_alias(const std::string& text, std::size_t module, const std::string& symbol) {
  for (const std::size_t number : numbers_under(by_name_, index_key(demangle(symbol)))) {
    const Entry& entry = entries_[number];
    if (entry.module == module && entry.symbol == symbol) by_alias_[text].push_back(number);
  }
}

std::vector<std::size_t> NameIndex::find(const std::string& text,
                                         std::optional<std::size_t> module) const {
  const CppName wanted = parse_cpp_name(text);
  std::vector<std::size_t> found = numbers_under(by_name_, index_key(wanted));
  std::erase_if(found, [&](std::size_t i) {
    return !path_matches(wanted, name(i)) || !types_match(wanted, name(i));
  });
  for (const std::size_t number : numbers_under(by_alias_, text)) {
    const auto place = std::ranges::lower_bound(found, number);
    if (place == found.end() || *place != number) found.insert(place, number);
  }
  std::erase_if(found, [&](std::size_t i) { return module && module != entries_[i].module; });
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
