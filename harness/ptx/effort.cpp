#include "harness/ptx/effort.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "harness/ptx/decoded_kernel.hpp"

namespace fatkernel::ptx {
namespace {

using Integer = std::optional<std::uint64_t>;

/// A thread that runs more takes several microseconds at the least.
constexpr std::size_t most_followed_instructions = 5000;

constexpr std::size_t l1_cycles = 35;
constexpr std::size_t l2_cycles = 290;
constexpr std::size_t branch_cycles = 10;

std::uint64_t extended(std::uint64_t value, int bits, bool is_signed) {
  const int unused = 64 - bits;
  return is_signed ? static_cast<std::int64_t>(value << unused) >> unused
                   : (value << unused) >> unused;
}

Integer compute(const Operation& operation, const std::array<Integer, 3>& inputs) {
  using enum Operation::Code;
  if (operation.code == select)
    return inputs[2] ? inputs[(*inputs[2] & 1) != 0 ? 0 : 1] : Integer();
  // A bound ends a loop even if loaded data is its other condition.
  if (operation.code == bit_and && (inputs[0] == 0 || inputs[1] == 0)) return 0;
  if (operation.code == bit_or && operation.bits == 1 && (inputs[0] == 1 || inputs[1] == 1))
    return 1;
  if (!inputs[0] || !inputs[1] || !inputs[2]) return std::nullopt;
  const std::uint64_t a = extended(*inputs[0], operation.bits, operation.is_signed);
  const std::uint64_t b = extended(*inputs[1], operation.bits, operation.is_signed);
  __extension__ using Wide = __int128;
  const Wide x = operation.is_signed ? Wide{static_cast<std::int64_t>(a)} : Wide{a};
  const Wide y = operation.is_signed ? Wide{static_cast<std::int64_t>(b)} : Wide{b};
  // clang-format off
  switch (operation.code) {
    case copy: return a;
    case add: return a + b;
    case sub: return a - b;
    case mul: return a * b;
    case mul_high: return operation.bits < 64 ? Integer((x * y) >> operation.bits) : Integer();
    case mad: return (a * b) + *inputs[2];
    case div: return y != 0 ? Integer(x / y) : Integer();
    case rem: return y != 0 ? Integer(x % y) : Integer();
    case min: return std::min(x, y);
    case max: return std::max(x, y);
    case bit_and: return a & b;
    case bit_or: return a | b;
    case bit_xor: return a ^ b;
    case bit_not: return ~a;
    case neg: return -a;
    case shl: return b < 64 ? a << b : 0;
    case shr: return x >> std::min<std::uint64_t>(b, 64);
    case equal: return x == y;
    case unequal: return x != y;
    case less: return x < y;
    case less_equal: return x <= y;
    case greater: return x > y;
    case greater_equal: return x >= y;
    default: return std::nullopt;
  }
  // clang-format on
}

/// One thread. Its instructions overlap as far as their operands allow, except that none passes a
/// branch or a barrier, and no ordinary load passes a store.
class Thread {
 public:
  /// Places run from 0 to 1. Without one, the index is unknown.
  Thread(const DecodedKernel& code, const KernelLaunch& launch,
         std::optional<double> place_in_block, std::optional<double> place_in_grid)
      : operations_(code.operations),
        arguments_(launch.arguments),
        values_(code.initial_values),
        ready_(values_.size()) {
    set_indices(0, launch.block, place_in_block);
    set_indices(6, launch.grid, place_in_grid);
  }

  Effort run() {
    std::vector<std::size_t> returns;
    for (std::size_t at = 0; effort_.instructions < most_followed_instructions;) {
      const Operation& operation = operations_[at++];
      saw_loop = saw_loop || operation.is_in_loop;
      effort_.instructions += operation.cycles > 0 ? 1 : 0;
      Integer runs = operation.guard ? values_[*operation.guard] : 1;
      if (runs) runs = (*runs & 1) != (operation.guard_negated ? 1 : 0);
      switch (operation.code) {
        case Operation::Code::branch:
          floor_ = std::max(start_of(operation), last_start_) + branch_cycles;
          if (runs.value_or(operation.presumed_taken) != 0) at = operation.target;
          break;
        case Operation::Code::call:
          returns.push_back(std::exchange(at, operation.target));
          break;
        case Operation::Code::leave:
          if (runs != 1) break;
          if (returns.empty()) return finished(true);
          at = returns.back();
          returns.pop_back();
          break;
        default:
          if (runs != 0) execute(operation, runs.has_value());
      }
    }
    return finished(false);
  }

