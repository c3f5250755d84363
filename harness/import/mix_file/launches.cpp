#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "harness/import/mix_file/binding.hpp"
#include "harness/import/mix_file/passes.hpp"
#include "harness/import/mix_file/repeats.hpp"
#include "harness/import/mix_file/symbols.hpp"
#include "harness/ptx/facts.hpp"
#include "harness/ptx/reach.hpp"

namespace fatkernel::load {
namespace {

/// What is worked out once for all the tasks of a kernel.
struct UsedKernel {
  std::string name{};
  ptx::KernelFacts facts{};
  std::size_t static_shared_bytes = 0;
  std::vector<Operand> variables{};
  std::map<std::vector<std::size_t>, ptx::Reach> reaches{};  // By where its pointers are.

  const ptx::Reach& reach_of(const KernelLaunch& launch) {
    const auto [known, is_new] = reaches.try_emplace(launch.pointer_offsets);
    if (!is_new) return known->second;
    // Any other word may be a null pointer.
    std::vector words(launch.arguments.size() / ptx::word_bytes, ptx::Word::zero);
    for (const std::size_t offset : launch.pointer_offsets) {
      words[offset / ptx::word_bytes] = ptx::Word::pointer;
    }
    return known->second = ptx::find_reach(facts, words);
  }
};

using UsedKernels = std::map<const SourceKernel*, UsedKernel>;

struct BoundEntry {
  Binding binding;
  UsedKernel* kernel = nullptr;  ///< Null if all its tasks are empty.
};

/// Without padding, so never too much.
std::size_t static_shared_bytes(const ptx::KernelFacts& facts) {
  std::size_t bytes = 0;
  const auto add = [&](const ptx::Variable& variable) {
    if (variable.space == ptx::StateSpace::shared && !variable.is_extern) bytes += variable.bytes;
  };
  for (const ptx::Variable* const variable : facts.variables) add(*variable);
  for (const ptx::Function* const function : facts.functions) {
    for (const ptx::Statement& statement : function->body) {
      if (statement.kind == ptx::Statement::Kind::declaration) add(statement.variable);
    }
  }
  return bytes;
}

std::string extent_text(const Extent& extent) {
  return fmt::format("[{}, {}, {}]", extent.x, extent.y, extent.z);
}

void check_shape(const KernelLaunch& launch, const KernelCall& call, const UsedKernel& kernel,
                 const DeviceSpec& device) {
  const Extent& block = launch.block;
  if (const std::optional<Extent>& required = kernel.facts.required_block;
      required && (block.x != required->x || block.y != required->y || block.z != required->z)) {
    fail(call.block[0].line(), "{} requires a block of {}, but this is {}", call.kernel,
         extent_text(*required), extent_text(block));
  }
  if (block.volume() > kernel.facts.max_threads) {
    fail(call.block[0].line(), "the launch bounds of {} allow {} threads, but this block has {}",
         call.kernel, kernel.facts.max_threads, block.volume());
  }
  const Extent& grid = launch.grid;
  const Extent& cluster = kernel.facts.cluster;
  const auto divides = [](unsigned part, unsigned whole) { return part > 0 && whole % part == 0; };
  if (!divides(cluster.x, grid.x) || !divides(cluster.y, grid.y) || !divides(cluster.z, grid.z)) {
    fail(call.grid[0].line(), "{} runs in clusters of {}, and the grid {} is no multiple of that",
         call.kernel, extent_text(cluster), extent_text(grid));
  }
  const std::size_t limit = device.shared_bytes_per_sm - device.reserved_shared_bytes;
  if (launch.dynamic_shared_bytes + kernel.static_shared_bytes > limit) {
    fail(call.shared ? call.shared->line() : call.kernel_line,
         "a block may have {} bytes of shared memory on {}, but this has {} dynamic and {} static",
         limit, device.name, launch.dynamic_shared_bytes, kernel.static_shared_bytes);
  }
}

/// Kernels of different files that are spelled alike get their files' names in front.
void name_kernels(UsedKernels& kernels, std::span<const std::string> source_names,
                  PtxKernels& named) {
  std::map<std::string, std::size_t> uses;
  for (const auto& [source, kernel] : kernels) ++uses[kernel.name];
  for (auto& [source, kernel] : kernels) {
    if (uses[kernel.name] > 1) {
      kernel.name = fmt::format("{}:{}", source_names[source->place.module], kernel.name);
    }
    named.places.emplace(kernel.name, source->place);
  }
}

/// Lines and texts. An entry's repeats share theirs.
using TaskWarnings = std::set<std::pair<std::size_t, std::string>>;

void mark_as_read(const Slice& slice, std::span<const Buffer> buffers, Indices indices,
                  std::vector<Operand>& operands) {
  const Range listed = slice.range(buffers, indices);
  bool is_passed = false;
  for (Operand& operand : operands) {
    const Range& range = operand.range;
    if (range.buffer != listed.buffer) continue;
    if (range.offset < listed.offset || range.end() > listed.end()) continue;
    operand.access = Access::read;
    is_passed = true;
  }
  if (!is_passed) {
    fail(slice.line, "\"reads\" lists {}{}, which is not among the task's args",
         slice.offset || slice.size ? "a range of " : "", in_quotes(buffers[slice.buffer].name));
  }
}

/// For a task whose only read operands so far are those that `reads` lists.
void warn_of_operands(const Task& task, const KernelCall& call, UsedKernel& kernel,
                      std::span<const Buffer> buffers, TaskWarnings& warnings) {
  const KernelLaunch& launch = *task.launch();
  for (std::size_t i = 0; i < task.operands.size(); ++i) {
    const Operand& operand = task.operands[i];
    const std::string& buffer = buffers[operand.range.buffer].name;
    if (operand.range.size == 0) {
      warnings.emplace(call.arguments_line,
                       fmt::format("{} is given an empty range of {}, but its grid is not empty",
                                   call.kernel, in_quotes(buffer)));
    } else if (!operand.writes() &&
               kernel.reach_of(launch).use_of(launch.pointer_offsets[i] / ptx::word_bytes).writes) {
      warnings.emplace(call.reads[0].line,
                       fmt::format("\"reads\" lists {}, but {} has code that writes it; if that "
                                   "runs, tasks that must wait for each other may not",
                                   in_quotes(buffer), call.kernel));
    }
  }
}

void complete(Task& task, UsedKernel& kernel) {
  auto& launch = std::get<KernelLaunch>(task.work);
  launch.kernel = kernel.name;
  const ptx::Reach& reach = kernel.reach_of(launch);
  task.may_touch_anything = reach.is_untraced;
  for (std::size_t i = 0; i < task.operands.size(); ++i) {
    Access& access = task.operands[i].access;
    // Until now a pointer is `read_write`, which one that straddles two words must stay.
    const std::size_t offset = launch.pointer_offsets[i];
    if (access == Access::read || offset % ptx::word_bytes != 0) continue;
    access = reach.access_through(offset / ptx::word_bytes);
  }
  task.operands.insert(task.operands.end(), kernel.variables.begin(), kernel.variables.end());
}

}  // namespace

std::vector<Warning> complete_launches(const TaskList& list, std::span<const SymbolSetting> symbols,
                                       const Sources& sources,
                                       std::span<const std::string> source_names,
                                       const DeviceSpec& device, MixFile& file) {
  std::vector<Warning> warnings;
  SymbolTable table(symbols, sources, source_names, file);
  UsedKernels kernels;
  std::vector<std::optional<BoundEntry>> entries(list.entries.size());
  for (std::size_t index = 0; index < entries.size(); ++index) {
    const KernelCall* const call = list.entries[index].call();
    if (call == nullptr) continue;
    const SourceKernel& source =
        *at_line(call->kernel_line, [&] { return &sources.kernel({call->kernel, call->source}); });
    const ptx::Module& module = *sources.modules()[source.place.module];
    const ptx::Function& function = *module.function(source.place.entry);
    BoundEntry& entry =
        entries[index].emplace(BoundEntry{Binding(*call, source, function, file.mix.buffers)});
    file.entries[index].scalars = entry.binding.scalars();
    std::ranges::move(entry.binding.warnings(), std::back_inserter(warnings));
    if (file.entries[index].tasks.empty()) continue;

    const auto [kernel, is_new] = kernels.try_emplace(&source);
    entry.kernel = &kernel->second;
    if (!is_new) continue;
    const ptx::KernelFacts facts = ptx::examine(module, function);
    kernel->second = {call->kernel, facts, static_shared_bytes(facts),
                      table.use(source.place.module, facts, call->kernel_line, warnings)};
  }
  file.kernels = {.modules = sources.modules(), .ptxas_options = sources.ptxas_options()};
  name_kernels(kernels, source_names, file.kernels);

  TaskWarnings of_tasks;
  auto next = file.mix.tasks.begin();
  for_each_task(list, file.mix.buffers, [&](std::size_t index, Indices indices) {
    Task& task = *next++;
    const std::optional<BoundEntry>& entry = entries[index];
    if (!entry) return;
    const KernelCall& call = *list.entries[index].call();
    check_shape(*task.launch(), call, *entry->kernel, device);
    entry->binding.pass_arguments(task, file.mix.buffers, indices);
    for (const Slice& slice : call.reads)
      mark_as_read(slice, file.mix.buffers, indices, task.operands);
    warn_of_operands(task, call, *entry->kernel, file.mix.buffers, of_tasks);
    complete(task, *entry->kernel);
  });
  for (const auto& [line, text] : of_tasks) warnings.push_back({line, text});
  return warnings;
}

}  // namespace fatkernel::load
