// Counts and lists, as messages word them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace fatkernel {

/// "1 branch", "2 branches". Without `several`, it adds an s.
std::string counted(std::size_t count, std::string_view one, std::string_view several = {});

/// "a, b, and 7 more", in at most `most` parts. That must be 2 or more.
std::string some_of(const std::vector<std::string>& names, std::size_t most);

}  // namespace fatkernel
