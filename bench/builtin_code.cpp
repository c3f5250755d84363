#include "bench/builtin_code.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>

#include <fmt/format.h>

#include <fatkernel/detail/fused_launch.hpp>

#include "harness/model/errors.hpp"
#include "harness/runtime/device.hpp"
#include "harness/splice/program.hpp"
#include "harness/toolchain/providers/ptx_finder.hpp"
#include "harness/toolchain/providers/ptx_outline.hpp"

namespace fatkernel::bench {
namespace {

/// Takes for each kernel the newest PTX that this GPU can run. Each gets a module to itself, so
/// that a mix assembles only its own kernels' forms.
PtxKernels find_embedded(const std::vector<WorkloadKernel>& kernels, const DeviceSpec& device) {
  std::multimap<int, std::shared_ptr<const ptx::Module>, std::greater<>> modules;
  for (PtxText& text : embedded_ptx()) {
    const int architecture = architecture_of(outline_of(text.name, text.text).target);
    if (architecture > device.compute_capability) continue;
    modules.emplace(architecture,
                    std::make_shared<ptx::Module>(ptx::parse(text.name, std::move(text.text))));
  }
  PtxKernels found;
  for (const WorkloadKernel& kernel : kernels) {
    const char* symbol = nullptr;
    check(cudaFuncGetName(&symbol, kernel.function), "finding the kernel " + kernel.name);
    const auto module = std::ranges::find_if(
        modules, [&](const auto& one) { return one.second->function(symbol) != nullptr; });
    if (module == modules.end()) {
      throw NoGpuError(
          fmt::format("this build has no PTX for {} that this GPU can run; its body must not be in "
                      "an unnamed namespace",
                      kernel.name));
    }
    found.places[kernel.name] = {found.modules.size(), symbol};
    found.modules.push_back(module->second);
  }
  return found;
}

const CompiledBody* find_body(const CompiledGroup& group, const std::string& name) {
  const auto body = std::ranges::find(group.bodies, name, &CompiledBody::name);
  return body == group.bodies.end() ? nullptr : &*body;
}

int registers_of(const void* kernel) { return detail::attributes_of(kernel).numRegs; }

/// Makes the view the launch's one parameter, with offsets in place of these pointers.
template <class View>
void set_parameter(LaunchImage& image, const View& view, std::vector<std::size_t> pointers) {
  image.parameters = detail::bytes_of(view);
  image.parameter_offsets = {0};
  for (const std::size_t at : pointers) {
    const std::byte* address = nullptr;
    std::memcpy(static_cast<void*>(&address), &image.parameters[at], sizeof address);
    const std::ptrdiff_t offset = address - image.table.data();
    std::memcpy(&image.parameters[at], &offset, sizeof offset);
  }
  image.table_pointers = std::move(pointers);
}

}  // namespace

/// Fuses with FatKernel's and PersistentKernel's own kernels and tables. Those take no part in
/// programmatic dependent launch, and whatever is not fused is left to `standalone`.
class ReferenceBackend : public Backend {
 public:
  ReferenceBackend(const std::vector<CompiledGroup>& groups, const Backend& standalone)
      : groups_(groups), standalone_(standalone) {}

  [[nodiscard]] KernelTraits traits(const std::string& kernel) const override {
    const KernelTraits own = standalone_.traits(kernel);
    KernelTraits traits{own.registers, own.static_shared_bytes};
    if (const CompiledGroup* group = cheapest_group({kernel})) {
      const CompiledBody& body = *find_body(*group, kernel);
      if (body.returns_before_barrier)
        traits.no_loop = "some of its threads return before a barrier";
      if (body.uses_read_only_cache) traits.no_early_start = "it reads through the read-only cache";
    }
    return traits;
  }

  [[nodiscard]] FusionCost fusion_cost(const std::set<std::string>& kernels) const override {
    const CompiledGroup* group = cheapest_group(kernels);
    if (group == nullptr) {
      return {.refusal = fmt::format("no compiled group holds {}", fmt::join(kernels, ", "))};
    }
    int threads = 1024;
    for (const void* kernel :
         {group->grid.plain, group->grid.traced, group->queue.plain, group->queue.traced}) {
      threads = std::min(threads, detail::attributes_of(kernel).maxThreadsPerBlock);
    }
    return {.registers = registers_of(group->grid.plain),
            .max_block_threads = static_cast<std::size_t>(threads),
            .looping_registers = registers_of(group->queue.plain)};
  }

  [[nodiscard]] bool overlaps_launches() const override { return false; }

  [[nodiscard]] LaunchImage alone(const KernelLaunch& task, Additions additions) const override {
    return standalone_.alone(task, additions);
  }

  [[nodiscard]] LaunchImage fill(std::size_t count, std::size_t element_bytes,
                                 std::uint64_t bits) const override {
    return standalone_.fill(count, element_bytes, bits);
  }

