#include "bench/planning/mix_texts.hpp"

#include <array>

#include <fmt/core.h>

#include "harness/store/files.hpp"

namespace fatkernel::bench {
namespace {

constexpr const char* kernels_ptx =
#include "bench/planning/kernels.ptx.inc"
    ;

std::string independent(std::size_t /*tasks*/) {
  return R"(
buffers: {x: {type: f32, size: n, init: 1}, y: {type: f32, size: n}}
tasks:
  - repeat: {i: n / 2}
    tasks:
      - {kernel: twice, grid: 4, block: 128, args: [x, {buffer: y, offset: 2 * i, size: 1}]}
      - {kernel: scale, grid: 2, block: 256, args: [x, {buffer: y, offset: 2 * i + 1, size: 1}, i]}
)";
}

template <std::size_t width>
std::string chains_of(std::size_t /*tasks*/) {
  return fmt::format(R"(
buffers: {{x: {{type: f32, size: n + {0}, init: 1}}}}
tasks:
  - kernel: twice
    repeat: {{i: n}}
    grid: 4
    block: 128
    args: [{{buffer: x, offset: i, size: 1}}, {{buffer: x, offset: i + {0}, size: 1}}]
)",
                     width);
}

std::string copies(std::size_t /*tasks*/) {
  return R"(
buffers:
  host: {type: f32, size: n, init: 1, memory: pinned}
  x: {type: f32, size: n}
  y: {type: f32, size: n}
tasks:
  - repeat: {i: n / 4}
    tasks:
      - {name: up, copy: {from: &h {buffer: host, offset: i, size: 1}, to: &x {buffer: x, offset: i, size: 1}}}
      - {kernel: twice, grid: 4, block: 128, args: [*x, &y {buffer: y, offset: i, size: 1}]}
      - {kernel: scale, grid: 2, block: 256, args: [*y, *x, 3]}
      - {name: down, copy: {from: *x, to: *h}}
)";
}

/// As a script would write it: an entry and a buffer for each task, in a binary tree.
std::string written_out(std::size_t tasks) {
  std::string buffers = "buffers:\n  b0: {type: f32, size: 64, init: 1}\n";
  std::string entries = "tasks:\n";
  for (std::size_t task = 1; task <= tasks; ++task) {
    buffers += fmt::format("  b{}: {{type: f32, size: 64}}\n", task);
    entries +=
        fmt::format("  - {{name: t{0}, kernel: twice, grid: 4, block: 128, args: [b{1}, b{0}]}}\n",
                    task, task / 2);
  }
  return buffers + entries;
}

}  // namespace

std::span<const MixText> mix_texts() {
  static constexpr std::array all = {MixText{"independent", independent},
                                     MixText{"100 chains", chains_of<100>},
                                     MixText{"1 chain", chains_of<1>}, MixText{"copies", copies},
                                     MixText{"written out", written_out}};
  return all;
}

std::filesystem::path write_mix_file(const MixText& text, std::size_t tasks,
                                     const std::filesystem::path& folder) {
  const std::string head = fmt::format("sources: [kernels.ptx]\nparams: {{n: {}}}\n", tasks);
  write_files({{folder / "kernels.ptx", kernels_ptx},
               {folder / "mix.yaml", head + text.buffers_and_tasks(tasks)}});
  return folder / "mix.yaml";
}

}  // namespace fatkernel::bench
