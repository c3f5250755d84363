// How late can a frame be? A frame's latency is wall time, so that is what the tuner goes by.
#include <functional>

#include "bench/study.hpp"

namespace fatkernel::bench {
namespace {

void add_frames(const FrameSettings& frames, const MeasurementContext& /*context*/,
                std::span<const Subject> subjects) {
  std::vector<std::function<double()>> sources;
  for (const Subject& subject : subjects) {
    sources.emplace_back([&] { return subject.set_ups.run_freely().wall_us; });
  }
  const std::vector<std::vector<double>> latencies_us = run_frames(sources, frames.count);
  for (std::size_t i = 0; i < subjects.size(); ++i) {
    subjects[i].row.extras = frame_figures(latencies_us[i], frames.deadline_us);
  }
}

}  // namespace

std::vector<Experiment> frames_study() {
  std::vector<Experiment> study = study_of("frames", {"robot"}, strategies());
  study.front().adjust = [](StudySettings& settings) {
    settings.follow_up = std::bind_front(add_frames, settings.frames);
    settings.planner.objective = Objective::wall;
  };
  return study;
}

}  // namespace fatkernel::bench
