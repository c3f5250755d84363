#include "harness/runtime/template_fuser.hpp"

#include <algorithm>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <utility>

#include <fmt/format.h>

#include <fatkernel/detail/fused_launch.hpp>

#include "harness/model/errors.hpp"
#include "harness/splice/to_dim3.hpp"

namespace fatkernel {
namespace {

const CompiledBody* find_body(const CompiledGroup& group, const std::string& name) {
  const auto body = std::ranges::find(group.bodies, name, &CompiledBody::name);
  return body == group.bodies.end() ? nullptr : &*body;
}

template <class Head>
std::vector<std::byte> wrap(const Head& head, const std::vector<std::byte>& body) {
  std::vector<std::byte> bytes = detail::bytes_of(head);
  bytes.resize(wrapped_offset + detail::align_up(body.size()));
  std::ranges::copy(body, &bytes[wrapped_offset]);
  return bytes;
}

/// The bytes of the body, or of the Traced that wraps it.
std::vector<std::byte> body_bytes(const BoundLaunch& task, const CompiledBody& body) {
  if (task.arguments.size() != body.argument_bytes) {
    throw InputError(fmt::format("kernel {} takes {} bytes of arguments, not {}", body.name,
                                 body.argument_bytes, task.arguments.size()));
  }
  return task.records == nullptr ? task.arguments : wrap(task.records, task.arguments);
}

/// The form that a task needs, and the one parameter that this form takes.
struct Chosen {
  const void* kernel;
  std::optional<Prologue> prologue;

  Chosen(const KernelForms& forms, const BoundLaunch& task, Prologue wanted)
      : kernel(task.records != nullptr ? forms.traced : forms.with_prelude), prologue(wanted) {
    if (task.records != nullptr || !wanted.empty() || forms.plain == nullptr) return;
    kernel = forms.plain;
    prologue.reset();
  }

  [[nodiscard]] Launch finish(detail::Launch launch) const {
    if (prologue) launch.parameter = wrap(*prologue, launch.parameter);
    return {std::move(launch)};
  }
};

}  // namespace

const CompiledGroup* TemplateFuser::cheapest_group(const std::set<std::string>& kernels) const {
  const auto cost = [](const CompiledGroup& group) {
    return std::pair(detail::attributes_of(group.grid.plain).numRegs, group.bodies.size());
  };
  const CompiledGroup* best = nullptr;
  for (const CompiledGroup& group : groups_) {
    if (group.grid.plain == nullptr) continue;
    const auto holds = [&](const std::string& name) { return find_body(group, name) != nullptr; };
    if (std::ranges::all_of(kernels, holds) && (best == nullptr || cost(group) < cost(*best))) {
      best = &group;
    }
  }
  return best;
}

const CompiledBody& TemplateFuser::body_named(const std::string& kernel) const {
  for (const CompiledGroup& group : groups_) {
    if (const CompiledBody* body = find_body(group, kernel)) return *body;
  }
  throw InputError("there is no kernel named " + kernel);
}

KernelTraits TemplateFuser::traits(const std::string& kernel) const {
  const CompiledBody& body = body_named(kernel);
  KernelTraits traits{detail::attributes_of(body.alone.plain).numRegs, body.static_shared_bytes};
  if (body.returns_before_barrier) traits.no_loop = "some of its threads return before a barrier";
  if (body.uses_read_only_cache) traits.no_early_start = "it reads through the read-only cache";
  return traits;
}

FusionCost TemplateFuser::fusion_cost(const std::set<std::string>& kernels) const {
  const CompiledGroup* group = cheapest_group(kernels);
  if (group == nullptr) {
    return {.refusal = fmt::format("no compiled group holds {}", fmt::join(kernels, ", "))};
  }
  int threads = 1024;
  for (const KernelForms& forms : {group->grid, group->queue}) {
    for (const void* kernel : {forms.plain, forms.with_prelude, forms.traced}) {
      if (kernel) threads = std::min(threads, detail::attributes_of(kernel).maxThreadsPerBlock);
    }
  }
  return {.registers = detail::attributes_of(group->grid.plain).numRegs,
          .max_block_threads = static_cast<std::size_t>(threads),
          .looping_registers = detail::attributes_of(group->queue.with_prelude).numRegs};
}

bool TemplateFuser::overlaps_launches() const {
  // A prologue is compiled in only from sm_90 on, whatever GPU runs the code.
  return detail::attributes_of(groups_.at(0).bodies.at(0).alone.plain).ptxVersion >= 90;
}

Launch TemplateFuser::alone(const BoundLaunch& task, Prologue prologue) const {
  const KernelLaunch& launch = *task.launch;
  const CompiledBody& body = body_named(launch.kernel);
  const Chosen form(body.alone, task, prologue);
  return form.finish({form.kernel, body_bytes(task, body), to_dim3(launch.grid),
                      to_dim3(launch.block),
                      body.static_shared_bytes + launch.dynamic_shared_bytes});
}

Launch TemplateFuser::fused(std::span<const BoundLaunch> tasks, const Step& step,
                            const Dependencies& order, Prologue prologue) const {
  std::set<std::string> kernels;
  for (const BoundLaunch& task : tasks) kernels.insert(task.launch->kernel);
  const CompiledGroup* group = cheapest_group(kernels);
  if (group == nullptr) throw std::logic_error(fusion_cost(kernels).refusal);

  detail::QueueBuilder queue;
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    const KernelLaunch& launch = *tasks[i].launch;
    const CompiledBody& body = *find_body(*group, launch.kernel);
    queue.add(static_cast<std::uint32_t>(&body - group->bodies.data()), body_bytes(tasks[i], body),
              to_dim3(launch.grid), to_dim3(launch.block),
              body.static_shared_bytes + launch.dynamic_shared_bytes,
              order.empty() ? std::span<const TaskId>() : order[i]);
  }
  const Chosen form(step.form == Form::grid ? group->grid : group->queue, tasks.front(), prologue);
  return form.finish(step.form == Form::grid
                         ? detail::prepare_fat(form.kernel, queue.table(), step.dispatch)
                         : detail::prepare_queue(
                               form.kernel, queue,
                               {step.form == Form::resident, step.resident_blocks, step.dispatch}));
}

}  // namespace fatkernel
