#include "harness/diagnose/progress.hpp"

#include <algorithm>

namespace fatkernel {
namespace {

// The trace shows no block between its turns, so a GPU that is full of such blocks may seem not to
// be. Where tasks await inputs, that may be the reason instead.
constexpr double looping_load = 0.25;
constexpr double looping_load_with_edges = 0.5;

class Painter {
 public:
  Painter(const RunFacts& facts, const Schedule& schedule, std::span<const SmSample> samples)
      : facts_(facts),
        schedule_(schedule),
        samples_(samples),
        progress_(samples.size()),
        running_until_us_(samples.size()) {}

  std::vector<Progress> paint() && {
    paint_tasks();
    for (StepId id = 0; id < facts_.steps.size(); ++id) {
      facts_.steps[id].is_launch() ? paint_launch(id) : paint_other(id);
    }
    double latest_start_us = 0;
    for (std::size_t i = 0; i < samples_.size(); ++i) {
      Progress& now = progress_[i];
      now.latest_start_us = latest_start_us = std::max(latest_start_us, now.latest_start_us);
      if (running_until_us_[i] - samples_[i].us > schedule_.end_us - running_until_us_[i]) {
        now.waiting = now.held = std::nullopt;
        now.awaits_input = false;
      }
    }
    return std::move(progress_);
  }

 private:
  [[nodiscard]] std::size_t first_from(double us) const {
    return std::ranges::lower_bound(samples_, us, {}, &SmSample::us) - samples_.begin();
  }

  template <class Change>
  void between(double start_us, double end_us, Change change) {
    const std::size_t end = first_from(end_us);
    for (std::size_t i = first_from(start_us); i < end; ++i) change(progress_[i], i);
  }

  void paint_tasks() {
    double awaited_until_us = 0;
    for (TaskId id = 0; id < facts_.tasks.size(); ++id) {
      if (!facts_.tasks[id].is_kernel()) continue;
      const Span& task = schedule_.tasks[id];
      const StepId step = schedule_.step_of[id];
      awaited_until_us = std::max(awaited_until_us, std::min(task.ready_us, task.start_us));
      between(task.ready_us, std::min(task.start_us, schedule_.steps[step].ready_us),
              [&](Progress& now, std::size_t) { now.held = now.held.value_or(step); });
      between(task.last_start_us, task.end_us, [&](Progress& now, std::size_t i) {
        if (task.end_us <= running_until_us_[i]) return;
        running_until_us_[i] = task.end_us;
        now.outlasting = id;
      });
    }
    between(0, awaited_until_us, [](Progress& now, std::size_t) { now.awaits_input = true; });
  }

  void paint_other(StepId id) {
    const Span& span = schedule_.steps[id];
    const bool is_copy = span.seen && facts_.tasks[facts_.steps[id].tasks.front()].is_copy();
    between(span.start_us, span.end_us, [&](Progress& now, std::size_t i) {
      now.unseen = now.unseen || !is_copy;
      now.copying = now.copying || (is_copy && span.end_us > running_until_us_[i]);
    });
  }

  void paint_launch(StepId id) {
    const KnownStep& step = facts_.steps[id];
    const Span& span = schedule_.steps[id];
    between(span.start_us, span.end_us, [](Progress& now, std::size_t) { ++now.running; });
    if (const std::size_t first = first_from(span.start_us); first < samples_.size()) {
      progress_[first].latest_start_us = std::max(progress_[first].latest_start_us, span.start_us);
    }
    const auto wait = [&](Progress& now, std::size_t) {
      if (!now.waiting || span.ready_us < schedule_.steps[*now.waiting].ready_us) now.waiting = id;
    };
    between(span.ready_us, span.start_us, wait);

    // Some of its blocks have started, and some have not.
    between(span.start_us, span.last_start_us, [&](Progress& now, std::size_t i) {
      if (step.loops) {
        const double full_load = now.awaits_input ? looping_load_with_edges : looping_load;
        if (samples_[i].mean.greatest() >= full_load) now.backlog = id;
        now.has_turns_left = true;
      } else if (span.blocks <= step.sms * step.footprint.occupancy) {
        wait(now, i);
      } else if (2 * step.sms >= facts_.device.sm_count) {  // Or most of the GPU may have room.
        now.backlog = id;
      }
    });
  }

  const RunFacts& facts_;
  const Schedule& schedule_;
  std::span<const SmSample> samples_;
  std::vector<Progress> progress_;
  std::vector<double> running_until_us_;  // The end of Progress::outlasting.
};

}  // namespace

std::vector<Progress> find_progress(const RunFacts& facts, const Schedule& schedule,
                                    std::span<const SmSample> samples) {
  return Painter(facts, schedule, samples).paint();
}

}  // namespace fatkernel
