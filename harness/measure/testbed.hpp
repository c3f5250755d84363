// Where plans are timed. A plan's time depends on the state of its context (runtime/contexts.hpp),
// and by a few percent on where that context's streams and graphs happen to lie. So a plan is set
// up several times, each in the state of a program that runs only that plan, and sampled in each.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "harness/measure/timer.hpp"
#include "harness/measure/verifier.hpp"
#include "harness/runtime/contexts.hpp"
#include "harness/runtime/executor.hpp"

namespace fatkernel {

/// Whether running the plan over and over puts a context in the slow state.
bool uses_several_streams(const Mix& mix, const Plan& plan);

/// What a mix can make of private contexts.
struct ContextDemand {
  std::size_t contexts = 0;    ///< At most.
  std::size_t bytes_each = 0;  ///< For its own `transferred_buffers`.
};

ContextDemand demand_for_contexts(const Mix& mix, const DeviceCode& code, std::size_t set_ups);

/// The plans that use several streams run in the mix's own context, and the others in private ones.
class Testbed {
  struct Site;

 public:
  /// Called once for each set-up, in its context and with the memory and code that are there.
  using Prepare = std::function<ReadyPlan(const MixMemory&, const DeviceCode&)>;

  /// One plan, prepared several times. It must not outlive the testbed.
  class SetUps {
   public:
    /// Runs each of them, and the first behind a gate too, and checks the outputs. Throws
    /// WrongResultError.
    void verify() const;
    /// Goes round the set-ups, and takes a few samples in a row of each once it is warm. Unless
    /// `gated`, they are of free runs. `after_each` is called right after the sample's own run.
    [[nodiscard]] SampleSource source(bool gated = true,
                                      std::function<void(const Sample&)> after_each = {}) const;
    /// One run of the first, as Timer::run_freely.
    [[nodiscard]] Sample run_freely() const;
    [[nodiscard]] const std::vector<std::size_t>& granted_sms() const {
      return set_ups_.front().work.granted_sms;
    }

   private:
    friend class Testbed;
    struct SetUp {
      Site* site;
      ReadyPlan work;
    };

    class Sampler;

    Testbed* testbed_ = nullptr;
    std::vector<SetUp> set_ups_;
    bool uses_several_streams_ = false;
  };

  /// `timer` is for the mix's own context, which is current. Without `contexts`, all plans run
  /// there. The arguments must outlive the testbed.
  Testbed(const MixMemory& memory, const DeviceCode& code, const Verifier& verifier,
          const Timer& timer, std::span<const std::unique_ptr<PrivateContext>> contexts = {},
          std::size_t set_ups = 1);

  /// How many set-ups a reported time is sampled over.
  [[nodiscard]] std::size_t set_ups() const { return set_ups_; }
  [[nodiscard]] bool has_private_contexts() const { return !private_.empty(); }

  /// Sets up at most `count` times what `prepare` makes, in the state that `plan` puts a context
  /// in.
  SetUps set_up(const Plan& plan, const DeviceCode& code, const Prepare& prepare,
                std::size_t count);
  /// Work that is already prepared in the mix's own context.
  SetUps adopt(const ReadyPlan& work);

 private:
  /// Memory that each context has for itself: a variable, or a buffer that is copied or filled. The
  /// verifier sees only the mix's own context's.
  struct Twin {
    void* own;
    void* here;
    std::size_t bytes;
  };

  struct Site {
    CUcontext context;                        ///< Null for the mix's own.
    Stream stream;                            ///< Null if the timer's belongs to something else.
    std::unique_ptr<const MixMemory> memory;  ///< Likewise.
    Timer timer;
    std::map<const DeviceCode*, DeviceCode> code{};
    std::vector<Twin> twins{};

    const DeviceCode& load(const DeviceCode& source);
    /// From the mix's own context, which must be current, or back to it.
    void copy_twins(bool inwards) const;
  };

  void add_site(const PrivateContext& context, const DeviceCode& code);
  [[nodiscard]] bool runs_in_private_contexts(const DeviceCode& code);

  const MixMemory& memory_;
  const Verifier& verifier_;
  std::size_t set_ups_;
  std::deque<Site> own_;  // In the mix's own context. The first has the given timer's stream.
  std::deque<Site> private_;
  const Site* last_used_ = nullptr;
};

}  // namespace fatkernel
