#include "harness/splice/program.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <tuple>
#include <utility>

#include <fmt/format.h>

#include "harness/model/errors.hpp"
#include "harness/ptx/variables.hpp"
#include "harness/splice/images.hpp"
#include "harness/splice/splice.hpp"
#include "harness/splice/standalone.hpp"
#include "harness/support/arithmetic.hpp"
#include "harness/support/in_parallel.hpp"
#include "harness/support/stopwatch.hpp"
#include "harness/toolchain/assembler.hpp"
#include "harness/toolchain/rounding.hpp"

namespace fatkernel {
namespace {

using ptx::Variant;

constexpr std::size_t max_constant_bytes = 64 << 10;
constexpr std::size_t max_argument_bytes = 32720;  // A standalone form adds some of its own.
constexpr int fewest_looping_registers = 40;

constexpr const char* rounding_not_found =
    "a rewritten copy might round differently, since ptxas merges its arithmetic in a way that PTX "
    "cannot spell, as in (a * b) * 0.5f, atan2f or pow; in your own code, fmaf, __fmul_rn and "
    "__fadd_rn leave ptxas no choice";
constexpr const char* rounding_not_known =
    "a rewritten copy might round differently, since the installed ptxas did not make its machine "
    "code; build it for this GPU with the toolkit that is on PATH";

/// The most registers that take no more of an SM than these. Up to 32 never limit its occupancy.
int budget_for(int registers) {
  return std::clamp(static_cast<int>(divide_up(registers, 8)) * 8, 32, 255);
}

/// What splicing may raise a kernel's registers to: the kernel's own bound, and never so many that
/// a block of 1,024 or 512 threads stops fitting.
int register_limit(const ptx::KernelFacts& facts, int registers, const DeviceSpec& device) {
  std::size_t limit = 255;
  for (const std::size_t step : {128, 64})
    limit = std::cmp_less_equal(registers, step) ? step : limit;
  const auto& directives = facts.functions.front()->directives;
  const auto stated = [&](const char* name, std::size_t otherwise) {
    const auto found = directives.find(name);
    return found == directives.end() || found->second.empty() ? otherwise : found->second[0];
  };
  if (directives.contains(".maxntid")) {
    const std::size_t threads = divide_up(facts.max_threads, 32) * 32;
    const std::size_t blocks = std::max<std::size_t>(stated(".minnctapersm", 1), 1);
    limit = std::min(limit, device.registers_per_sm / threads / blocks / 8 * 8);
  }
  return std::max(static_cast<int>(std::min(limit, stated(".maxnreg", 255))),
                  budget_for(registers));
}

}  // namespace

struct ProgramKernel {
  ModuleId module = 0;
  ptx::KernelFacts facts{};
  std::optional<OriginalBuild> build{};
  std::vector<ptx::Function> copies{};  // What `facts` points to, if that is not the module's.
  KernelResources resources{};
  bool reads_through_cache = false;
  std::size_t shared_bytes = 0;  // Ahead of its dynamic shared memory, when spliced.
  std::size_t shared_alignment = 0;
  int spliced_registers = 0;

  [[nodiscard]] const ptx::Function& entry() const { return *facts.functions.front(); }
  [[nodiscard]] bool fusable() const { return facts.refusal.empty(); }

  void replace_code(std::vector<ptx::Function> functions) {
    copies = std::move(functions);
    std::ranges::transform(copies, facts.functions.begin(),
                           [](const ptx::Function& function) { return &function; });
    reads_through_cache = ptx::uses_read_only_cache(facts);
  }

