#include "harness/gpu/template_fuser.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>

#include <fmt/format.h>

#include <fatkernel/detail/fused_launch.hpp>

#include "harness/gpu/cluster_schedule.hpp"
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

/// Griddepcontrol and clusters are compiled in only from sm_90 on, whatever GPU runs the code.
bool built_for_hopper(const void* kernel) { return detail::attributes_of(kernel).ptxVersion >= 90; }

template <class Head>
std::vector<std::byte> wrap(const Head& head, const std::vector<std::byte>& body) {
  std::vector<std::byte> bytes = detail::bytes_of(head);
  bytes.resize(wrapped_body_offset + detail::align_up(body.size()));
  std::ranges::copy(body, &bytes[wrapped_body_offset]);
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

/// Clusters of more than 8 blocks need an opt-in, and not every GPU has room for them.
std::size_t largest_cluster(const void* kernel) {
  if (kernel == nullptr || !built_for_hopper(kernel) ||
      detail::device_attribute(cudaDevAttrClusterLaunch) == 0) {
    return 0;
  }
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1),
        "allowing large clusters");
  cudaLaunchConfig_t config{};
  config.gridDim = 1024;
  config.blockDim = detail::attributes_of(kernel).maxThreadsPerBlock;
  int blocks = 0;
  check(cudaOccupancyMaxPotentialClusterSize(&blocks, kernel, &config), "sizing a cluster");
  return blocks;
}

Launch prepare_clusters(const void* kernel, const detail::TableBuilder& table,
                        const Dependencies& order, std::size_t cluster_blocks, Overlap overlap) {
  if (cluster_blocks > largest_cluster(kernel)) throw std::logic_error("the cluster is too large");
  const ClusterSchedule schedule = schedule_clusters(table.ranges(), order, cluster_blocks);
  Launch launch = detail::size_launch(kernel, table);
  launch.grid = static_cast<unsigned>(schedule.clusters * cluster_blocks);
  std::vector<std::byte> image = table.image(Dispatch::range_search);  // It has no block entries.
  const std::size_t turns_offset = image.size();
  const auto turns = std::as_bytes(std::span(schedule.turns));
  image.insert(image.end(), turns.begin(), turns.end());
  launch.memory = detail::upload(image);
  ClusterView view{table.view(launch.memory.get(), Dispatch::range_search),
                   reinterpret_cast<const Turn*>(launch.memory.get() + turns_offset)};
  view.table.overlap = overlap;
  launch.parameter = detail::bytes_of(view);
  return launch;
}

}  // namespace

const CompiledGroup* TemplateFuser::cheapest_group(const std::set<std::string>& kernels) const {
  const auto cost = [](const CompiledGroup& group) {
    return std::pair(detail::attributes_of(group.grid.plain).numRegs, group.bodies.size());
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

const CompiledBody& TemplateFuser::body_named(const std::string& kernel) const {
  for (const CompiledGroup& group : groups_) {
    if (const CompiledBody* body = find_body(group, kernel)) return *body;
  }
  throw InputError("there is no kernel named " + kernel);
}

KernelTraits TemplateFuser::traits(const std::string& kernel) const {
  const CompiledBody& body = body_named(kernel);
  KernelTraits traits{detail::attributes_of(body.ordinary).numRegs, body.static_shared_bytes};
  if (body.returns_before_barrier) traits.no_loop = "some of its threads return before a barrier";
  if (body.uses_read_only_cache) traits.no_early_start = "it reads through the read-only cache";
  return traits;
}

FusionQuote TemplateFuser::quote(const std::set<std::string>& kernels) const {
  const CompiledGroup* group = cheapest_group(kernels);
  if (group == nullptr) {
    return {.refusal = fmt::format("no compiled group holds {}", fmt::join(kernels, ", "))};
  }
  int threads = 1024;
  for (const KernelForms& forms : {group->grid, group->queue, group->clusters}) {
    for (const void* kernel : {forms.plain, forms.traced}) {
      if (kernel) threads = std::min(threads, detail::attributes_of(kernel).maxThreadsPerBlock);
    }
  }
  return {.registers = detail::attributes_of(group->grid.plain).numRegs,
          .max_block_threads = static_cast<std::size_t>(threads),
          .looping_registers = detail::attributes_of(group->queue.plain).numRegs,
          .cluster_blocks = largest_cluster(group->clusters.plain)};
}

bool TemplateFuser::overlaps_launches() const { return built_for_hopper(groups_.at(0).grid.plain); }

Launch TemplateFuser::alone(const BoundLaunch& task, Overlap overlap) const {
  const KernelLaunch& launch = *task.launch;
  const CompiledBody& body = body_named(launch.kernel);
  const bool ordinary = task.records == nullptr && !overlap.release_first && !overlap.wait_first &&
                        !overlap.wait_last;
  const std::vector<std::byte> bytes = body_bytes(task, body);
  return {ordinary ? body.ordinary : form_for(task, body.overlapping),
          ordinary ? bytes : wrap(overlap, bytes), to_dim3(launch.grid), to_dim3(launch.block),
          body.static_shared_bytes + launch.dynamic_shared_bytes};
}

Launch TemplateFuser::fused(std::span<const BoundLaunch> tasks, const Step& step,
                            const Dependencies& order, Overlap overlap) const {
  std::set<std::string> kernels;
  for (const BoundLaunch& task : tasks) kernels.insert(task.launch->kernel);
  const CompiledGroup* group = cheapest_group(kernels);
  if (group == nullptr) throw std::logic_error(quote(kernels).refusal);

  detail::QueueBuilder queue;
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    const KernelLaunch& launch = *tasks[i].launch;
    const CompiledBody& body = *find_body(*group, launch.kernel);
    queue.add(static_cast<std::uint32_t>(&body - group->bodies.data()), body_bytes(tasks[i], body),
              to_dim3(launch.grid), to_dim3(launch.block),
              body.static_shared_bytes + launch.dynamic_shared_bytes,
              order.empty() ? std::span<const TaskId>() : order[i]);
  }
  const BoundLaunch& first = tasks.front();
  if (step.form == Form::grid) {
    return detail::prepare_fat(form_for(first, group->grid), queue.table(), step.dispatch, overlap);
  }
  if (step.form == Form::clusters) {
    return prepare_clusters(form_for(first, group->clusters), queue.table(), order, step.blocks,
                            overlap);
  }
  return detail::prepare_queue(form_for(first, group->queue), queue,
                               {step.form == Form::resident, step.blocks, step.dispatch, overlap});
}

}  // namespace fatkernel
