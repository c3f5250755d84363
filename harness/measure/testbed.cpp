#include "harness/measure/testbed.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <utility>

#include "harness/measure/watchdog.hpp"
#include "harness/model/errors.hpp"
#include "harness/model/trace.hpp"

namespace fatkernel {

namespace {

constexpr std::size_t most_stream_set_ups = 8;
/// In all contexts together, since twins are copied by way of the host for each verification.
constexpr std::size_t most_twin_bytes = std::size_t{128} << 20;

Modules::Variable locate(const DeviceCode& code, const DeviceCode::Variable& variable) {
  return code.modules.variable(variable.module, variable.name, variable.is_managed);
}

bool reaches_buffers(const Mix& mix, const DeviceCode& code, const PrivateContext& context) {
  return std::ranges::all_of(mix.buffers, [&](const Buffer& buffer) {
    const auto is_this = [&](const DeviceCode::Variable& variable) {
      return locate(code, variable).address == buffer.borrowed;
    };
    return std::ranges::any_of(code.variables, is_this) || context.reaches(buffer);
  });
}

}  // namespace

bool uses_several_streams(const Mix& mix, const Plan& plan) {
  return !plan.as_graph && std::ranges::any_of(plan.steps, [&](const Step& step) {
    // The driver may do any other copy with a kernel.
    const Activity activity = activity_of(mix, mix.tasks[step.tasks.front()]);
    const bool uses_link = activity == Activity::upload || activity == Activity::download;
    return step.partition || (step.lane != 0 && !uses_link);
  });
}

ContextDemand demand_for_contexts(const Mix& mix, const DeviceCode& code, std::size_t set_ups) {
  const auto is_borrowed = [&](const Operand& operand) {
    return mix.buffers[operand.range.buffer].borrowed != nullptr;
  };
  const auto needs_own_context = [&](const Task& task) {
    return (task.is_copy() || task.is<Fill>()) && std::ranges::any_of(task.operands, is_borrowed);
  };
  if (std::ranges::any_of(mix.tasks, needs_own_context) ||
      std::ranges::any_of(code.variables, &DeviceCode::Variable::starts_with_address)) {
    return {};
  }
  std::size_t bytes = 0;
  for (const BufferId id : transferred_buffers(mix)) bytes += mix.buffers[id].bytes();
  // A pointer in memory would not follow its buffer to a twin.
  const auto holds_pointers = [](const Buffer& buffer) {
    return !buffer.init.pointers.empty() || (buffer.expect && !buffer.expect->pointers.empty());
  };
  if ((bytes > 0 || !code.variables.empty()) && std::ranges::any_of(mix.buffers, holds_pointers))
    return {};
  return {std::clamp<std::size_t>(most_twin_bytes / std::max<std::size_t>(bytes, 1), 1, set_ups),
          bytes};
}

Testbed::Testbed(const MixMemory& memory, const DeviceCode& code, const Verifier& verifier,
                 const Timer& timer, std::span<const std::unique_ptr<PrivateContext>> contexts,
                 std::size_t set_ups)
    : memory_(memory), verifier_(verifier), set_ups_(set_ups) {
  own_.emplace_back(nullptr, nullptr, nullptr, timer.on(timer.stream(), memory));
  // A plan on several streams is faster or slower by which hardware queue its first stream is in.
  while (own_.size() < std::min(set_ups, most_stream_set_ups)) {
    Stream stream = make_stream();
    cudaStream_t handle = stream.get();
    own_.emplace_back(nullptr, std::move(stream), nullptr, timer.on(handle, memory));
  }
  if (contexts.empty() || !reaches_buffers(memory.mix(), code, *contexts.front())) return;
  for (const std::unique_ptr<PrivateContext>& context : contexts) add_site(*context, code);
  if (!runs_in_private_contexts(code)) private_.clear();
}

void Testbed::add_site(const PrivateContext& context, const DeviceCode& code) {
  std::map<const DeviceCode*, DeviceCode> loaded;
  const DeviceCode& here = loaded.try_emplace(&code, code.backend).first->second;
  std::vector<Twin> twins;
  std::map<void*, void*> moved;
  for (const DeviceCode::Variable& variable : code.variables) {
    const Modules::Variable own = locate(code, variable);
    const ContextScope scope(context.handle());
    twins.push_back({own.address, locate(here, variable).address, own.bytes});
    moved[own.address] = twins.back().here;
  }
  const ContextScope scope(context.handle());
  auto memory = std::make_unique<const MixMemory>(memory_, moved);
  for (const BufferId id : transferred_buffers(memory_.mix())) {
    const std::span own = memory_.allocation(id);
    twins.push_back({own.data(), memory->allocation(id).data(), own.size()});
  }
  Timer timer = own_.front().timer.on(context.stream(), *memory);
  private_.emplace_back(context.handle(), nullptr, std::move(memory), std::move(timer),
                        std::move(loaded), std::move(twins));
}

/// Neither context can address the other's variables, so they go by way of the host.
void Testbed::Site::copy_twins(bool inwards) const {
  // Touching new pages takes far longer than copying, so one small buffer serves for all.
  constexpr std::size_t piece_bytes = std::size_t{8} << 20;
  std::vector<std::byte> piece;
  for (const auto& [own, here, size] : twins) {
    const auto* const from = static_cast<const std::byte*>(inwards ? own : here);
    auto* const to = static_cast<std::byte*>(inwards ? here : own);
    for (std::size_t done = 0; done < size; done += piece.size()) {
      piece.resize(std::min(piece_bytes, size - done));
      {
        const ContextScope scope(inwards ? nullptr : context);
        copy_and_wait(from + done, piece.data(), piece.size());
      }
      const ContextScope scope(inwards ? context : nullptr);
      copy_and_wait(piece.data(), to + done, piece.size());
    }
  }
}

/// This gives the twins their contents. Memory that is given an address differs from its twin. And
/// a library sets itself up in its first call, which must not be a captured one.
bool Testbed::runs_in_private_contexts(const DeviceCode& code) {
  const Mix& mix = memory_.mix();
  if (private_.front().twins.empty() && std::ranges::none_of(mix.tasks, &Task::is<LibraryCall>))
    return true;
  Plan serial;
  for (TaskId id = 0; id < mix.tasks.size(); ++id) serial.steps.push_back({.tasks = {id}});
  const auto ready = [&](const MixMemory& memory, const DeviceCode& loaded) {
    return prepare(serial, memory, loaded);
  };
  try {
    set_up(serial, code, ready, private_.size()).verify();
    return true;
  } catch (const WrongResultError&) {
    return false;
  }
}

const DeviceCode& Testbed::Site::load(const DeviceCode& source) {
  return context == nullptr ? source : code.try_emplace(&source, source.backend).first->second;
}

Testbed::SetUps Testbed::set_up(const Plan& plan, const DeviceCode& code, const Prepare& prepare,
                                std::size_t count) {
  SetUps result;
  result.testbed_ = this;
  result.uses_several_streams_ = uses_several_streams(memory_.mix(), plan);
  const bool is_private = has_private_contexts() && !result.uses_several_streams_;
  if (result.uses_several_streams_) count = std::min(count, own_.size());
  for (std::size_t i = 0; i < count; ++i) {
    Site& site =
        is_private ? private_[i % private_.size()] : own_[result.uses_several_streams_ ? i : 0];
    const ContextScope scope(site.context);
    result.set_ups_.push_back({&site, prepare(site.timer.memory(), site.load(code))});
  }
  return result;
}

Testbed::SetUps Testbed::adopt(const ReadyPlan& work) {
  SetUps result;
  result.testbed_ = this;
  result.set_ups_.push_back({&own_.front(), work});
  return result;
}

void Testbed::SetUps::verify() const {
  const auto run_and_check = [&](const SetUp& set_up, bool gated) {
    const Site& site = *set_up.site;
    testbed_->verifier_.reset();
    site.copy_twins(true);
    {
      const ContextScope scope(site.context);
      const GpuWait wait;
      cudaStream_t stream = site.timer.stream();
      const auto queue = [&] { set_up.work(stream); };
      // If the gate times out, the work still runs and is still checked.
      gated ? (void)Gate().hold(stream, std::chrono::milliseconds(20), queue) : queue();
      check(cudaStreamSynchronize(stream), "running a plan");
    }
    site.copy_twins(false);
    testbed_->verifier_.check_outputs();
  };
  for (const SetUp& set_up : set_ups_) run_and_check(set_up, false);
  run_and_check(set_ups_.front(), true);
  testbed_->last_used_ = nullptr;
}

class Testbed::SetUps::Sampler {
 public:
  Sampler(SetUps set_ups, bool gated, std::function<void(const Sample&)> after_each)
      : all_(std::move(set_ups)), gated_(gated), after_each_(std::move(after_each)) {}

