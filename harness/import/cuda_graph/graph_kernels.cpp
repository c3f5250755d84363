#include "harness/import/cuda_graph/graph_kernels.hpp"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include <fmt/core.h>

#include "harness/import/cuda_graph/transfers.hpp"
#include "harness/ptx/variables.hpp"
#include "harness/toolchain/cpp_name.hpp"

namespace fatkernel {
namespace {

std::vector<GraphKernel> name_kernels(std::span<const LoadedKernel> loaded) {
  constexpr std::size_t most_bytes = 60;  // Libraries' names run to thousands.
  std::map<std::string, std::size_t> uses;
  std::vector<GraphKernel> kernels;
  for (const LoadedKernel& kernel : loaded) {
    CppName readable = demangle(kernel.symbol);
    readable.parameters.reset();
    if (readable.text().size() > most_bytes && !readable.template_arguments.empty()) {
      readable.template_arguments = "<...>";
    }
    std::string name = readable.text();
    if (name.size() > most_bytes) name.replace(most_bytes - 3, std::string::npos, "...");
    const std::size_t count = ++uses[name];
    kernels.push_back({count == 1 ? name : fmt::format("{} #{}", name, count)});
  }
  return kernels;
}

void examine(const LoadedKernel& loaded, const FoundPtx& found, GraphKernel& kernel,
             const std::function<std::optional<AddressRange>(const std::string&)>& find_variable) {
  kernel.why_unfused = found.trouble;
  if (!found.module) return;
  const ptx::KernelFacts facts =
      ptx::examine(*found.module, *found.module->function(loaded.symbol));
  // A grid's barrier is a loop that polls too, and would hide any other.
  if (facts.polls && !facts.cooperative) kernel.waiting = Waiting::polls;
  // What is refused may wait where no loop shows it, as behind a virtual call.
  if (facts.refusal.empty()) kernel.waiting = Waiting::never;
  kernel.sets_conditional =
      std::ranges::count(facts.externals, "cudaGraphSetConditional", &ptx::Function::name) > 0;
  kernel.why_unfused = facts.refusal.empty() ? ptx::obstacle_to_binding(facts) : facts.refusal;
  if (!kernel.why_unfused.empty()) return;
  for (const ptx::Variable* variable : ptx::program_variables(facts)) {
    const std::optional<AddressRange> range = find_variable(variable->name);
    if (!range || range->bytes() != variable->bytes) {
      kernel.why_unfused =
          "it uses a __device__ or __constant__ variable that the driver does not list";
      return;
    }
    kernel.variables.push_back(*range);
  }
}

}  // namespace

GraphKernels gather_kernels(std::span<const LoadedKernel> loaded, std::span<const FoundPtx> found,
                            const DeviceSpec& device, const DiskCache& cache,
                            const FindVariable& find_variable, bool with_transfers,
                            const std::string& ptxas) {
  std::vector<GraphKernel> kernels = name_kernels(loaded);
  std::map<std::pair<const ptx::Module*, std::string_view>, std::size_t> uses;
  for (std::size_t i = 0; i < kernels.size(); ++i)
    ++uses[{found[i].module.get(), loaded[i].symbol}];
  PtxKernels fusable{.are_loaded = true, .ptxas = ptxas};
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    const auto& module = found[i].module;
    if (module && uses[{module.get(), loaded[i].symbol}] > 1) {
      kernels[i].why_unfused =
          "its name is ambiguous, since the graph runs two kernels that have it; rename one";
    } else {
      examine(loaded[i], found[i], kernels[i], [&](const std::string& name) {
        return find_variable ? find_variable(i, name) : std::nullopt;
      });
    }
    if (!kernels[i].why_unfused.empty()) continue;
    const ModuleId id = std::ranges::find(fusable.modules, module) - fusable.modules.begin();
    if (id == fusable.modules.size()) fusable.modules.push_back(module);
    fusable.places[kernels[i].name] = {id, loaded[i].symbol, found[i].build};
  }
  if (with_transfers) add_transfer_kernels(fusable, device);
  auto program = std::make_unique<PtxProgram>(std::move(fusable), device, cache);
  for (GraphKernel& kernel : kernels) {
    if (kernel.why_unfused.empty()) kernel.why_unfused = program->refusal(kernel.name);
  }
  return {std::move(kernels), std::move(program), with_transfers};
}

}  // namespace fatkernel
