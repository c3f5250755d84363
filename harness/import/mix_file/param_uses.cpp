#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "harness/import/mix_file/passes.hpp"

namespace fatkernel::load {
namespace {

using ParamUse = std::pair<const Param*, Wanted>;

/// The names that some expressions are computed from, directly or through other params.
struct NameSet {
  std::set<ParamUse> params{};
  std::set<std::size_t> variables{};

  void add(const Expression& expression, Wanted wanted = Wanted::integer) {
    Inputs inputs = expression.inputs(wanted);
    variables.insert(inputs.variables.begin(), inputs.variables.end());
    std::vector<ParamUse> pending = std::move(inputs.params);
    while (!pending.empty()) {
      const ParamUse use = pending.back();
      pending.pop_back();
      if (!params.insert(use).second) continue;
      const std::vector<ParamUse> more = use.first->expression->inputs(use.second).params;
      pending.insert(pending.end(), more.begin(), more.end());
    }
  }
  void add(const std::optional<Expression>& expression) {
    if (expression) add(*expression);
  }
  void add(const Number& number, ElementType type) {
    if (!number.is_boolean()) add(*number.expression(), wanted_for(type));
  }

  [[nodiscard]] bool has(const Param* param) const {
    return params.contains({param, Wanted::integer}) || params.contains({param, Wanted::real});
  }
};

/// The names behind all that an export fixes. Params count for the whole file, and repeat variables
/// for the entry that was added last.
struct FixedNames {
  NameSet extents{};  ///< Of grids, blocks, shared memory, buffers and ranges.
  NameSet others{};   ///< Of offsets, repeat counts and the values of fills.

  FixedNames(const TaskList& list, const Scope& scope, const Mix& mix) {
    for (const Expression& size : scope.stated_sizes) extents.add(size);
    add(list.outline);
    for (const TaskEntry& entry : list.entries) add(entry, mix);
  }

  void add(const Outline& outline) {
    for (const Loop& loop : outline.loops) others.add(loop.count);
    for (const Outline& member : outline.members) add(member);
  }

  void add(const Slice& slice) {
    extents.add(slice.size);
    others.add(slice.offset);
  }