  [[nodiscard]] LaunchImage fused(Launches tasks, const Fusion& fusion,
                                  Additions additions) const override {
    std::set<std::string> kernels;
    for (const KernelLaunch* task : tasks) kernels.insert(task->kernel);
    const CompiledGroup* group = cheapest_group(kernels);
    if (group == nullptr) throw std::logic_error(fusion_cost(kernels).refusal);
    const auto* queue = std::get_if<WorkQueue>(&fusion.schedule);
    const std::size_t body_offset = additions.traced ? traced_body_offset : 0;
    const detail::QueueBuilder builder = list_tasks(*group, tasks, queue, body_offset);
    const detail::TableBuilder& table = builder.table();

    const CompiledGroup::Forms& forms = queue != nullptr ? group->queue : group->grid;
    LaunchImage image{
        .compiled = additions.traced ? forms.traced : forms.plain,
        .grid = {table.blocks()},
        .block = {table.threads()},
        .shared_bytes = table.shared_bytes(),
        .table = queue != nullptr ? builder.image(fusion.dispatch) : table.image(fusion.dispatch)};
    using detail::QueueView;
    using detail::TableView;
    QueueView view{};
    if (queue == nullptr) {
      view.table = table.view(image.table.data(), fusion.dispatch);
      set_parameter(image, view.table,
                    {offsetof(TableView, records), offsetof(TableView, ranges),
                     offsetof(TableView, entries)});
    } else {
      view =
          builder.view(image.table.data(), fusion.dispatch, queue->persistent_blocks.has_value());
      set_parameter(image, view,
                    {offsetof(QueueView, links), offsetof(QueueView, waits),
                     offsetof(QueueView, counters), offsetof(QueueView, table.records),
                     offsetof(QueueView, table.ranges), offsetof(QueueView, table.entries)});
    }
    if (queue != nullptr && queue->persistent_blocks) {
      const std::uint32_t asked = *queue->persistent_blocks;
      image.grid.x = std::min(image.grid.x,
                              asked > 0 ? asked : detail::resident_blocks(image.compiled, table));
    }
    for (std::uint32_t i = 0; i < tasks.size(); ++i) {
      const std::size_t at =
          reinterpret_cast<const std::byte*>(view.table.record(i) + 1) - image.table.data();
      image.tasks.push_back({at + body_offset, at});
    }
    return image;
  }

 private:
  static detail::QueueBuilder list_tasks(const CompiledGroup& group, Launches tasks,
                                         const WorkQueue* queue, std::size_t body_offset) {
    detail::QueueBuilder builder;
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      const KernelLaunch& task = *tasks[i];
      const CompiledBody& body = *find_body(group, task.kernel);
      if (task.arguments.size() != body.argument_bytes) {
        throw InputError(fmt::format("kernel {} takes {} bytes of arguments, not {}", body.name,
                                     body.argument_bytes, task.arguments.size()));
      }
      std::vector<std::byte> bytes(body_offset + body.argument_bytes);
      std::ranges::copy(task.arguments, &bytes[body_offset]);
      builder.add(static_cast<std::uint32_t>(&body - group.bodies.data()), bytes,
                  {task.grid.x, task.grid.y, task.grid.z},
                  {task.block.x, task.block.y, task.block.z},
                  body.static_shared_bytes + task.dynamic_shared_bytes,
                  queue && !queue->order.empty() ? queue->order[i] : std::span<const TaskId>());
    }
    return builder;
  }

  [[nodiscard]] const CompiledGroup* cheapest_group(const std::set<std::string>& kernels) const {
    const auto cost = [](const CompiledGroup& group) {
      return std::pair(registers_of(group.grid.plain), group.bodies.size());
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

  const std::vector<CompiledGroup>& groups_;
  const Backend& standalone_;
};

struct WorkloadCode::Assembled {
  Assembled(const WorkloadCode& source, const DeviceSpec& device)
      : splicer(find_embedded(source.kernels_, device), device, DiskCache::of_user()),
        headers(source.groups_, splicer) {}

  PtxProgram splicer;
  ReferenceBackend headers;
  DeviceCode reference{headers};
  DeviceCode code{splicer, &reference};
};

WorkloadCode::WorkloadCode(std::vector<WorkloadKernel> kernels, std::vector<CompiledGroup> groups)
    : kernels_(std::move(kernels)), groups_(std::move(groups)) {}

WorkloadCode::~WorkloadCode() = default;

const DeviceCode& WorkloadCode::on_current_device() {
  const DeviceSpec device = describe_current_device();
  std::unique_ptr<Assembled>& assembled = by_capability_[device.compute_capability];
  if (!assembled) assembled = std::make_unique<Assembled>(*this, device);
  return assembled->code;
}

}  // namespace fatkernel::bench