  bool saw_loop = false;

 private:
  void set_indices(Slot first, Extent extent, std::optional<double> place) {
    for (const unsigned side : {extent.x, extent.y, extent.z}) {
      values_[first] = place ? Integer(*place * (side - 1)) : Integer();
      values_[first++ + 3] = side;
    }
  }

  Effort finished(bool is_bounded) {
    effort_.cycles = std::max({effort_.cycles, floor_, 2 * effort_.instructions});
    effort_.is_bounded = is_bounded;
    return effort_;
  }

  [[nodiscard]] std::size_t start_of(const Operation& operation) const {
    std::size_t start = std::max(floor_, operation.guard ? ready_[*operation.guard] : 0);
    for (const Slot input : operation.inputs) start = std::max(start, ready_[input]);
    return start;
  }

  /// Whether the thread has lately read the same line, which is then in L1.
  bool is_cached(const Operation& load) {
    const Integer base = values_[load.inputs[0]];
    if (!base) return false;
    const std::uint64_t line = (*base + load.offset) / 128;
    return std::exchange(lines_[line % lines_.size()], line) == line;
  }

  void execute(const Operation& operation, bool surely) {
    using enum Operation::Code;
    std::size_t start = start_of(operation);
    std::size_t cycles = operation.cycles;
    if (operation.code == load || operation.code == atomic) start = std::max(start, last_store_);
    if (operation.code == store || operation.code == atomic)
      last_store_ = std::max(start, last_store_);
    if (operation.code == load || operation.code == cached_load) {
      cycles = is_cached(operation) ? l1_cycles : l2_cycles;
    }
    if (operation.code == atomic) cycles = 2 * l2_cycles;
    if (operation.code == barrier) floor_ = effort_.cycles + cycles;
    last_start_ = std::max(last_start_, start);
    effort_.global_bytes += operation.bytes;
    effort_.cycles = std::max(effort_.cycles, start + cycles);

    std::array<Integer, 3> inputs = {0, 0, 0};
    for (std::size_t i = 0; i < std::min(operation.inputs.size(), inputs.size()); ++i) {
      inputs[i] = values_[operation.inputs[i]];
    }
    for (std::size_t lane = 0; lane < operation.results.size(); ++lane) {
      Integer value;
      if (surely && operation.code != unknown) {
        value = operation.code == argument ? read_argument(operation, lane)
                                           : compute(operation, inputs);
      }
      if (value) value = extended(*value, operation.result_bits, false);
      values_[operation.results[lane]] = value;
      ready_[operation.results[lane]] = start + cycles;
    }
  }

  [[nodiscard]] Integer read_argument(const Operation& load, std::size_t lane) const {
    const std::size_t bytes = load.bits / 8;
    const std::size_t offset = load.offset + (lane * bytes);
    if (offset >= arguments_.size() || bytes > arguments_.size() - offset) return std::nullopt;
    std::uint64_t value = 0;
    std::memcpy(&value, &arguments_[offset], bytes);
    return extended(value, load.bits, load.is_signed);
  }

  const std::vector<Operation>& operations_;
  const std::vector<std::byte>& arguments_;
  std::vector<Integer> values_;
  std::vector<std::size_t> ready_;  // The cycle from which each value is there.
  std::array<std::uint64_t, 61> lines_{};
  std::size_t floor_ = 0;
  std::size_t last_start_ = 0;
  std::size_t last_store_ = 0;
  Effort effort_;
};

}  // namespace

EffortEstimator::EffortEstimator(const KernelFacts& kernel)
    : code_(std::make_shared<const DecodedKernel>(decode(kernel))) {}

Effort EffortEstimator::of(const KernelLaunch& launch) const {
  Effort most;
  bool saw_loop = false;
  for (const auto& [in_block, in_grid] : {std::pair(0.0, 0.0), {1, 0}, {0.5, 0.5}, {0, 1}}) {
    Thread thread(*code_, launch, in_block, in_grid);
    const Effort effort = thread.run();
    if (!effort.is_bounded) return effort;
    if (effort.cycles >= most.cycles) most = effort;
    saw_loop = saw_loop || thread.saw_loop;
  }
  if (!saw_loop) {
    // Other threads may enter a loop, unless the arguments keep all of them out.
    Thread any(*code_, launch, std::nullopt, std::nullopt);
    any.run();
    most.is_bounded = !any.saw_loop;
  }
  return most;
}

}  // namespace fatkernel::ptx
