// How many streams are best? `streams` takes one per task or chain, which is often too many.
#include "bench/study.hpp"

namespace fatkernel::bench {

std::vector<Experiment> stream_count_study() {
  return study_of("stream_count", {"swarm48", "swarm256", "ct200"},
                  {streams_up_to("up_to_8", 8), streams_up_to("up_to_32", 32),
                   streams_up_to("one_each", no_limit)});
}

}  // namespace fatkernel::bench
