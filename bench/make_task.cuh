// Turns a body into a task of a Mix.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <fatkernel/body.cuh>

#include "harness/model/mix.hpp"
#include "kernels/workloads/common.cuh"
#include "kernels/workloads/reference.hpp"

namespace fatkernel::bench {

/// An operand, and the offset of the body's member that points to it.
struct Binding {
  std::size_t member;
  Operand operand;
};

inline Binding input(std::size_t member, Range range) { return {member, {range, Access::read}}; }

/// `reference(read, index)` numbers the operands in the order of the bindings.
template <class Function>
Binding output(std::size_t member, Range range, Access access, std::size_t reference_reads,
               Function reference) {
  const auto expected = [reference](const ReadOperand& read, std::size_t index) {
    const workloads::Reference result = reference(read, index);
    return Expected{result.value, result.error_bound};
  };
  return {member, {range, access, expected, reference_reads}};
}

inline auto reader(const ReadOperand& read, std::size_t operand) {
  return [&read, operand](std::size_t index) { return read(operand, index); };
}

/// The task declares `flops`, and that it moves each element of its operands once each way.
template <Body B>
Task make_task(std::string name, const B& body, std::size_t blocks, double flops,
               std::vector<Binding> bindings) {
  const auto bytes = std::as_bytes(std::span(&body, 1));
  KernelLaunch launch{B::name,
                      {static_cast<unsigned>(blocks)},
                      {workloads::block_threads},
                      0,
                      {bytes.begin(), bytes.end()}};
  Demand demand{.bytes = 0, .flops = flops};
  std::vector<Operand> operands;
  for (Binding& binding : bindings) {
    demand.bytes += static_cast<double>(binding.operand.elements_moved() * sizeof(float));
    launch.pointer_offsets.push_back(binding.member);
    operands.push_back(std::move(binding.operand));
  }
  return {std::move(name), std::move(launch), std::move(operands), {}, demand};
}

}  // namespace fatkernel::bench
