#include "harness/gpu/template_fuser.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <utility>

#include <fmt/format.h>

#include <fatkernel/detail/launcher.hpp>
#include <fatkernel/detail/table.hpp>

#include "harness/model/errors.hpp"

namespace fatkernel {
namespace {

dim3 to_dim3(Extent extent) { return {extent.x, extent.y, extent.z}; }

const CompiledBody* find_body(const CompiledGroup& group, const std::string& name) {
  const auto body = std::ranges::find(group.bodies, name, &CompiledBody::name);
  return body == group.bodies.end() ? nullptr : &*body;
}

const void* form_for(const BoundLaunch& task, const KernelForms& forms) {
  return task.records == nullptr ? forms.plain : forms.traced;
}

/// The bytes of the body, or of the Traced that wraps it.
std::vector<std::byte> body_bytes(const BoundLaunch& task, const CompiledBody& body) {
  if (task.arguments.size() != body.argument_bytes) {
    throw InputError(fmt::format("kernel {} takes {} bytes of arguments, not {}", body.name,
                                 body.argument_bytes, task.arguments.size()));
  }
  if (task.records == nullptr) return task.arguments;
  std::vector<std::byte> bytes(traced_body_offset + detail::align_up(body.argument_bytes));
  std::memcpy(bytes.data(), static_cast<const void*>(&task.records), sizeof(void*));
  std::ranges::copy(task.arguments, &bytes[traced_body_offset]);
  return bytes;
}

}  // namespace

const CompiledGroup* TemplateFuser::cheapest_group(const std::set<std::string>& kernels) const {
  const auto cost = [](const CompiledGroup& group) {
    return std::pair(detail::attributes_of(group.fused.plain).numRegs, group.bodies.size());
  };
  const CompiledGroup* best = nullptr;
  for (const CompiledGroup& group : groups_) {
    const auto holds = [&](const std::string& name) { return find_body(group, name) != nullptr; };
    if (std::ranges::all_of(kernels, holds) && (best == nullptr || cost(group) < cost(*best))) {
      best = &group;
    }
  }
  return best;
}

FusionQuote TemplateFuser::quote(const std::set<std::string>& kernels) const {
  const CompiledGroup* group = cheapest_group(kernels);
  if (group == nullptr) {
    return {.refusal = fmt::format("no compiled group holds {}", fmt::join(kernels, ", "))};
  }
  const cudaFuncAttributes plain = detail::attributes_of(group->fused.plain);
  const cudaFuncAttributes traced = detail::attributes_of(group->fused.traced);
  return {.registers = plain.numRegs,
          .max_block_threads = static_cast<std::size_t>(
              std::min(plain.maxThreadsPerBlock, traced.maxThreadsPerBlock))};
}

Enqueue TemplateFuser::alone(const BoundLaunch& task) const {
  const KernelLaunch& launch = *task.launch;
  for (const CompiledGroup& group : groups_) {
    const CompiledBody* body = find_body(group, launch.kernel);
    if (body == nullptr) continue;
    const void* kernel = form_for(task, body->alone);
    const std::size_t shared_bytes = body->static_shared_bytes + launch.dynamic_shared_bytes;
    detail::allow_shared_memory(kernel, shared_bytes);
    return [kernel, bytes = body_bytes(task, *body), grid = to_dim3(launch.grid),
            block = to_dim3(launch.block), shared_bytes](cudaStream_t stream) {
      detail::launch_kernel(kernel, bytes.data(), grid, block, shared_bytes, stream);
    };
  }
  throw InputError("there is no kernel named " + launch.kernel);
}

Enqueue TemplateFuser::fused(std::span<const BoundLaunch> tasks, Dispatch dispatch) const {
  std::set<std::string> kernels;
  for (const BoundLaunch& task : tasks) kernels.insert(task.launch->kernel);
  const CompiledGroup* group = cheapest_group(kernels);
  if (group == nullptr) throw std::logic_error(quote(kernels).refusal);

  detail::TableBuilder table;
  for (const BoundLaunch& task : tasks) {
    const KernelLaunch& launch = *task.launch;
    const CompiledBody& body = *find_body(*group, launch.kernel);
    table.add(static_cast<std::uint32_t>(&body - group->bodies.data()), body_bytes(task, body),
              to_dim3(launch.grid), to_dim3(launch.block),
              body.static_shared_bytes + launch.dynamic_shared_bytes);
  }
  const auto launcher = std::make_shared<const detail::FatLauncher>(
      form_for(tasks.front(), group->fused), table, dispatch);
  return [launcher](cudaStream_t stream) { launcher->launch(stream); };
}

}  // namespace fatkernel
