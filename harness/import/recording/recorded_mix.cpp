#include "harness/import/recording/recorded_mix.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <set>
#include <utility>

#include "harness/import/cuda_graph/graph_mix.hpp"
#include "harness/import/mix_file/line_error.hpp"
#include "harness/import/recording/layout.hpp"
#include "harness/import/recording/recording_file.hpp"
#include "harness/plan/graph/account.hpp"
#include "harness/record/images.hpp"
#include "harness/support/vectors.hpp"

namespace fatkernel::record {
namespace {

namespace fs = std::filesystem;

class MixMaker {
 public:
  MixMaker(RecordingFile file, const DeviceSpec& device, const DiskCache& cache)
      : recording_(std::move(file.recording)), layout_(recording_.memory) {
    for (BufferId id = 0; id < recording_.memory.size(); ++id)
      by_end_[layout_.range_of(id).end] = id;
    load_kernels(file.module_paths, device, cache);
    for (const RecordedTask& task : recording_.tasks) snapshot_.nodes.push_back(node_of(task));
    graph_ = make_mix(snapshot_, kernels_, name_all_memory());
  }

  RecordedMix make(const fs::path& path, const DeviceSpec& device) && {
    if (!graph_.why_fixed.empty())
      throw InputError("it cannot be replayed, since " + graph_.why_fixed);
    RecordedMix result{.file = {path, absolute(path).lexically_normal().parent_path().filename()},
                       .device = device};
    MixFile& file = result.file;
    const bool has_pointers = examine_pointers();
    file.mix = {layout_.make_buffers(has_pointers), graph_.mix.tasks, true};
    for (TaskId id = 0; id < recording_.tasks.size(); ++id) complete(id, file.mix.tasks[id]);
    validate(file.mix);
    add_symbols(file);
    add_entries(file);
    file.kernels = kernels_.program->kernels();
    Original& original = result.original.emplace(describe_original(recording_, file.mix));
    if (!original.changes_memory) {
      file.warnings.push_back(path.string() +
                              ": the stretch leaves memory as it found it, so a plan that left "
                              "work out would match too; record its first run to check more");
    }
    for (Effects& effects : graph_.effects) {
      // Its remedy is one of GraphOptions.
      if (std::string& why = effects.why_ordered; why.find('`') != std::string::npos)
        why = why.substr(0, why.rfind("; "));
    }
    original.limits = describe_limits(graph_);
    original.needs_whole_gpu = graph_.needs_whole_gpu;
    if (graph_.needs_whole_gpu) result.device.sm_groups = 0;  // So that no plan has partitions.
    result.program = std::move(kernels_.program);
    return result;
  }

 private:
  void load_kernels(const std::vector<fs::path>& paths, const DeviceSpec& device,
                    const DiskCache& cache) {
    std::vector<std::shared_ptr<Binary>> binaries;
    std::vector<std::shared_ptr<const JitSource>> texts;
    for (const std::string& image : recording_.modules) {
      const bool is_ptx = std::string_view(extension_of(image)) == "ptx";
      binaries.push_back(
          std::make_shared<Binary>(is_ptx ? image : "", recording_.compute_capability, image));
      texts.push_back(is_ptx ? std::make_shared<JitSource>(image) : nullptr);
    }
    for (const Kernel& kernel : recording_.kernels) {
      binaries[kernel.module]->entries[kernel.entry] = {};
      const std::string& image = recording_.modules[kernel.module];
      const bool is_fat = std::string_view(extension_of(image)) == "fatbin";
      snapshot_.kernels.push_back({kernel.entry,
                                   kernel.ptx_architecture,
                                   kernel.parameter_offsets,
                                   kernel.parameter_bytes,
                                   kernel.binary_architecture,
                                   {},
                                   is_fat && has_ptx(image) ? paths[kernel.module] : "",
                                   texts[kernel.module]});
    }
    binaries_.assign(binaries.begin(), binaries.end());
    const std::vector<FoundPtx> found = find_ptx(
        snapshot_.kernels, {.cache = cache,
                            .why_none = "the program loaded no PTX for it; if it is your own, "
                                        "build it with -arch=sm_XX, and not -arch=native or -rdc"});
    for (std::size_t i = 0; i < found.size(); ++i) {
      const Kernel& kernel = recording_.kernels[i];
      const ptx::Module* const module = found[i].module.get();
      if (module != nullptr && ptx::examine(*module, *module->function(kernel.entry)).uses_textures)
        throw InputError("it cannot be replayed, since " + kernel.name +
                         " uses a texture or a surface");
    }
    const auto variable = [&](std::size_t kernel,
                              const std::string& name) -> std::optional<AddressRange> {
      const auto own = std::ranges::find_if(recording_.memory, [&](const Memory& memory) {
        return memory.module == recording_.kernels[kernel].module && memory.variable == name;
      });
      if (own == recording_.memory.end()) return std::nullopt;
      return layout_.range_of(own - recording_.memory.begin());
    };
    kernels_ = gather_kernels(snapshot_.kernels, found, device, cache, variable);
  }