  Sample operator()() {
    if (taken_.empty()) visit_next();
    Sample sample = taken_.front();
    taken_.pop_front();
    sample.more_set_ups = visits_ % all_.set_ups_.size() != 0 || !taken_.empty();
    return sample;
  }

 private:
  /// A first run loads modules, and one after another context's finds the GPU's caches cold. Where
  /// other work has come between, two of the next three gated runs on many streams also take over
  /// twice their steady time. Returns the time of a run.
  double warm_up(const SetUp& set_up, bool to_steady_state) {
    const Timer& timer = set_up.site->timer;
    const double wall_us = timer.run_freely(set_up.work.queue).wall_us;
    for (int run = 0; run < 3 && to_steady_state && gated_; ++run) {
      gated_ = timer.sample(set_up.work.queue, true).gated;
    }
    return wall_us;
  }

  void visit_next() {
    const std::size_t count = all_.set_ups_.size();
    const std::size_t index = visits_ % count;
    const SetUp& set_up = all_.set_ups_[index];
    const ContextScope scope(set_up.site->context);
    const bool is_switch = std::exchange(all_.testbed_->last_used_, set_up.site) != set_up.site;
    // A race has one set-up of each of many plans, and takes them a sample at a time.
    std::size_t samples = 1;
    if (count > 1) {
      constexpr double burst_us = 4'000;
      const double run_us = warm_up(set_up, all_.uses_several_streams_);
      samples = std::clamp<std::size_t>(std::llround(burst_us / run_us),
                                        all_.uses_several_streams_ ? 3 : 1, 4);
    } else if (visits_ == 0 || is_switch) {
      warm_up(set_up, false);
    }
    ++visits_;
    while (taken_.size() < samples) {
      Sample& sample = taken_.emplace_back(set_up.site->timer.sample(set_up.work.queue, gated_));
      sample.set_up = index;
      gated_ = sample.gated;
      if (after_each_) after_each_(sample);
    }
  }

  SetUps all_;
  bool gated_;
  std::function<void(const Sample&)> after_each_;
  std::size_t visits_ = 0;
  std::deque<Sample> taken_;
};

SampleSource Testbed::SetUps::source(bool gated,
                                     std::function<void(const Sample&)> after_each) const {
  return Sampler(*this, gated && !set_ups_.front().work.blocks_host, std::move(after_each));
}

Sample Testbed::SetUps::run_freely() const {
  const auto& [site, work] = set_ups_.front();
  const ContextScope scope(site->context);
  return site->timer.run_freely(work.queue);
}

}  // namespace fatkernel
