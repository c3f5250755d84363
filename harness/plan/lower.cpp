#include "harness/plan/lower.hpp"

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>
#include <numeric>
#include <span>
#include <utility>

#include "harness/model/copies.hpp"
#include "harness/plan/block_chains.hpp"
#include "harness/support/arithmetic.hpp"

namespace fatkernel {
namespace {

/// As cudaMalloc's, so that no two launches' counters share a cache line.
constexpr std::size_t table_alignment = 256;

/// Further parts of a step that is split follow these, so that two such steps need few edges.
constexpr std::size_t most_parts_abreast = 8;

/// Returns where the bytes start.
std::size_t append(std::string& pool, std::span<const std::byte> bytes, std::size_t alignment) {
  const std::size_t start = divide_up(pool.size(), alignment) * alignment;
  pool.resize(start);
  pool.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return start;
}

/// Each step's part in starting the next one on its lane, and in waiting for the previous one.
std::vector<Prologue> prologues_of(const Plan& plan) {
  std::vector<Prologue> result;
  std::map<std::size_t, StepId> last_on_lane;
  for (const Step& step : plan.steps) {
    if (step.start != Start::after_end) result[last_on_lane.at(step.lane)].release_first = true;
    last_on_lane[step.lane] = result.size();
    result.push_back(
        {step.prefetch, false, step.start == Start::early, step.start == Start::beside});
  }
  return result;
}

class Lowering {
 public:
  Lowering(const Mix& mix, const Plan& plan, const Backend& backend, LoweringOptions options)
      : mix_(mix), backend_(backend), options_(options) {
    result_.as_graph = plan.as_graph || options.as_graph;
    result_.stream_partitions = {-1};
    // A verifier lowers each task by itself, so nothing walks the whole mix without need.
    if (std::ranges::any_of(plan.steps, [](const Step& s) { return s.form != Form::grid; })) {
      dependencies_ = find_dependencies(mix);
    }
    if (std::ranges::any_of(plan.steps, &Step::prefetch)) written_ = written_buffers(mix);
    if (options.traced) first_records_ = traced_blocks(mix, plan);
    std::exclusive_scan(first_records_.begin(), first_records_.end(), first_records_.begin(),
                        std::size_t{0});
  }

  void add(const Step& step, Prologue prologue) {
    Nodes& lane_ends = lane_ends_[step.lane];
    ends_ = lane_ends;
    for (const StepId earlier : step.after) {
      for (const std::size_t node : step_ends_[earlier]) {
        if (std::ranges::count(ends_, node) == 0) ends_.push_back(node);
      }
    }
    stream_ = stream_of(step);
    const bool records_events = options_.records_events && !step.is_rewritable(mix_);
    if (records_events) add_node(Work::event, 2 * step_ends_.size());
    add_work(step, {prologue, options_.traced});
    if (records_events) add_node(Work::event, (2 * step_ends_.size()) + 1);
    if (step.blocking && !result_.nodes.empty()) result_.nodes.back().blocking = true;
    step_ends_.push_back(lane_ends = ends_);
  }

  Executable finish() { return std::move(result_); }

 private:
  using Nodes = std::vector<std::size_t>;
  using Place = Executable::Place;
  using Target = Executable::Target;
  using Work = Executable::Work;

  /// Lane 0 is the caller's stream, unless it has a partition.
  std::size_t stream_of(const Step& step) {
    if (step.lane == 0 && !step.partition) return 0;
    const auto [known, is_new] = streams_.try_emplace(step.lane, streams_.size() + 1);
    if (is_new) result_.stream_partitions.push_back(step.partition ? int{*step.partition} : -1);
    return known->second;
  }

  /// A traced run has events between kernels.
  [[nodiscard]] bool is_kernel(std::size_t node) const {
    const auto& [work, row] = std::pair(result_.nodes[node].work, result_.nodes[node].row);
    return work == Work::launch || (work == Work::external && mix_.tasks[row].launch() != nullptr);
  }

  /// The node waits for `ends_`, and then stands for them.
  void add_node(Work work, std::size_t row, EdgeKind kind = EdgeKind::full) {
    result_.nodes.push_back({work, row, stream_, {result_.edges.size(), ends_.size()}, false});
    for (const std::size_t from : ends_)
      result_.edges.push_back(
          {from, kind == EdgeKind::full || is_kernel(from) ? kind : EdgeKind::full});
    ends_ = {result_.nodes.size() - 1};
  }

  [[nodiscard]] Executable::Address address_of(const Range& range) const {
    return {range.buffer, range.offset * mix_.element_bytes(range)};
  }

