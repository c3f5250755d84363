// Matches each of a mix file's launches to its kernel. Everything here throws LineError.
#include <algorithm>
#include <cstddef>
#include <cstring>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "harness/import/mix_file/buffers.hpp"
#include "harness/import/mix_file/line_error.hpp"
#include "harness/import/mix_file/mix_file.hpp"
#include "harness/import/mix_file/passes.hpp"
#include "harness/import/mix_file/task_list.hpp"
#include "harness/ptx/facts.hpp"
#include "harness/ptx/reach.hpp"
#include "harness/support/arithmetic.hpp"
#include "harness/support/text.hpp"
#include "harness/support/vectors.hpp"
#include "harness/toolchain/nvcc/sources.hpp"

namespace fatkernel::load {
namespace {

using Kind = KernelParameter::Kind;

/// What a pointer to one of CUDA's vector types must be aligned to, and 1 for any other.
std::size_t pointee_alignment(const KernelParameter& parameter) {
  if (parameter.kind != Kind::pointer || !parameter.type) return 1;
  const std::string name = parameter.spelling.substr(0, parameter.spelling.find_first_of(" *"));
  if (name.ends_with("_32a")) return 32;
  if (name.ends_with("_16a")) return 16;
  if (name.starts_with("__nv_fp") || !(name.ends_with('2') || name.ends_with('4'))) return 1;
  return std::min<std::size_t>(size_of(*parameter.type) * (name.back() - '0'), 16);
}

bool may_point_to(ElementType pointee, ElementType element) {
  const bool are_integers = !is_float(pointee) && !is_float(element);
  return pointee == element || size_of(pointee) == 1 ||
         (are_integers && size_of(pointee) == size_of(element));
}

[[noreturn]] void refuse_kind(const Argument& argument, const KernelParameter& parameter) {
  std::string given = argument.kind == Argument::Kind::number ? "a number" : "a struct";
  if (argument.kind == Argument::Kind::pointer) {
    given = argument.pointers.empty() ? "null" : "a buffer";
  }
  std::string wanted = parameter.kind == Kind::pointer ? "a buffer or null" : "a number";
  if (parameter.kind == Kind::aggregate) {
    wanted = fmt::format("{{struct: [...]}} of {}", counted(parameter.bytes, "byte"));
  }
  fail(argument.line, "it takes {}, but is given {}", wanted, given);
}

void check_pointer(const Argument& argument, const KernelParameter& parameter,
                   std::span<const Buffer> buffers) {
  if (parameter.kind == Kind::integer && parameter.bytes == sizeof(void*)) return;
  if (parameter.kind != Kind::pointer) refuse_kind(argument, parameter);
  if (argument.pointers.empty() || !parameter.type) return;
  const Buffer& buffer = buffers[argument.pointers[0].slice.buffer];
  if (!may_point_to(*parameter.type, buffer.type)) {
    fail(argument.line, "it points to {}, but buffer {} is of type {}", name_of(*parameter.type),
         in_quotes(buffer.name), name_of(buffer.type));
  }
}

void check_number(const Argument& argument, const KernelParameter& parameter) {
  const std::optional<ElementType> stated = argument.values[0].type;
  // Where the name is not mangled, a __half shows only as a struct of two bytes.
  if (parameter.kind == Kind::aggregate && argument.bytes == parameter.bytes && stated) return;
  if (parameter.kind == Kind::pointer || parameter.kind == Kind::aggregate) {
    refuse_kind(argument, parameter);
  }
  if (!stated) return;
  if (parameter.kind == Kind::integer) {
    if (argument.bytes == parameter.bytes) return;
    fail(argument.line, "it takes {}, but the type {} has {}", counted(parameter.bytes, "byte"),
         name_of(*stated), argument.bytes);
  }
  if (stated != parameter.type) {
    fail(argument.line, "its type is {}, but {} is stated", name_of(*parameter.type),
         name_of(*stated));
  }
}

void check_aggregate(const Argument& argument, const KernelParameter& parameter,
                     std::size_t alignment) {
  if (parameter.kind != Kind::aggregate && parameter.kind != Kind::integer) {
    refuse_kind(argument, parameter);
  }
  // An over-aligned struct ends in padding that its members do not show.
  const std::size_t padding = parameter.kind == Kind::aggregate ? alignment : 1;
  if (argument.bytes != parameter.bytes &&
      divide_up(argument.bytes, padding) * padding != parameter.bytes) {
    fail(argument.line, "it takes {}, but the struct given has {}",
         counted(parameter.bytes, "byte"), argument.bytes);
  }
}

/// Why an argument that fits its parameter may still be a mistake. Empty if it looks right.
std::string_view doubt_about(const Argument& argument, const KernelParameter& parameter) {
  if (argument.pointers.empty() && argument.values.empty()) return {};
  if (argument.kind == Argument::Kind::aggregate && argument.bytes != parameter.bytes) {
    return "the struct fits only with padding that its members do not explain; a vector or an "
           "over-aligned member needs {zeros: N} before it, and if the padding does belong at the "
           "end, {zeros: N} there silences this";
  }
  const std::string& spelling = parameter.spelling;
  const std::string outside_template = spelling.substr(spelling.rfind('>') + 1);
  if (parameter.kind == Kind::pointer && !spelling.ends_with(')') &&
      std::ranges::count(outside_template, '*') > 1) {
    return "it points to pointers, but a buffer holds no addresses unless a kernel stores them";
  }
  return {};
}

/// An entry's arguments, matched to its kernel's parameters once for all its repeats.
class Binding {
 public:
  /// The call and the kernel must outlive it.
  Binding(const KernelCall& call, const SourceKernel& kernel, const ptx::Function& entry,
          std::span<const Buffer> buffers)
      : call_(&call), kernel_(&kernel), bytes_(entry.parameter_bytes()) {
    if (call.arguments.size() != kernel.parameters.size()) {
      const auto spellings = to_vector(kernel.parameters, &KernelParameter::spelling);
      fail(call.arguments_line, "{} takes {} ({}), but is given {}", call.kernel,
           counted(spellings.size(), "argument"), fmt::join(spellings, ", "),
           call.arguments.size());
    }
    for (std::size_t index = 0; index < call.arguments.size(); ++index) {
      try {
        match(index, entry.parameters[index], buffers);
      } catch (const LineError& error) {
        blame(index, error);
      }
    }
  }

