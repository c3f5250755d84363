// How late can a frame be? A frame's latency is wall time, so that is what the tuner goes by.
#include "bench/experiment.hpp"

namespace fatkernel::bench {

std::vector<Experiment> frames_study() {
  std::vector<Experiment> study = study_of("frames", {"robot"}, strategies());
  study.front().adjust = [](Settings& settings) {
    settings.with_frames = true;
    settings.wishes.objective = Objective::wall;
  };
  return study;
}

}  // namespace fatkernel::bench