  void add_work(const Step& step, Additions additions) {
    const Task& first = mix_.tasks.at(step.tasks.at(0));
    const bool is_plain =
        !step.fused() && !step.has_settings() && !additions.traced && additions.prologue.empty();
    if (first.is_copy()) {
      for (const auto& [from, to] : join_copies(mix_, step.tasks)) {
        add_transfer(Work::copy, {address_of(from), address_of(to), mix_.bytes(from), 0});
      }
    } else if (const auto* fill = std::get_if<Fill>(&first.work)) {
      add_fill(step.tasks.front(), *fill);
    } else if (first.is_recorded_launch() && (first.rewritable() == nullptr || is_plain)) {
      add_recorded(step.tasks.front());
    } else if (first.rewritable() == nullptr || (first.graph_node != nullptr && is_plain)) {
      add_as_given(step.tasks.front(), step.start);
    } else {
      add_kernels(step, additions);
    }
  }

  void add_transfer(Work work, const Executable::Transfer& transfer) {
    if (transfer.bytes == 0) return;
    result_.transfers.push_back(transfer);
    add_node(work, result_.transfers.size() - 1);
  }

  void add_fill(TaskId task, const Fill& fill) {
    const Range& range = mix_.tasks[task].operands.front().range;
    const std::size_t width = fill.width > 0 ? fill.width : mix_.element_bytes(range);
    const std::uint64_t bits = fill.bits;
    const std::uint64_t first_byte = bits & 0xff;
    if (((first_byte * 0x0101010101010101) ^ bits) << (64 - (8 * width)) == 0) {
      add_transfer(Work::memset,
                   {{}, address_of(range), mix_.bytes(range), static_cast<int>(first_byte)});
      return;
    }
    relocate(add_launch({}, backend_.fill(mix_.bytes(range) / width, width, bits)),
             address_of(range));
  }

  void add_as_given(TaskId task, Start start) {
    const bool is_early = start == Start::early;
    add_node(Work::external, task, is_early ? EdgeKind::programmatic : EdgeKind::full);
    as_given_[ends_.front()] = task;
    if (result_.as_graph && !is_early) keep_early_edges(task);
  }

  void add_recorded(TaskId task) {
    const KernelLaunch& launch = *mix_.tasks[task].launch();
    const RecordedLaunch& own = *launch.recorded;
    Step step{.tasks = {task}};
    if (own.carve_out_pct >= 0) step.carve_out_pct = own.carve_out_pct;
    const Place start = add_launch(step, {.binary = own.binary.get(),
                                          .entry = own.entry,
                                          .grid = launch.grid,
                                          .block = launch.block,
                                          .shared_bytes = launch.dynamic_shared_bytes,
                                          .cooperative = own.cooperative,
                                          .may_pad = false,
                                          .parameters = launch.arguments,
                                          .parameter_offsets = own.parameter_offsets});
    result_.launches.back().cluster = own.cluster;
    add_arguments(task, start);
    as_given_[ends_.front()] = task;
    keep_early_edges(task);
  }

  /// An edge into the last node keeps the kind that it was given if both its tasks are as given.
  /// Otherwise it is a full edge, which is always safe.
  void keep_early_edges(TaskId task) {
    const std::vector<TaskEdge>& given = mix_.tasks[task].early_edges;
    for (Executable::Edge& edge : std::span(result_.edges).last(result_.nodes.back().edges.count)) {
      const auto from = as_given_.find(edge.from);
      if (from == as_given_.end()) continue;
      const auto same = std::ranges::find(given, from->second, &TaskEdge::from);
      if (same == given.end()) continue;
      edge.kind = same->kind;
      // A plan takes a step's end for the end of all before it, as a stream does by itself.
      if (result_.as_graph && mix_.tasks[task].own_wait == OwnWait::unknown)
        ends_.push_back(edge.from);
    }
  }

  [[nodiscard]] Fusion fusion_of(const Step& step) const {
    if (step.form == Form::grid) {
      return {Grid{step.coarsening, options_.self_contained}, step.dispatch};
    }
    WorkQueue queue{dependencies_among(step.tasks, dependencies_)};
    if (step.form == Form::resident) queue.persistent_blocks = step.resident_blocks;
    return {std::move(queue), step.dispatch};
  }