  /// Sets the arguments and pointer offsets of a task that has its pointers' operands.
  void pass_arguments(Task& task, std::span<const Buffer> buffers, Indices indices) const {
    auto& launch = std::get<KernelLaunch>(task.work);
    launch.arguments.resize(bytes_);
    for (const NumberSlot& slot : numbers_) {
      try {
        const std::uint64_t bits = slot.number->bits(slot.scalar.type, indices, slot.fit);
        std::memcpy(&launch.arguments[slot.scalar.offset], &bits, size_of(slot.scalar.type));
      } catch (const LineError& error) {
        blame(slot.argument, error);
      }
    }
    launch.pointer_offsets.reserve(pointers_.size());
    for (const PointerSlot& slot : pointers_) {
      const Range& range = task.operands[launch.pointer_offsets.size()].range;
      if (range.offset * size_of(buffers[range.buffer].type) % slot.alignment != 0) {
        blame(slot.argument,
              {call_->arguments[slot.argument].line,
               fmt::format("it must be aligned to {} bytes, but offset {} of {} is not",
                           slot.alignment, range.offset, in_quotes(buffers[range.buffer].name))});
      }
      launch.pointer_offsets.push_back(slot.offset);
    }
  }

  [[nodiscard]] std::vector<Scalar> scalars() const {
    return to_vector(numbers_, &NumberSlot::scalar);
  }

  [[nodiscard]] std::vector<Warning> warnings() const {
    std::vector<Warning> result;
    for (std::size_t index = 0; index < call_->arguments.size(); ++index) {
      const Argument& argument = call_->arguments[index];
      const std::string_view doubt = doubt_about(argument, kernel_->parameters[index]);
      if (!doubt.empty()) result.push_back({argument.line, about(index, doubt)});
    }
    return result;
  }

 private:
  struct PointerSlot {
    std::size_t argument;
    std::size_t offset;
    std::size_t alignment;  ///< Of what it points to.
  };
  struct NumberSlot {
    std::size_t argument;
    const Number* number;
    Scalar scalar;
    Fit fit;
  };

  void match(std::size_t index, const ptx::Variable& declared, std::span<const Buffer> buffers) {
    const Argument& argument = call_->arguments[index];
    const KernelParameter& parameter = kernel_->parameters[index];
    switch (argument.kind) {
      case Argument::Kind::pointer:
        check_pointer(argument, parameter, buffers);
        break;
      case Argument::Kind::number:
        check_number(argument, parameter);
        break;
      case Argument::Kind::aggregate:
        check_aggregate(argument, parameter, declared.alignment);
        break;
    }
    for (const Argument::Pointer& pointer : argument.pointers) {
      pointers_.push_back({index, parameter.offset + pointer.offset, pointee_alignment(parameter)});
    }
    for (const Argument::Value& value : argument.values) {
      Fit fit = parameter.kind == Kind::boolean ? Fit::boolean : Fit::exact;
      if (parameter.kind == Kind::integer && !value.type) {
        fit = declared.type.starts_with('b') ? Fit::untyped : Fit::either_sign;
      }
      const Scalar scalar{fmt::format("{}{}", index, value.place),
                          value.type ? *value.type : *parameter.type,
                          parameter.offset + value.offset};
      numbers_.push_back({index, &value.number, scalar, fit});
    }
  }

  /// Says which argument the error is about.
  [[noreturn]] void blame(std::size_t argument, const LineError& error) const {
    throw LineError(error.line, about(argument, error.what()));
  }

  [[nodiscard]] std::string about(std::size_t argument, std::string_view remark) const {
    return fmt::format("argument {} of {} ({}): {}", argument + 1, call_->kernel,
                       kernel_->parameters[argument].spelling, remark);
  }

  const KernelCall* call_;
  const SourceKernel* kernel_;
  std::size_t bytes_;
  std::vector<PointerSlot> pointers_;
  std::vector<NumberSlot> numbers_;
};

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