  void bind_variables() {
    const std::vector<const ptx::Variable*> bound = ptx::program_variables(facts);
    if (bound.empty()) return;
    replace_code(ptx::bind_variables(facts));
    std::erase_if(facts.variables, [&](auto* one) { return std::ranges::count(bound, one) > 0; });
    facts.takes_variables = true;
    if (entry().parameter_bytes() > max_argument_bytes) {
      facts.refuse("its arguments leave no room for the addresses of its variables");
    }
  }
};

namespace {

using Group = std::vector<const ProgramKernel*>;

std::vector<ptx::Body> bodies_of(const Group& group) {
  std::vector<ptx::Body> bodies;
  for (const ProgramKernel* kernel : group) bodies.push_back({&kernel->facts, kernel->module});
  return bodies;
}

int registers_of(const Group& group, bool looping) {
  int registers = looping ? fewest_looping_registers : 0;
  for (const ProgramKernel* kernel : group)
    registers = std::max(registers, kernel->spliced_registers);
  return budget_for(registers);
}

/// Chains keep a few registers through each body, but not so many that 1,024 threads stop fitting.
int chain_registers_of(const Group& group) {
  const int own = registers_of(group, false);
  return own == 64 || own == 128 ? own : budget_for(own + 8);
}

}  // namespace

struct PtxProgram::State {
  PtxKernels sources;
  DeviceSpec device;
  Assembler assembler;
  std::map<std::string, ProgramKernel> kernels{};
  std::vector<std::pair<std::string, MachineCode>> home_codes{};  // The PTX and code of each.
  std::map<ModuleId, Binary> homes{};
  std::map<std::tuple<Group, Variant, int>, Binary> splices{};
  std::map<std::string, ptx::FootprintFinder> footprints{};
  std::optional<Binary> filler{};
  double assembling_seconds = 0;

  template <class Key, class Build>
  const Binary& keep(std::map<Key, Binary>& binaries, const Key& key, Build build) {
    if (!binaries.contains(key)) {
      const Stopwatch stopwatch;
      const double before = assembling_seconds;  // The build may count its own parts.
      binaries.emplace(key, build());
      assembling_seconds = before + stopwatch.seconds();
    }
    return binaries.at(key);
  }

  [[nodiscard]] const ProgramKernel& named(const std::string& name) const {
    const auto found = kernels.find(name);
    if (found == kernels.end()) throw InputError("there is no kernel named " + name);
    return found->second;
  }

  [[nodiscard]] Group group_of(const std::set<std::string>& names) const {
    Group group;
    for (const std::string& name : names) group.push_back(&named(name));
    return group;
  }

  [[nodiscard]] bool has_prologues() const { return device.compute_capability >= 90; }

  /// PTX for sm_70 and later means the same on a later GPU, where a prologue needs the later
  /// target.
  [[nodiscard]] std::string target_of(ModuleId id) const {
    const ptx::Module& module = *sources.modules[id];
    const bool raised = module.architecture() >= 70 &&
                        module.architecture() < device.compute_capability &&
                        !module.target.ends_with('a') && !module.target.ends_with('f');
    return raised ? fmt::format("sm_{}", device.compute_capability) : module.target;
  }

  /// The form in which a kernel runs alone. One that cannot be spliced can still be traced.
  [[nodiscard]] Variant standalone_variant(const ProgramKernel& kernel, Prologue prologue,
                                           bool traced) const {
    return {.prologue = has_prologues() && kernel.fusable() && !prologue.empty(),
            .traced = traced,
            .coherent = prologue.wait_first && kernel.reads_through_cache,
            .takes_variables = kernel.facts.takes_variables};
  }

  [[nodiscard]] std::vector<Variant> standalone_variants(const ProgramKernel& kernel) const {
    std::set<Variant> variants;
    for (const bool traced : {false, true}) {
      variants.insert(standalone_variant(kernel, {}, traced));
      for (const bool waits : {false, has_prologues() && kernel.fusable()}) {
        variants.insert(
            standalone_variant(kernel, {.release_first = true, .wait_first = waits}, traced));
      }
    }
    variants.erase(Variant());
    return {variants.begin(), variants.end()};
  }

  /// Throws InputError, after `cause`, unless the code was assembled.
  [[nodiscard]] Binary binary_of(std::string text, MachineCode code,
                                 const std::string& cause) const {
    if (!code.errors.empty()) throw InputError(cause + code.errors);
    return {std::move(text), device.compute_capability, std::move(code.cubin),
            std::move(code.entries)};
  }