  [[nodiscard]] AddressRange range_at(const Address& address, std::size_t bytes) const {
    return {layout_.address_of(address), layout_.address_of(address) + bytes};
  }

  [[nodiscard]] GraphNode node_of(const RecordedTask& task) const {
    GraphNode node{.task = {.name = "", .work = EventNode(), .after = task.after}};
    for (const TaskId earlier : task.programmatic)
      node.task.early_edges.push_back({earlier, EdgeKind::programmatic});
    if (const auto* copy = std::get_if<CopyTask>(&task.work)) {
      node.task.work =
          Memcpy{range_at(copy->from, copy->bytes), range_at(copy->to, copy->bytes), true};
      return node;
    }
    if (const auto* fill = std::get_if<FillTask>(&task.work)) {
      node.task.work = Memset{range_at(fill->to, fill->bytes), true, fill->bits};
      return node;
    }
    const auto& [number, shape, arguments, pointers] = std::get<LaunchTask>(task.work);
    const Kernel& kernel = recording_.kernels[number];
    KernelLaunch launch{"", shape.grid, shape.block, shape.shared_bytes, arguments};
    for (const auto& [at, target] : pointers) {
      const std::uintptr_t address = layout_.address_of(target);
      std::memcpy(&launch.arguments[at], &address, sizeof address);
    }
    launch.priority = shape.priority;
    launch.recorded = std::make_shared<RecordedLaunch>(binaries_[kernel.module], kernel.entry,
                                                       kernel.parameter_offsets, shape.cluster,
                                                       shape.cooperative, shape.carve_out_pct);
    node.task.work = std::move(launch);
    node.kernel = number;
    if (shape.cluster.volume() > 1) node.peculiarity = "it is launched in clusters";
    if (shape.cooperative) node.peculiarity = "it is a cooperative launch";
    node.needs_whole_gpu = !node.peculiarity.empty();
    return node;
  }

  [[nodiscard]] std::optional<BufferId> buffer_at(std::uintptr_t address) const {
    const auto found = by_end_.upper_bound(address);
    if (found == by_end_.end() || layout_.range_of(found->second).begin > address)
      return std::nullopt;
    return found->second;
  }

  /// Chunks that continue each other are one allocation. Its name is the first one's.
  [[nodiscard]] KnownMemory name_all_memory() {
    GraphOptions options;
    std::map<std::uintptr_t, AddressRange> wholes;  // By their ends.
    for (const auto& [end, id] : by_end_) {
      AddressRange range = layout_.range_of(id);
      if (range.bytes() == 0) continue;
      if (recording_.memory[id].continues && layout_.before(id)) {
        range.begin = wholes.extract(range.begin).mapped().begin;
        options.buffers.back().bytes = range.bytes();
      } else {
        options.buffers.push_back({std::bit_cast<void*>(range.begin), range.bytes()});
        named_.push_back(id);
      }
      wholes[end] = range;
    }
    return {options, [this, wholes](std::uintptr_t address) -> std::optional<Allocation> {
              const std::optional<BufferId> id = buffer_at(address);
              const Buffer* const buffer = id ? &recording_.memory[*id].buffer : nullptr;
              if (buffer == nullptr || buffer->space == Space::pageable) return std::nullopt;
              const bool is_local = buffer->space == Space::device;
              return Allocation{wholes.upper_bound(address)->second, !is_local, is_local, is_local};
            }};
  }

  /// Joins the buffers whose common edge a kernel may be given as an end. Returns whether any
  /// kernel may load or store a pointer. If none does, what looks like one in memory is only a
  /// number.
  bool examine_pointers() {
    bool has_pointers = false;
    for (TaskId id = 0; id < recording_.tasks.size(); ++id) {
      const auto* const given = std::get_if<LaunchTask>(&recording_.tasks[id].work);
      if (given == nullptr) continue;
      const KernelLaunch* const launch = graph_.mix.tasks[id].rewritable();
      const ptx::Reach* const reach =
          launch != nullptr ? &graph_.finder->reach_of(*launch) : nullptr;
      has_pointers =
          has_pointers || reach == nullptr || !reach->beyond.empty() || !reach->escaped.empty();
      for (const auto& [at, target] : given->pointers) {
        const std::optional<BufferId> before = layout_.before(target.buffer);
        if (target.offset_bytes > 0 || !before) continue;
        const ptx::PointerUse use =
            reach != nullptr ? reach->use_of(at / ptx::word_bytes) : ptx::PointerUse();
        const bool has_start = std::ranges::any_of(
            given->pointers,
            [&](const StoredPointer& other) { return other.target.buffer == *before; });
        if (use.steps_back || (has_start && !use.reads && !use.writes))
          layout_.join_to_the_one_before(target.buffer);
      }
    }
    return has_pointers;
  }

