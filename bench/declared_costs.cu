#include <algorithm>
#include <map>

#include "bench/declared_costs.hpp"
#include "harness/model/errors.hpp"
#include "kernels/workloads/bias_add.cuh"
#include "kernels/workloads/dot.cuh"
#include "kernels/workloads/saxpy.cuh"
#include "kernels/workloads/sgemm.cuh"
#include "kernels/workloads/spin.cuh"
#include "kernels/workloads/triad.cuh"

namespace fatkernel::bench {
namespace {

template <Body... Bodies>
class DeclaredCosts : public FusionCosts {
 public:
  [[nodiscard]] KernelTraits traits(const std::string& kernel) const override {
    if (!traits_.contains(kernel)) throw InputError("there is no kernel named " + kernel);
    return traits_.at(kernel);
  }

  [[nodiscard]] FusionCost fusion_cost(const std::set<std::string>& kernels) const override {
    int registers = 0;
    for (const std::string& kernel : kernels)
      registers = std::max(registers, traits(kernel).registers);
    return {.registers = registers,
            .max_block_threads = registers > 64 ? 512U : 1024U,
            .looping_registers = registers};
  }

  [[nodiscard]] bool overlaps_launches() const override { return true; }

 private:
  std::map<std::string, KernelTraits> traits_ = {
      {Bodies::name, {Bodies::max_registers, detail::static_shared_bytes<Bodies>}}...};
};

}  // namespace

const FusionCosts& declared_costs() {
  using namespace workloads;
  static const DeclaredCosts<BiasAdd, Triad, Saxpy, Dot, SmallSgemm, LargeSgemm, Spin> costs;
  return costs;
}

}  // namespace fatkernel::bench