  [[nodiscard]] std::string cause_for(ModuleId id) const {
    return fmt::format("{}: its PTX does not assemble for sm_{}:\n", sources.modules[id]->name,
                       device.compute_capability);
  }

  /// A kernel that is loaded already needs no copy here unless it can be rewritten.
  [[nodiscard]] std::string print_home(ModuleId id, bool with_variants) const {
    std::vector<ptx::StandaloneKernel> standalone;
    for (const auto& [name, kernel] : kernels) {
      if (kernel.module != id || (sources.are_loaded && !kernel.fusable())) continue;
      standalone.push_back({&kernel.facts,
                            with_variants ? standalone_variants(kernel) : std::vector<Variant>(),
                            budget_for(kernel.resources.registers)});
    }
    return ptx::print_home(*sources.modules[id], target_of(id), standalone, !sources.are_loaded);
  }

  /// A compiler that runs with the program makes a module of each kernel, so there may be hundreds.
  /// Those of a running program are therefore all assembled at once.
  const Binary& home(ModuleId id) {
    return keep(homes, id, [&] {
      if (home_codes.empty()) home_codes.resize(sources.modules.size());
      in_parallel(home_codes.size(), [&](ModuleId each) {
        auto& [text, code] = home_codes[each];
        if (!text.empty() || (each != id && !sources.are_loaded)) return;
        text = print_home(each, true);
        code = assembler.assemble_whole(text, target_of(each));
      });
      return binary_of(home_codes[id].first, home_codes[id].second, cause_for(id));
    });
  }

  [[nodiscard]] std::pair<std::string, MachineCode> splice(const Group& group, Variant variant,
                                                           int max_registers) const {
    std::string target;  // The longest has the suffix of sm_90a.
    for (const ProgramKernel* kernel : group) target = std::max(target, target_of(kernel->module));
    const std::string text = ptx::splice(bodies_of(group), variant, target, max_registers);
    return {text, assembler.link(text, target, max_registers)};
  }

  const Binary& spliced(const Group& group, Variant variant, int max_registers) {
    return keep(splices, {group, variant, max_registers}, [&] {
      auto [text, code] = splice(group, variant, max_registers);
      Binary binary = binary_of(std::move(text), std::move(code), "");
      for (const auto& [module, variable] : ptx::used_variables(bodies_of(group))) {
        if (variable->is_literal()) continue;
        binary.links.push_back({&home(module), variable->name,
                                ptx::stand_in_name(module, *variable),
                                variable->space == ptx::StateSpace::global});
      }
      return binary;
    });
  }

  /// The others need not suffer for a kernel that its own program can still run.
  void fail(ProgramKernel& kernel, std::string fault) const {
    if (!sources.are_loaded) throw InputError(fault);
    std::ranges::replace(fault, '\n', ' ');
    kernel.facts.refuse(fault.substr(0, 300));
  }

  /// From here on, every form of the kernel is made from code that rounds as the original does.
  void fix_rounding(ProgramKernel& kernel) const {
    if (!ptx::has_open_rounding(kernel.facts)) return;
    const ptx::Module& module = *sources.modules[kernel.module];
    const OriginalBuild build =
        kernel.build.value_or(OriginalBuild{device.compute_capability, sources.ptxas_options});
    const Assembler original{build.compute_capability, build.ptxas_options, assembler.cache,
                             assembler.ptxas};
    std::optional<std::vector<ptx::Function>> pinned;
    if (build.is_reproducible && !module.is_debug && module.version <= newest_ptx_version()) {
      const auto assemble = [&](const std::string& text) {
        return original.assemble_whole(text, module.target).cubin;
      };
      pinned = ptx::pin_rounding(module, kernel.facts, assemble, build.rounding_trials);
    }
    if (pinned) {
      kernel.replace_code(std::move(*pinned));
      kernel.facts.is_pinned = true;
    } else if (kernel.fusable()) {
      kernel.facts.refuse(build.is_reproducible ? rounding_not_found : rounding_not_known);
    }
  }

