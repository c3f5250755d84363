#include "harness/model/phrases.hpp"

namespace fatkernel {

std::string counted(std::size_t count, std::string_view one, std::string_view several) {
  std::string text = std::to_string(count) + ' ';
  if (count == 1) return text.append(one);
  return several.empty() ? text.append(one).append("s") : text.append(several);
}

std::string some_of(const std::vector<std::string>& names, std::size_t most) {
  const std::size_t shown = names.size() > most ? most - 1 : names.size();
  std::string text;
  for (std::size_t i = 0; i < shown; ++i) text.append(i == 0 ? "" : ", ").append(names[i]);
  if (shown == names.size()) return text;
  return text + ", and " + std::to_string(names.size() - shown) + " more";
}

}  // namespace fatkernel
