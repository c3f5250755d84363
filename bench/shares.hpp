// Divides a mix among devices.
#pragma once

#include <cstddef>
#include <vector>

#include "harness/model/mix.hpp"

namespace fatkernel::bench {

/// A mix of its own. It has a copy of each buffer that its tasks use, with the same contents.
struct Share {
  Mix mix;
  /// Its tasks, in sets that no edge connects to each other or to another share.
  std::vector<std::vector<TaskId>> parts;
};

/// Deals out the independent parts, the greatest first, each to the share with the least so far. A
/// part's size is the bytes that its tasks move. With fewer parts than `count` there are as many
/// shares as parts.
std::vector<Share> share_mix(const Mix& mix, std::size_t count);

}  // namespace fatkernel::bench
