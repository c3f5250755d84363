// A cause in words.
#pragma once

#include "harness/diagnose/attribution.hpp"
#include "harness/model/result.hpp"

namespace fatkernel {

/// All the samples that have one cause.
struct Charge {
  Attribution typical;
  double pct = 0;       ///< Of the run's time.
  double busy_sms = 0;  ///< The mean over those samples, as are the next.
  Load load{};
  double bus_share = 0;
  double arithmetic_share = 0;
};

Finding describe(const RunFacts& facts, const Schedule& schedule, const Charge& charge);

/// The host takes longer to queue the launches than the GPU to run them.
Finding describe_slow_host(const RunFacts& facts);

/// The run takes little more than an empty launch.
Finding describe_near_floor(const RunFacts& facts);

Finding describe_copies(const std::string& evidence);
Finding unclear_because(const std::string& evidence);

}  // namespace fatkernel
