// Mix files of any number of tasks, each of a shape that strains some stage.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>

namespace fatkernel::bench {

struct MixText {
  const char* name;
  std::string (*buffers_and_tasks)(std::size_t tasks);  ///< `tasks` is a multiple of 100.
};

std::span<const MixText> mix_texts();

/// Writes the mix file and its kernels, and returns the former's path.
std::filesystem::path write_mix_file(const MixText& text, std::size_t tasks,
                                     const std::filesystem::path& folder);

}  // namespace fatkernel::bench