  /// Tasks whose table is too large become two launches, one after the other.
  // NOLINTNEXTLINE(misc-no-recursion): each call has half of the tasks.
  void add_chains(Step step, std::span<const TaskId> tasks, Launches launches,
                  Additions additions) {
    BlockChains chains = ChainedTasks(mix_, dependencies_, tasks, backend_, step.piece_threads)
                             .schedule(step.width, step.coarsening);
    chains.table_in_parameters = options_.self_contained;
    const bool fits =
        !options_.self_contained || backend_.fits_parameters(launches, chains, step.prefetch);
    if (fits || tasks.size() == 1) {
      const LaunchImage image = fits ? backend_.fused(launches, {std::move(chains)}, additions)
                                     : backend_.alone(*launches.front(), additions);
      const Place start = add_launch(step, image);
      for (std::size_t i = 0; i < tasks.size(); ++i)
        add_task(step, tasks[i], start, image.tasks[i]);
      return;
    }
    const std::size_t half = tasks.size() / 2;
    add_chains(step, tasks.first(half), launches.first(half), additions);
    step.start = Start::after_end;
    additions.prologue.wait_first = additions.prologue.wait_last = false;
    add_chains(step, tasks.subspan(half), launches.subspan(half), additions);
  }

  void add_kernels(const Step& step, Additions additions) {
    std::vector<const KernelLaunch*> launches;
    launches.reserve(step.tasks.size());
    for (const TaskId task : step.tasks) launches.push_back(mix_.tasks.at(task).rewritable());
    if (step.form == Form::chains) return add_chains(step, step.tasks, launches, additions);
    const Fusion fusion = fusion_of(step);
    const Nodes before = ends_;
    Nodes parts;  // The last of each branch.
    Launches rest = launches;
    for (std::size_t part = 0; !rest.empty(); ++part) {
      std::size_t count = step.fused() ? rest.size() : 0;
      if (count > 0 && options_.self_contained && step.form == Form::grid) {
        count = backend_.most_in_parameters(rest, step.prefetch);
      }
      const std::size_t slot = part % most_parts_abreast;
      const LaunchImage image = count == 0 ? backend_.alone(*rest.front(), additions)
                                           : backend_.fused(rest.first(count), fusion, additions);
      ends_ = part < most_parts_abreast ? before : Nodes{parts[slot]};
      const Place start = add_launch(step, image);
      parts.resize(std::max(parts.size(), slot + 1));
      parts[slot] = ends_.front();
      for (const LaunchImage::TaskPlaces& places : image.tasks) {
        add_task(step, step.tasks[launches.size() - rest.size()], start, places);
        rest = rest.subspan(1);
      }
    }
    ends_ = std::move(parts);
  }

  [[nodiscard]] int priority_of(const Step& step) const {
    const auto own = [&](TaskId task) { return mix_.tasks[task].launch()->priority; };
    return step.tasks.empty() ? 0 : own(std::ranges::min(step.tasks, {}, own));
  }

  /// Returns the place from which the image's TaskPlaces count.
  Place add_launch(const Step& step, const LaunchImage& image) {
    const std::size_t parameters = append(result_.parameters, image.parameters, 16);
    Place start{false, parameters};
    if (!image.table.empty()) start = {true, append(result_.tables, image.table, table_alignment)};
    for (const std::size_t at : image.table_pointers) {
      std::size_t offset = 0;
      std::memcpy(&offset, &image.parameters[at], sizeof offset);
      relocate({false, parameters + at}, {0, start.offset + offset}, Target::tables);
    }
    const std::size_t static_bytes =
        image.binary != nullptr ? image.binary->entries.at(image.entry).static_shared_bytes : 0;
    result_.launches.push_back(
        {kernel_of(image), image.grid, image.block,
         image.may_pad ? step.padded(image.shared_bytes, static_bytes) : image.shared_bytes,
         parameters, image.cooperative, step.urgent,
         step.carve_out_pct ? int{*step.carve_out_pct} : -1, priority_of(step)});
    add_node(Work::launch, result_.launches.size() - 1,
             step.start == Start::after_end ? EdgeKind::full : EdgeKind::programmatic);
    return start;
  }

  void add_arguments(TaskId id, Place start) {
    const Task& task = mix_.tasks[id];
    result_.arguments.push_back({id, start});
    const std::vector<std::size_t>& pointers = task.launch()->pointer_offsets;
    for (std::size_t i = 0; i < pointers.size(); ++i) {
      relocate({start.in_tables, start.offset + pointers[i]}, address_of(task.operands[i].range));
    }
  }

  void add_task(const Step& step, TaskId id, Place start, const LaunchImage::TaskPlaces& places) {
    const auto at = [&](std::size_t bytes) { return Place{start.in_tables, start.offset + bytes}; };
    add_arguments(id, at(places.arguments));
    if (options_.traced) {
      relocate(at(places.records), {mix_.buffers.size(), first_records_[id] * sizeof(BlockRecord)});
    }
    if (!places.prefetches) return;
    Place next = at(*places.prefetches);
    for (const PlannedPrefetch& planned : plan_prefetches(mix_, step, id, written_)) {
      const Prefetch entry{nullptr, planned.slice_bytes, planned.bytes};
      std::string& pool = next.in_tables ? result_.tables : result_.parameters;
      std::memcpy(&pool[next.offset], &entry, sizeof entry);
      relocate(next, planned.address, Target::prefetch);
      next.offset += sizeof entry;
    }
  }

