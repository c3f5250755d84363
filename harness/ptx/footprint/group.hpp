// Threads that take the same path through address code, and what their registers hold.
//
// A group is some of a block's threads, in each block of a box of the grid. A value is exact for
// each thread, and linear in the block's index, so most launches take a few groups whatever their
// size. Where a value would not be linear, or the threads would part, the group is split.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "harness/ptx/footprint/address_code.hpp"

namespace fatkernel::ptx::address {

__extension__ using Wide = __int128;

/// base + constant + lanes[thread] + the steps times the block's place in the box, modulo 2^64.
/// Bits beyond those of its type are arbitrary.
struct Value {
  Base base = Base::wild;
  bool is_known = false;      ///< If not, only `base` counts.
  std::uint32_t pointer = 0;  ///< Which one, for Base::pointer.
  std::uint64_t constant = 0;
  std::array<std::uint64_t, 3> steps{};
  std::shared_ptr<std::int64_t[]> lanes{};  ///< Null for all 0. Never changed once it is set.
  /// Of the lanes, over the threads of a group that had `threads_seen` of them.
  std::int64_t least = 0, most = 0;
  std::size_t threads_seen = 0;

  static Value number(std::uint64_t value) { return {Base::number, true, 0, value}; }
  static Value unknown() { return {Base::number}; }

  [[nodiscard]] bool has_steps() const { return (steps[0] | steps[1] | steps[2]) != 0; }
  [[nodiscard]] bool is_uniform() const { return !has_steps() && !lanes; }
  [[nodiscard]] bool is_number() const { return is_known && base == Base::number; }
  /// In the first block.
  [[nodiscard]] std::uint64_t at(std::size_t thread) const {
    return constant + (lanes ? lanes[thread] : 0);
  }
};

/// Something that was stored in a frame.
struct Cell {
  Slot frame = 0;
  std::uint64_t offset = 0, bytes = 0;
  Value value{};
};

struct Group {
  std::size_t at = 0;    ///< Its next operation.
  std::size_t stop = 0;  ///< The operation before which it ends.
  bool is_sure = true;
  std::array<std::uint32_t, 3> first{}, count{};  ///< Its blocks. An axis with one has no steps.
  std::array<std::uint32_t, 3> spacing{1, 1, 1};  ///< From one of its blocks to the next.
  std::vector<std::uint16_t> threads{};           ///< Ascending.
  std::vector<Value> registers{};
  std::vector<Cell> cells{};
};

/// Applies integer operations to the group that is running. An operation that splits the group
/// gives nothing, and must be tried again.
class Evaluator {
 public:
  Group group;
  std::vector<Group> waiting;
  std::size_t aligned_pointers = 0;  ///< This many of the first are multiples of `known_alignment`.
  std::size_t steps_taken = 0;       ///< Each is about a nanosecond's work.

  /// `op` is none of those for memory and control. The values must be fresh.
  std::optional<Value> apply(const Op& op, const Value& a, const Value& b, const Value& c);

  /// Makes `least` and `most` those of the group's threads.
  void refresh(Value& value);
  /// All the threads if the value has lanes, and otherwise one.
  [[nodiscard]] std::span<const std::uint16_t> threads_for(const Value& value) const {
    return std::span(group.threads).first(value.lanes ? group.threads.size() : 1);
  }
  /// The value that is `lane(thread)` in every block.
  template <class Lane>
  Value from_lanes(Lane lane);
  /// Splits the group if the value differs among its threads or blocks, and is then false.
  bool make_uniform(const Value& value);
  /// With steps that are signed and lanes that do not wrap. Nothing if the group was split.
  struct Exact;
  std::optional<Exact> exact(const Value& value, int bits, bool is_signed);
  /// Adds a copy of the group to those that wait.
  Group& fork();

 private:
  using Steps = std::array<Wide, 3>;

  Value sum(const Value& a, const Value& b, std::uint64_t sign);
  Value scaled(const Value& value, std::uint64_t factor);
  std::optional<Value> floor_divide(const Exact& value, std::uint64_t divisor);
  std::optional<Value> masked(const Op& op, const Value& value, std::uint64_t mask);
  std::optional<Value> bitwise(const Op& op, const Value& a, const Value& b);
  std::optional<Value> by_constant(const Op& op, const Value& a, std::uint64_t b);
  std::optional<Value> lane_by_lane(const Op& op, const Value& a, const Value& b);
  std::optional<Value> on_numbers(const Op& op, const Value& a, const Value& b);
  [[nodiscard]] bool has_low_bits(const Value& value) const;
  std::optional<Value> on_low_bits(const Op& op, const Value& a, const Value& b);
  std::optional<Value> on_addresses(const Op& op, const Value& a, const Value& b);
  std::optional<bool> compare(const Op& op, const Value& a, const Value& b);

  [[nodiscard]] std::size_t widest_axis(const Steps& steps) const;
  void split_blocks(std::size_t axis, std::uint32_t count);
  bool split_by_period(const Steps& rests, std::int64_t divisor);
  template <class Test>
  void split_threads(Test test);
  template <class IsDecided>
  void split_to_decide(const Steps& steps, Wide least, Wide most, IsDecided is_decided);
  std::nullopt_t halve(const Value& value);
};

struct Evaluator::Exact {
  Value value;
  Wide constant;  ///< In place of the value's.
  std::array<Wide, 3> steps;
  Wide least, most;
};

template <class Lane>
Value Evaluator::from_lanes(Lane lane) {
  Value value = Value::number(0);
  value.lanes = std::make_shared_for_overwrite<std::int64_t[]>(group.threads.back() + 1);
  std::int64_t* const lanes = value.lanes.get();
  std::int64_t least = INT64_MAX;
  std::int64_t most = INT64_MIN;
  for (const std::size_t thread : group.threads) {
    const auto own = lanes[thread] = static_cast<std::int64_t>(lane(thread));
    least = std::min(least, own);
    most = std::max(most, own);
  }
  steps_taken += 40 + (2 * group.threads.size());
  if (least == most) return Value::number(least);
  value.least = least;
  value.most = most;
  value.threads_seen = group.threads.size();
  return value;
}

}  // namespace fatkernel::ptx::address