  void add(const TaskEntry& entry, const Mix& mix) {
    extents.variables.clear();
    others.variables.clear();
    if (const auto* const copy = std::get_if<CopyCall>(&entry.work)) {
      add(copy->from);
      add(copy->to);
    } else if (const auto* const fill = std::get_if<FillCall>(&entry.work)) {
      add(fill->target);
      others.add(fill->value, mix.buffers[fill->target.buffer].type);
    } else {
      const KernelCall& call = *entry.call();
      for (const Expression& side : call.grid) extents.add(side);
      for (const Expression& side : call.block) extents.add(side);
      extents.add(call.shared);
      for (const Argument& argument : call.arguments) {
        for (const Argument::Pointer& pointer : argument.pointers) add(pointer.slice);
      }
    }
  }
};

/// In the order of Entry::scalars.
std::vector<const Number*> numbers_of(const TaskEntry& entry) {
  std::vector<const Number*> numbers;
  if (entry.call() == nullptr) return numbers;
  for (const Argument& argument : entry.call()->arguments) {
    for (const Argument::Value& value : argument.values) numbers.push_back(&value.number);
  }
  return numbers;
}

/// By position: whether a param is behind an extent, or is computed from one that is.
std::vector<bool> tied_to_extents(const Scope& scope, const NameSet& extents) {
  std::vector<const Param*> in_order(scope.params.size());
  for (const auto& [name, param] : scope.params) in_order[param.position] = &param;
  std::vector<bool> tied(in_order.size());
  for (const Param* const param : in_order) {
    if (!param->expression) continue;
    tied[param->position] =
        extents.has(param) ||
        std::ranges::any_of(param->expression->inputs(Wanted::integer).params,
                            [&](const ParamUse& use) -> bool { return tied[use.first->position]; });
  }
  return tied;
}

/// A file that a script wrote has no names to go by, so a plain number counts as a length if it
/// measures one of the task's ranges, or if the grid is made to cover it.
bool is_plain_length(Integer number, const KernelCall& call, const Task& task) {
  if (number <= 1) return false;
  const KernelLaunch& launch = *task.launch();
  const auto is_covered = [&](unsigned blocks, unsigned threads) {
    return blocks > 1 && (number + threads - 1) / threads == blocks;
  };
  const auto is_computed_from_it = [&](const Expression& side) {
    return !side.is_bare() &&
           std::ranges::count(side.inputs(Wanted::integer).literals, number, integer_of) > 0;
  };
  return is_covered(launch.grid.x, launch.block.x) || is_covered(launch.grid.y, launch.block.y) ||
         is_covered(launch.grid.z, launch.block.z) ||
         std::ranges::any_of(call.grid, is_computed_from_it) ||
         std::ranges::any_of(
             std::span(task.operands).first(launch.pointer_offsets.size()),
             [&](Integer size) { return size == number; },
             [](const Operand& operand) { return operand.range.size; });
}

bool is_among(const Inputs& inputs, const NameSet& names) {
  return std::ranges::any_of(inputs.params, [&](ParamUse use) { return names.has(use.first); }) ||
         std::ranges::any_of(inputs.variables,
                             [&](std::size_t place) { return names.variables.contains(place); });
}

}  // namespace

void mark_fixed_scalars(const TaskList& list, const Scope& scope, MixFile& file) {
  FixedNames fixed(list, scope, file.mix);
  const std::vector<bool> tied = tied_to_extents(scope, fixed.extents);
  for (std::size_t index = 0; index < list.entries.size(); ++index) {
    const TaskEntry& written = list.entries[index];
    Entry& entry = file.entries[index];
    if (entry.tasks.empty()) continue;
    fixed.add(written, file.mix);
    const auto is_fixed = [&](const Expression& expression, ElementType type) {
      const Inputs inputs = expression.inputs(wanted_for(type));
      if (expression.is_bare() && is_among(inputs, fixed.others)) return true;
      if (is_float(type)) return expression.is_bare() && is_among(inputs, fixed.extents);
      if (inputs.params.empty() && inputs.variables.empty()) {
        return is_plain_length(std::get<Integer>(expression.evaluate(Wanted::integer)),
                               *written.call(), file.mix.tasks[entry.tasks.front()]);
      }
      return is_among(inputs, fixed.extents) ||
             std::ranges::any_of(inputs.params,
                                 [&](ParamUse use) -> bool { return tied[use.first->position]; });
    };
    const std::vector<const Number*> numbers = numbers_of(written);
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      Scalar& scalar = entry.scalars[i];
      scalar.is_fixed =
          !numbers[i]->is_boolean() && is_fixed(*numbers[i]->expression(), scalar.type);
    }
  }
}

std::vector<Warning> warn_of_two_values(const TaskList& list, const Scope& scope,
                                        const MixFile& file) {
  FixedNames fixed(list, scope, file.mix);
  NameSet& used = fixed.others;
  used.params.merge(fixed.extents.params);
  for (std::size_t index = 0; index < list.entries.size(); ++index) {
    const std::vector<const Number*> numbers = numbers_of(list.entries[index]);
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      used.add(*numbers[i], file.entries[index].scalars[i].type);
    }
  }
  std::vector<Warning> warnings;
  for (const auto& [name, param] : scope.params) {
    const Value* const truncated = std::get_if<Value>(&param.as_integer);
    const Value* const real = std::get_if<Value>(&param.as_real);
    if (truncated == nullptr || real == nullptr ||
        !used.params.contains({&param, Wanted::integer}) ||
        !used.params.contains({&param, Wanted::real}) ||
        real_of(*truncated).wide == real_of(*real).wide) {
      continue;
    }
    warnings.push_back({param.line, fmt::format("{} is {} where an integer is wanted, and {} where "
                                                "a real is; divide with // to drop the fraction "
                                                "everywhere",
                                                name, text_of(*truncated), text_of(*real))});
  }
  return warnings;
}

}  // namespace fatkernel::load