  void relocate(Place at, Executable::Address address, Target target = Target::buffer) {
    result_.relocations.push_back({at, target, address});
  }

  std::size_t kernel_of(const LaunchImage& image) {
    const void* const owner = image.binary != nullptr ? image.binary : image.compiled;
    const auto [known, is_new] = kernels_.try_emplace({owner, image.entry}, kernels_.size());
    if (!is_new) return known->second;
    std::vector<std::size_t>& offsets = result_.parameter_offsets;
    Executable::Kernel kernel{
        0, "", {offsets.size(), image.parameter_offsets.size()}, image.compiled};
    offsets.insert(offsets.end(), image.parameter_offsets.begin(), image.parameter_offsets.end());
    if (image.binary != nullptr) {
      kernel.module = module_of(*image.binary);
      kernel.entry = image.binary->entries.find(image.entry)->first;
    }
    result_.kernels.push_back(kernel);
    return known->second;
  }

  std::size_t module_of(const Binary& binary) {
    const auto row_of = [&](const Binary& one) {
      const auto [known, is_new] = modules_.try_emplace(&one, modules_.size());
      if (is_new) result_.modules.push_back(one.module());
      return known->second;
    };
    if (modules_.contains(&binary)) return modules_.at(&binary);
    const std::size_t row = row_of(binary);
    result_.modules[row].links = {result_.links.size(), binary.links.size()};
    for (const Binary::Link& link : binary.links) {
      result_.links.push_back({row_of(*link.home), link.variable, link.stand_in, link.by_address});
    }
    return row;
  }

  const Mix& mix_;
  const Backend& backend_;
  LoweringOptions options_;
  Dependencies dependencies_;
  std::vector<bool> written_;
  std::vector<std::size_t> first_records_;  // Of each task.

  Executable result_;
  std::map<const Binary*, std::size_t> modules_;
  std::map<std::pair<const void*, std::string>, std::size_t> kernels_;
  std::map<std::size_t, std::size_t> streams_;  // By lane.
  std::map<std::size_t, Nodes> lane_ends_;
  std::vector<Nodes> step_ends_;
  std::map<std::size_t, TaskId> as_given_;  // The nodes that run a task unchanged.
  Nodes ends_;                              // What the next node of this step waits for.
  std::size_t stream_ = 0;
};

}  // namespace

Executable lower(const Mix& mix, const Plan& plan, const Backend& backend,
                 LoweringOptions options) {
  Lowering lowering(mix, plan, backend, options);
  const std::vector<Prologue> prologues = prologues_of(plan);
  for (StepId id = 0; id < plan.steps.size(); ++id) lowering.add(plan.steps[id], prologues[id]);
  return lowering.finish();
}

std::vector<PlannedPrefetch> plan_prefetches(const Mix& mix, const Step& step, TaskId task,
                                             const std::vector<bool>& written) {
  constexpr std::size_t unit = 16;
  // A block with more to read runs for long enough to hide the latency by itself.
  constexpr std::size_t most_slice_bytes = 32 << 10;
  const bool coarse = step.coarsening > 1;
  std::vector<PlannedPrefetch> inputs;
  for (const Operand& operand : mix.tasks[task].operands) {
    const Range& range = operand.range;
    const bool ready = coarse ? operand.reads() : !written[range.buffer];
    const Buffer& buffer = mix.buffers[range.buffer];
    const bool aligned = reinterpret_cast<std::uintptr_t>(buffer.borrowed) % unit == 0;
    if (!ready || !aligned || buffer.space != Space::device || buffer.is_incidental) continue;
    const std::size_t first = divide_up(range.offset * mix.element_bytes(range), unit);
    const std::size_t end = range.end() * mix.element_bytes(range) / unit;
    if (end <= first) continue;
    const std::size_t bytes = unit * (end - first);
    const std::size_t slice = unit * divide_up(end - first, mix.tasks[task].blocks());
    if (slice > most_slice_bytes || !std::in_range<std::uint32_t>(bytes)) continue;
    inputs.push_back({{range.buffer, unit * first},
                      static_cast<std::uint32_t>(slice),
                      static_cast<std::uint32_t>(bytes)});
  }
  std::ranges::stable_sort(inputs, std::greater(), &PlannedPrefetch::bytes);
  inputs.resize(std::min(inputs.size(), coarse ? prefetches_per_task : 2));
  return inputs;
}

}  // namespace fatkernel
