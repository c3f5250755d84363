// Works out what each block of a launch reads and writes, on the host, from the kernel's PTX and
// the launch's shape and arguments. It reads no memory of the GPU's.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "harness/model/footprint.hpp"
#include "harness/ptx/footprint/address_code.hpp"

namespace fatkernel::ptx {

/// How much analysis a set of launches may take. It counts steps of about a nanosecond and not
/// time, so that every run gives the same answers.
struct FootprintBudget {
  std::size_t for_each = 20'000'000;
  std::size_t left = SIZE_MAX;
};

/// It keeps its answers, so one thread at a time may use it.
class FootprintFinder {
 public:
  /// All is unknown about a kernel that has a refusal.
  explicit FootprintFinder(const KernelFacts& kernel);

  /// The footprint's pointers are the arguments at `pointer_offsets`, and then the kernel's
  /// `device_variables`. It holds for any values of those, and of the `unknown` bytes.
  std::shared_ptr<const Footprint> of(const KernelLaunch& launch,
                                      std::span<const std::size_t> pointer_offsets,
                                      FootprintBudget& budget,
                                      std::span<const ByteSpan> unknown = {});

  /// The size of the widest load of this byte of the arguments on which the footprint may depend,
  /// or else 0.
  [[nodiscard]] std::size_t widest_load_of(std::size_t byte) const {
    return code_ && byte < code_->argument_loads.size() ? code_->argument_loads[byte] : 0;
  }

 private:
  std::shared_ptr<const address::AddressCode> code_;
  std::map<std::string, std::shared_ptr<const Footprint>> known_;
};

}  // namespace fatkernel::ptx