  /// Splices a kernel by itself, to learn that this works and what it costs. Asking the assembler
  /// about every group that the planner considers would take too long.
  void try_out(ProgramKernel& kernel) const {
    const int limit = register_limit(kernel.facts, kernel.resources.registers, device);
    // Left to itself, ptxas would save registers that such a kernel's author chose to spend.
    const bool has_budget = kernel.entry().directives.contains(".maxnreg");
    for (const int most : {has_budget ? limit : 0, limit}) {
      const MachineCode code = splice({&kernel}, {.prologue = has_prologues()}, most).second;
      if (!code.errors.empty()) {
        kernel.facts.refuse(fmt::format("it does not assemble when spliced ({})",
                                        code.errors.substr(0, code.errors.find('\n'))));
        return;
      }
      kernel.spliced_registers = code.entries.at(ptx::spliced_entry).registers;
      if (kernel.spliced_registers <= limit) return;
    }
  }

  void add_kernel(const std::string& name, const KernelPlace& place) {
    const ptx::Module& module = *sources.modules.at(place.module);
    const ptx::Function* entry = module.function(place.entry);
    if (entry == nullptr || !entry->is_entry || !entry->is_defined) {
      throw InputError(fmt::format("{}: it has no kernel {}", module.name, place.entry));
    }
    ProgramKernel& kernel =
        kernels[name] = {place.module, ptx::examine(module, *entry), place.build};
    if (entry->parameter_bytes() > max_argument_bytes) {
      fail(kernel, fmt::format("{}: {} takes {} bytes of arguments, and the limit is {}",
                               module.name, name, entry->parameter_bytes(), max_argument_bytes));
    }
    if (const int known = newest_ptx_version(); module.version > known) {
      kernel.facts.refuse(fmt::format("its PTX .version {}.{} is newer than {}.{}",
                                      module.version / 10, module.version % 10, known / 10,
                                      known % 10));
    }
    kernel.reads_through_cache = ptx::uses_read_only_cache(kernel.facts);
    const ptx::Overlay shared = ptx::shared_overlay(kernel.facts);
    kernel.shared_bytes = shared.bytes;
    kernel.shared_alignment = shared.alignment;
  }
};

PtxProgram::PtxProgram(PtxKernels kernels, DeviceSpec device, DiskCache cache) {
  if (!cache.folder.empty()) cache.folder /= "code";
  Assembler assembler{device.compute_capability, kernels.ptxas_options, std::move(cache),
                      kernels.ptxas};
  state_ = std::make_unique<State>(std::move(kernels), std::move(device), std::move(assembler));
  State& state = *state_;
  for (const auto& [name, place] : state.sources.places) state.add_kernel(name, place);
  std::vector<ProgramKernel*> all;
  all.reserve(state.kernels.size());
  for (auto& [name, kernel] : state.kernels) all.push_back(&kernel);

  std::vector<MachineCode> originals(state.sources.modules.size());
  in_parallel(originals.size(), [&](ModuleId id) {
    if (std::ranges::count(all, id, &ProgramKernel::module) == 0) return;
    originals[id] =
        state.assembler.assemble_whole(state.print_home(id, false), state.target_of(id));
  });
  in_parallel(all.size(), [&](std::size_t i) {
    const MachineCode& original = originals[all[i]->module];
    if (!original.errors.empty()) {
      state.fail(*all[i], state.cause_for(all[i]->module) + original.errors);
    }
    if (state.sources.are_loaded && !all[i]->fusable()) return;
    all[i]->resources = original.entries.at(all[i]->entry().name);
    state.fix_rounding(*all[i]);
    if (all[i]->fusable() && state.sources.are_loaded) all[i]->bind_variables();
    if (all[i]->fusable()) state.try_out(*all[i]);
  });
}

PtxProgram::PtxProgram(PtxProgram&&) noexcept = default;
PtxProgram::~PtxProgram() = default;

KernelTraits PtxProgram::traits(const std::string& kernel) const {
  const ProgramKernel& found = state_->named(kernel);
  const std::size_t own_bytes = found.resources.static_shared_bytes;
  // What its alignment adds to a queue's own shared memory.
  const std::size_t claim_padding =
      std::max(found.shared_alignment, ptx::claim_bytes) - ptx::claim_bytes;
  return {
      .registers = found.resources.registers,
      .static_shared_bytes = own_bytes,
      .no_loop = found.facts.no_loop,
      .no_early_start = found.facts.no_early_start,
      .needs_whole_gpu = found.facts.polls,
      .fused_padding_bytes = std::max(found.shared_bytes + claim_padding, own_bytes) - own_bytes,
      .tracing_may_change_bits = !found.facts.is_pinned && ptx::has_open_rounding(found.facts),
      .threads_cooperate = found.facts.threads_cooperate};
}

FusionCost PtxProgram::fusion_cost(const std::set<std::string>& kernels) const {
  for (const std::string& name : kernels) {
    if (!refusal(name).empty()) return {.refusal = refusal(name)};
  }
  if (kernels.size() > detail::max_bodies) {
    return {.refusal = fmt::format("one launch holds at most {} kernels", detail::max_bodies)};
  }
  const Group group = state_->group_of(kernels);
  std::size_t constant_bytes = 0;
  for (const auto& [module, variable] : ptx::used_variables(bodies_of(group))) {
    const bool copied = variable->space == ptx::StateSpace::constant;
    constant_bytes += copied ? variable->bytes + variable->alignment - 1 : 2 * sizeof(void*);
  }
  if (kernels.size() > 1 && constant_bytes > max_constant_bytes) {
    return {.refusal = "together their __constant__ variables are over 64 KiB"};
  }
  return {.registers = registers_of(group, false),
          .max_block_threads = 1024,
          .looping_registers = registers_of(group, true),
          .chain_registers = chain_registers_of(group)};
}

bool PtxProgram::overlaps_launches() const { return state_->has_prologues(); }

double PtxProgram::assembling_seconds() const { return state_->assembling_seconds; }

const PtxKernels& PtxProgram::kernels() const { return state_->sources; }

const ptx::KernelFacts& PtxProgram::facts(const std::string& kernel) const {
  return state_->named(kernel).facts;
}

ptx::FootprintFinder& PtxProgram::footprints(const std::string& kernel) const {
  return state_->footprints.try_emplace(kernel, facts(kernel)).first->second;
}

std::shared_ptr<const Footprint> PtxProgram::footprint_of(const KernelLaunch& launch) const {
  if (!facts(launch.kernel).device_variables.empty()) return nullptr;
  ptx::FootprintBudget budget;
  return footprints(launch.kernel).of(launch, launch.pointer_offsets, budget);
}

KernelResources PtxProgram::resources(const std::string& kernel) const {
  return state_->named(kernel).resources;
}

const std::string& PtxProgram::refusal(const std::string& kernel) const {
  return facts(kernel).refusal;
}

const Binary& PtxProgram::home(ModuleId module) const { return state_->home(module); }

LaunchImage PtxProgram::alone(const KernelLaunch& task, Additions additions) const {
  const ProgramKernel& kernel = state_->named(task.kernel);
  const auto [prologue, traced] = additions;
  LaunchImage image = standalone_image(kernel.facts, task, prologue,
                                       state_->standalone_variant(kernel, prologue, traced));
  image.binary = &home(kernel.module);
  return image;
}

LaunchImage PtxProgram::fused(Launches tasks, const Fusion& fusion, Additions additions) const {
  std::set<std::string> names;
  for (const KernelLaunch* task : tasks) names.insert(task->kernel);
  if (const std::string why = fusion_cost(names).refusal; !why.empty()) throw std::logic_error(why);
  const Group group = state_->group_of(names);
  const Prologue prologue = additions.prologue;
  SplicedKernels parts;
  for (const std::string& name : names) {
    const std::size_t number = parts.size();
    parts[name] = {&group[number]->facts, number, group[number]->shared_bytes,
                   group[number]->shared_alignment};
  }
  if (const auto* chains = std::get_if<BlockChains>(&fusion.schedule)) {
    const auto is_flat = [](const KernelLaunch* task) {
      return task->grid.volume() == task->grid.x && task->block.volume() == task->block.x;
    };
    Variant variant{.prologue = state_->has_prologues(),
                    .traced = additions.traced,
                    .coherent = std::ranges::any_of(group, &ProgramKernel::reads_through_cache),
                    .fetches_ahead = prologue.prefetch && state_->has_prologues(),
                    .chains = true,
                    .packed = chains->width > 1,
                    .cut = chains->piece_threads > 0,
                    .flat = std::ranges::all_of(tasks, is_flat)};
    LaunchImage image = chain_image(parts, tasks, *chains, prologue, state_->device, variant);
    image.binary = &state_->spliced(group, variant, chain_registers_of(group));
    return image;
  }
  const auto* queue = std::get_if<WorkQueue>(&fusion.schedule);
  const bool has_queue = queue != nullptr;
  const bool coarse = !has_queue && std::get<Grid>(fusion.schedule).coarsening > 1;
  Variant variant{.queue = has_queue,
                  // Beside a queue or a loop, an empty prologue costs nothing that shows.
                  .prologue = state_->has_prologues() && (has_queue || coarse || !prologue.empty()),
                  .traced = additions.traced,
                  .coherent = (has_queue || prologue.wait_first) &&
                              std::ranges::any_of(group, &ProgramKernel::reads_through_cache),
                  .coarse = coarse,
                  .fetches_ahead = coarse && prologue.prefetch && state_->has_prologues()};
  const int registers = registers_of(group, has_queue || (coarse && !prologue.prefetch));
  LaunchImage image = spliced_image(parts, tasks, fusion, prologue, variant);
  image.binary = &state_->spliced(group, variant, registers);
  if (has_queue && queue->persistent_blocks) {
    const DeviceSpec& device = state_->device;
    const std::size_t shared_bytes =
        image.shared_bytes + image.binary->entries.at(image.entry).static_shared_bytes;
    const std::size_t fit =
        occupancy(device, registers, image.block.x, shared_bytes) * device.sm_count;
    const std::size_t asked = *queue->persistent_blocks;
    image.grid.x = std::clamp<std::size_t>(asked > 0 ? asked : fit, 1, image.grid.x);
  }
  return image;
}

LaunchImage PtxProgram::fill(std::size_t count, std::size_t element_bytes,
                             std::uint64_t bits) const {
  constexpr unsigned threads = 256;
  std::optional<Binary>& filler = state_->filler;
  if (!filler) {
    const std::string target = fmt::format("sm_{}", state_->device.compute_capability);
    const std::string text = ptx::print_header(target, 0) + ptx::snippets({"fill"});
    filler = state_->binary_of(text, state_->assembler.link(text, target, 0), "");
  }
  const std::uint64_t values[] = {0, count, element_bytes, bits};
  const auto bytes = std::as_bytes(std::span(values));
  return {.binary = &*filler,
          .entry = "fk$fill",
          .grid = {static_cast<unsigned>((count / threads) + 1)},
          .block = {threads},
          .parameters = {bytes.begin(), bytes.end()},
          .parameter_offsets = {0, 8, 16, 24}};
}

std::size_t PtxProgram::most_in_parameters(Launches tasks, bool prefetch) const {
  return count_fitting_parameters(tasks, prefetch);
}

bool PtxProgram::fits_parameters(Launches tasks, const BlockChains& chains, bool prefetch) const {
  return chains_fit_parameters(tasks, chains, prefetch);
}

}  // namespace fatkernel
