#include "tools/cli/device.hpp"

#include <fmt/core.h>

#include "harness/model/errors.hpp"
#include "harness/runtime/device.hpp"
#include "tools/common/console.hpp"

namespace fatkernel::cli {

std::optional<DeviceSpec> find_gpu(int index) {
  try {
    return open_device(index);
  } catch (const NoGpuError& error) {
    frontend::print_message(fmt::format("planning for {} ({})", nominal_h100().name, error.what()));
    return std::nullopt;
  }
}

DeviceSpec planning_device(int index) { return find_gpu(index).value_or(nominal_h100()); }

}  // namespace fatkernel::cli
