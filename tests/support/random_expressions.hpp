#pragma once

#include <filesystem>

namespace fatkernel::test {

/// Writes a seeded source of `kernels` kernels, and a mix file that launches each twice in a chain.
/// Each stores a random expression in float, double or half, alone or in one of two kinds of loop.
/// Returns the mix file's path.
std::filesystem::path write_random_expressions(const std::filesystem::path& folder, unsigned seed,
                                               int kernels, bool fast_math);

}  // namespace fatkernel::test
