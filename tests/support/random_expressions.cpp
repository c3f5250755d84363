#include "tests/support/random_expressions.hpp"

#include <array>
#include <random>
#include <string>

#include <fmt/core.h>

#include "harness/store/files.hpp"

namespace fatkernel::test {
namespace {

std::string random_expression(std::mt19937& random, int depth, bool is_half) {
  const auto one_of = [&](const auto& options) { return options[random() % options.size()]; };
  if (depth == 0 || random() % 7 == 0) {
    return one_of(std::array{"x", "y", "z", "x", "y", "a", "b", "T(0.3F)", "T(0.5F)", "T(3.0F)"});
  }
  const std::string left = random_expression(random, depth - 1, is_half);
  const std::string right = random_expression(random, depth - 1, is_half);
  switch (random() % 12) {
    case 0:
      return fmt::format("(-{})", left);
    case 1:
      return fmt::format("({} > T(0.0F) ? {} : y)", left, right);
    case 2:
      return fmt::format("{}({})", is_half ? "hexp" : one_of(std::array{"exp", "sin", "tanh"}),
                         left);
    default:
      return fmt::format("({} {} {})", left, one_of(std::array{'*', '*', '*', '+', '-', '-', '/'}),
                         right);
  }
}

}  // namespace

std::filesystem::path write_random_expressions(const std::filesystem::path& folder, unsigned seed,
                                               int kernels, bool fast_math) {
  constexpr std::array types = {"float", "double", "__half"};
  constexpr std::array element_types = {"f32", "f64", "f16"};
  constexpr std::array shapes = {
      "if (i < n) {{ const T x = in[i], y = in[i + 1], z = in[i + 2]; out[i] = {}; }}",
      "for (; i < n; i += gridDim.x * blockDim.x) {{"
      " const T x = in[i], y = in[i + 1], z = in[i + 2]; out[i] = {}; }}",
      "T z = in[0]; for (int j = 0; j < n / 100; ++j) {{ const T x = in[i + j], y = in[j];"
      " z = T(0.25F) * z + {}; }} out[i] = z;"};
  std::mt19937 random(seed);
  std::string source = "#include <cuda_fp16.h>\n";
  std::string buffers;
  std::string tasks;
  for (int i = 0; i < kernels; ++i) {
    const std::size_t type = i % types.size();
    const std::string expression = random_expression(random, 3, type == 2);
    source += fmt::format(
        "__global__ void k{0}(const {1}* in, {1}* out, float first, float second, int n) {{\n"
        "  using T = {1}; const T a = first, b = second;\n"
        "  int i = blockIdx.x * blockDim.x + threadIdx.x;\n  {2}\n}}\n",
        i, types[type], fmt::format(fmt::runtime(shapes[random() % shapes.size()]), expression));
    for (const char* name : {"in", "middle", "out"}) {
      buffers += fmt::format("  {}{}: {{type: {}, size: 1100, init: random}}\n", name, i,
                             element_types[type]);
    }
    for (const auto& [from, to] : {std::pair("in", "middle"), {"middle", "out"}}) {
      tasks += fmt::format(
          "  - {{kernel: k{0}, grid: 16, block: 64, args: [{1}{0}, {2}{0}, 0.73, 0.91, 1000]}}\n",
          i, from, to);
    }
  }
  write_files({{folder / "expressions.cu", source},
               {folder / "expressions.yaml",
                fmt::format("sources: [expressions.cu]\nnvcc_flags: [-w{}]\nbuffers:\n{}tasks:\n{}",
                            fast_math ? ", --use_fast_math" : "", buffers, tasks)}});
  return folder / "expressions.yaml";
}

}  // namespace fatkernel::test
