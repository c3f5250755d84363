#pragma once

#include "bench/mix_builder.hpp"

namespace fatkernel::bench {

/// One frame of a robot's perception and control. Each camera and microphone has its features
/// extracted and encoded, a network fuses each modality, and a policy turns both into joint
/// targets.
void add_robot(MixBuilder& builder);

}  // namespace fatkernel::bench
