#pragma once

#include <algorithm>
#include <functional>
#include <ranges>
#include <type_traits>
#include <vector>

namespace fatkernel {

/// What `make` gives for each item, in order. It may be a pointer to a member.
template <std::ranges::sized_range Items, class Make = std::identity>
auto to_vector(const Items& items, Make make = {}) {
  std::vector<std::remove_cvref_t<decltype(std::invoke(make, *std::ranges::begin(items)))>> made;
  made.reserve(std::ranges::size(items));
  for (const auto& item : items) made.push_back(std::invoke(make, item));
  return made;
}

template <class Item>
void sort_unique(std::vector<Item>& items) {
  std::ranges::sort(items);
  items.erase(std::ranges::unique(items).begin(), items.end());
}

}  // namespace fatkernel