  [[nodiscard]] Range range_in_replay(const Address& address, std::size_t bytes) const {
    const Address place = layout_.place_of(address);
    return {place.buffer, place.offset_bytes, bytes};
  }

  /// The analysis gave the task whole named buffers as operands, and made-up addresses.
  void complete(TaskId id, Task& task) const {
    const RecordedTask& given = recording_.tasks[id];
    if (const auto* copy = std::get_if<CopyTask>(&given.work)) {
      task.work = Copy();
      task.operands = {{range_in_replay(copy->from, copy->bytes), Access::read},
                       {range_in_replay(copy->to, copy->bytes), Access::write}};
      return;
    }
    if (const auto* fill = std::get_if<FillTask>(&given.work)) {
      task.work = Fill{fill->bits, fill->width};
      task.operands = {{range_in_replay(fill->to, fill->bytes), Access::write}};
      return;
    }
    auto& launch = std::get<KernelLaunch>(task.work);
    const auto& original = std::get<LaunchTask>(given.work);
    std::vector<StoredPointer> pointers = original.pointers;
    // A rewritten kernel takes the addresses of its variables after its own arguments.
    const std::vector<AddressRange>& variables = kernels_.kernels[original.kernel].variables;
    for (std::size_t i = 0; i < variables.size() && task.rewritable() != nullptr; ++i) {
      pointers.push_back({launch.arguments.size() - ((variables.size() - i) * sizeof(void*)),
                          {by_end_.at(variables[i].end), 0}});
    }
    std::vector<Operand> operands;
    for (const auto& [at, target] : pointers) {
      launch.pointer_offsets.push_back(at);
      operands.push_back({range_in_replay(target, 0)});
      if (!task.accesses || !recording_.memory[target.buffer].module) continue;
      TaskAccesses accesses = *task.accesses;
      accesses.keeps_alignment = false;
      task.accesses = std::make_shared<TaskAccesses>(std::move(accesses));
    }
    for (const Operand& operand : task.operands) {
      const BufferId first = named_[operand.range.buffer];
      const Space space = recording_.memory[first].buffer.space;
      if (space == Space::pinned || space == Space::pageable) continue;  // Only a copy has those.
      operands.push_back({range_in_replay({first, 0}, operand.range.size), operand.access});
    }
    task.operands = std::move(operands);
  }

  void add_symbols(MixFile& file) const {
    for (BufferId id = 0; id < recording_.memory.size(); ++id) {
      const Memory& memory = recording_.memory[id];
      if (!memory.module) continue;
      const BufferId buffer = layout_.place_of({id, 0}).buffer;
      file.symbols.push_back({.variable = memory.variable,
                              .contents = file.mix.buffers[buffer],
                              .is_set = true,
                              .buffer = buffer,
                              .is_managed = memory.is_managed,
                              .recorded_home = binaries_[*memory.module]});
    }
  }

  /// One for each kernel, one for the copies and one for the fills.
  void add_entries(MixFile& file) const {
    std::map<std::string, std::size_t> places;
    for (TaskId id = 0; id < file.mix.tasks.size(); ++id) {
      const std::string name = file.mix.tasks[id].what();
      const auto [place, is_new] = places.try_emplace(name, places.size());
      if (is_new) file.entries.push_back({name, recording_.tasks[id].line});
      file.entries[place->second].tasks.push_back(id);
    }
  }

  Recording recording_;
  Layout layout_;
  std::map<std::uintptr_t, BufferId> by_end_;
  std::vector<std::shared_ptr<const Binary>> binaries_;
  GraphSnapshot snapshot_;
  GraphKernels kernels_;
  std::vector<BufferId>
      named_;  // For each buffer of `graph_`, the recording's that it starts with.
  GraphMix graph_;
};

}  // namespace

RecordedMix load_recorded_mix(const load::Node& root, const fs::path& path,
                              const LoadOptions& options) {
  const std::size_t line = root["recording"].line;
  if (!options.settings.empty()) load::fail(line, "a recording has no params to set or sweep");
  RecordingFile file = read_recording(root, path.parent_path());
  DeviceSpec device = options.device;
  const int recorded = file.recording.compute_capability;
  if (std::exchange(device.compute_capability, recorded) != recorded &&
      device.name != nominal_h100().name) {
    load::fail(line, "its machine code is for {} (sm_{}), and {} is sm_{}; record the program here",
               file.recording.gpu, recorded, device.name, options.device.compute_capability);
  }
  return load::at_line(
      line, [&] { return MixMaker(std::move(file), device, options.cache).make(path, device); });
}

}  // namespace fatkernel::record
