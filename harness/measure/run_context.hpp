#pragma once

#include <initializer_list>
#include <string>

#include "harness/measure/comparison.hpp"

namespace fatkernel {

/// A run that starts now on the current GPU, which `gpu` describes.
RunContext describe_run(const DeviceSpec& gpu, const Settings& settings, const std::string& commit);

/// Adds environment variables to the context's settings.
void record_environment(std::initializer_list<const char*> names, RunContext& context);

}  // namespace fatkernel
